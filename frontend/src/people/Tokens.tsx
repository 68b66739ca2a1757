import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { api, unwrapResponse } from "../api/client";
import { currentUser, urlPrefix } from "../api/session";
import { Button } from "../ui/Button";
import { Field } from "../ui/Field";
import { formatTime } from "../ui/format";
import { showErrorNotice } from "../ui/Notices";
import { QueryFallback } from "../ui/states";
import { submitChange, tokensQuery } from "./queries";
import { SecretDialog } from "./SecretDialog";
import { Section, Setting } from "./Section";

async function createToken({ name = "", days, password = "", code = "" }: Record<string, string>) {
  const { secret } = await unwrapResponse(
    api.POST("/api/me/tokens/", { body: { name, days: Number(days), password, code } }),
  );
  return {
    value: secret,
    instructions: "Send it in the header “Authorization: Bearer …”, and guard it like a password.",
  };
}

const revokeToken = (tokenId: number) =>
  submitChange(api.DELETE("/api/me/tokens/{token_id}/", { params: { path: { token_id: tokenId } } })).catch((error) =>
    showErrorNotice(error.message),
  );

export function Tokens() {
  const [isCreating, setIsCreating] = useState(false);
  const query = useQuery(tokensQuery);
  const action = (
    <Button onPress={() => setIsCreating(true)}>
      <Plus /> New token
    </Button>
  );
  return (
    <Section title="API tokens" action={action}>
      <p className="muted">
        A token lets a script use <a href={`${urlPrefix}/api/docs/`}>the API</a> as you.
      </p>
      {query.data?.map(({ id, name, expires, last_used }) => (
        <Setting
          key={id}
          title={name}
          text={`${last_used ? `Last used on ${last_used}` : "Never used"}. Expires ${formatTime(expires)}.`}
        >
          <Button variant="danger" onPress={() => revokeToken(id)}>
            Revoke
          </Button>
        </Setting>
      )) ?? <QueryFallback query={query} />}
      {isCreating && (
        <SecretDialog
          title="New API token"
          noun="token"
          createSecret={createToken}
          onClose={() => setIsCreating(false)}
        >
          <Field label="What it is for">
            {/* biome-ignore lint/a11y/noAutofocus: the dialog's first field */}
            <input name="name" required maxLength={150} autoComplete="off" autoFocus />
          </Field>
          <Field label="Days until it expires">
            <input name="days" type="number" required min={1} max={365} defaultValue={90} />
          </Field>
          {currentUser.has_password && (
            <Field label="Your password">
              <input name="password" type="password" required autoComplete="current-password" />
            </Field>
          )}
          {currentUser.totp && (
            <Field label="Authenticator code">
              <input name="code" required inputMode="numeric" autoComplete="one-time-code" />
            </Field>
          )}
        </SecretDialog>
      )}
    </Section>
  );
}
