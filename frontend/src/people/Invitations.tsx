import { useState } from "react";
import { api, unwrapResponse } from "../api/client";
import type { Role, Schemas } from "../api/types";
import { Button } from "../ui/Button";
import { Field, Options } from "../ui/Field";
import { formatTime } from "../ui/format";
import { showErrorNotice } from "../ui/Notices";
import { submitChange } from "./queries";
import { ROLES } from "./roles";
import { SecretDialog, toLinkSecret } from "./SecretDialog";
import { Section, Setting } from "./Section";

export function InviteDialog({ clinic, onClose }: { clinic: Schemas["ManagedClinic"]; onClose(): void }) {
  const [role, setRole] = useState<Role>("annotator");
  const params = { path: { clinic_id: clinic.id } };
  return (
    <SecretDialog
      title={`Invite someone to ${clinic.name}`}
      noun="link"
      onClose={onClose}
      createSecret={({ note = "" }) =>
        unwrapResponse(api.POST("/api/clinics/{clinic_id}/invitations/", { params, body: { role, note } })).then(
          toLinkSecret,
        )
      }
    >
      <Field label="For" help="A reminder for you. They choose a name, or join with the account that they have.">
        {/* biome-ignore lint/a11y/noAutofocus: the dialog's first field */}
        <input name="note" maxLength={150} autoFocus />
      </Field>
      <Field label="Role" help={ROLES[role].description}>
        <select value={role} onChange={(event) => setRole(event.target.value as Role)}>
          <Options options={ROLES} />
        </select>
      </Field>
    </SecretDialog>
  );
}

export function Invitations({ clinic, invitations }: Schemas["Roster"]) {
  if (!invitations.length) return null;
  const revokeInvitation = (invitationId: number) =>
    submitChange(
      api.DELETE("/api/clinics/{clinic_id}/invitations/{invitation_id}/", {
        params: { path: { clinic_id: clinic.id, invitation_id: invitationId } },
      }),
    ).catch((error) => showErrorNotice(error.message));
  return (
    <Section title="Open invitations">
      {invitations.map(({ id, note, role, expires }) => (
        <Setting key={id} title={note || "Someone"} text={`${ROLES[role].name}, until ${formatTime(expires)}`}>
          <Button onPress={() => revokeInvitation(id)}>Withdraw</Button>
        </Setting>
      ))}
    </Section>
  );
}
