import { useState } from "react";
import { api } from "../api/client";
import { currentUser } from "../api/session";
import type { Schemas } from "../api/types";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { NameDialog } from "./NameDialog";
import { submitChange } from "./queries";
import { Section, Setting } from "./Section";

const POLICY_TEXTS = {
  self_signing: {
    title: "Self-signing",
    on: "A supervisor may sign out a case that they analysed, and the report says so.",
    off: "A case is signed out by a supervisor other than its analyst.",
    turnOn: "Allow",
    turnOff: "Forbid",
  },
  totp_required: {
    title: "Authenticator app",
    on: "Everyone needs a code from an authenticator app. Those without one must set it up before they go on.",
    off: "Each person chooses whether to use one.",
    turnOn: "Require",
    turnOff: "Make optional",
  },
};
type PolicyName = keyof typeof POLICY_TEXTS;

export function ClinicSettings({ clinic }: { clinic: Schemas["ManagedClinic"] }) {
  const [pendingChange, setPendingChange] = useState<{ policy: PolicyName; isEnabled: boolean }>();
  const [isRenaming, setIsRenaming] = useState(false);

  async function saveClinic(body: Partial<typeof clinic>) {
    await submitChange(api.PATCH("/api/clinics/{clinic_id}/", { params: { path: { clinic_id: clinic.id } }, body }));
    if (body.totp_required && !currentUser.totp) location.reload(); // the server redirects to authenticator setup
  }

  return (
    <Section title="Clinic">
      <Setting title="Name" text={clinic.name}>
        <Button onPress={() => setIsRenaming(true)}>Rename</Button>
      </Setting>
      {(Object.keys(POLICY_TEXTS) as PolicyName[]).map((policy) => (
        <Setting
          key={policy}
          title={POLICY_TEXTS[policy].title}
          text={POLICY_TEXTS[policy][clinic[policy] ? "on" : "off"]}
        >
          <Button onPress={() => setPendingChange({ policy, isEnabled: !clinic[policy] })}>
            {POLICY_TEXTS[policy][clinic[policy] ? "turnOff" : "turnOn"]}
          </Button>
        </Setting>
      ))}
      {isRenaming && (
        <NameDialog
          title="Rename the clinic"
          name={clinic.name}
          saveName={saveClinic}
          onClose={() => setIsRenaming(false)}
        />
      )}
      {pendingChange && (
        <FormDialog
          title={POLICY_TEXTS[pendingChange.policy].title}
          submitLabel={POLICY_TEXTS[pendingChange.policy][pendingChange.isEnabled ? "turnOn" : "turnOff"]}
          onClose={() => setPendingChange(undefined)}
          onSubmit={() => saveClinic({ [pendingChange.policy]: pendingChange.isEnabled })}
        >
          <p>{POLICY_TEXTS[pendingChange.policy][pendingChange.isEnabled ? "on" : "off"]}</p>
        </FormDialog>
      )}
    </Section>
  );
}
