import { Check, Copy } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import type { Schemas } from "../api/types";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { formatTime } from "../ui/format";
import { invalidatePeopleQueries } from "./queries";

interface Secret {
  value: string;
  instructions: string;
}

export const toLinkSecret = ({ link, expires }: Schemas["Link"]): Secret => ({
  value: link,
  instructions: `Whoever has this link can use it, once, until ${formatTime(expires)}. Send it privately.`,
});

interface Props {
  title: string;
  /** The noun for the secret: "link" or "token". */
  noun: string;
  createSecret(values: Record<string, string>): Promise<Secret>;
  onClose(): void;
  children: ReactNode;
}

/** Shows a form, and then the secret that it created. The server returns the secret only once. */
export function SecretDialog({ title, noun, createSecret, onClose, children }: Props) {
  const [secret, setSecret] = useState<Secret>();
  const [isCopied, setIsCopied] = useState(false);
  const isCreatedRef = useRef(false);
  const inputRef = useRef<HTMLInputElement>(null);

  async function submitForm(values: Record<string, string>) {
    setSecret(await createSecret(values));
    isCreatedRef.current = true;
    void invalidatePeopleQueries();
  }

  async function copySecret() {
    inputRef.current?.select(); // allows Ctrl+C if the Clipboard API is unavailable
    const clipboardWrite = navigator.clipboard?.writeText(secret?.value ?? "").then(() => true);
    setIsCopied(Boolean(await clipboardWrite?.catch(() => false)));
  }

  if (!secret) {
    return (
      <FormDialog
        title={title}
        submitLabel={`Make ${noun}`}
        onSubmit={submitForm}
        onClose={() => isCreatedRef.current || onClose()}
      >
        {children}
      </FormDialog>
    );
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <p>
        {secret.instructions} <strong>It is shown only now.</strong>
      </p>
      <div className="row">
        <input ref={inputRef} className="spacer" aria-label={`The ${noun}`} readOnly value={secret.value} />
        <Button variant="primary" autoFocus onPress={copySecret}>
          {isCopied ? <Check /> : <Copy />} {isCopied ? "Copied" : "Copy"}
        </Button>
      </div>
    </Dialog>
  );
}
