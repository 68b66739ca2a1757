import { Download } from "lucide-react";
import { useState } from "react";
import { ApiError, api, queryClient } from "../../api/client";
import { currentUser, urlPrefix } from "../../api/session";
import type { Case, Schemas } from "../../api/types";
import { createCaseQuery } from "../../sync/cache";
import { Dialog, FormDialog } from "../../ui/Dialog";
import { Field, Options } from "../../ui/Field";
import { formatCount, formatTime } from "../../ui/format";
import { History } from "../History";
import { useTask } from "../taskRegistry";
import { applyTransition, buildCaseParams } from "./transitions";

type Signature = Schemas["Signature"];
type Meaning = NonNullable<Schemas["SigningRequest"]["meaning"]>;

const MEANING_LABELS: Record<Meaning, string> = {
  approved: "Reviewed and approved",
  reviewed: "Reviewed",
  responsible: "Takes responsibility",
};

export function SignDialog({ record, onClose }: { record: Case; onClose(): void }) {
  // Frozen until a refusal has told the user of later changes, so that those are never signed unseen.
  const [reviewedRecord, setReviewedRecord] = useState(record);
  const [initialRevision] = useState(record.revision);
  const { itemNoun, SigningSummary } = useTask(record.task);
  const items = reviewedRecord.items.filter(({ trashed, summary, use }) => !trashed && summary && use !== "excluded");

  async function signCase({ meaning, ...credentials }: Record<string, string>) {
    const body = { ...credentials, meaning: meaning as Meaning, revision: reviewedRecord.revision };
    try {
      await applyTransition(api.POST("/api/cases/{case_id}/sign/", { ...buildCaseParams(record), body }));
    } catch (error) {
      if (error instanceof ApiError && error.status === 409)
        setReviewedRecord(await queryClient.fetchQuery(createCaseQuery(record.id)));
      throw error;
    }
  }

  return (
    <FormDialog
      title={`Sign ${reviewedRecord.name}`}
      submitLabel={`Sign as ${currentUser.name}`}
      onSubmit={signCase}
      onClose={onClose}
    >
      <p className="muted">
        Version {reviewedRecord.version} at revision {reviewedRecord.revision}: {formatCount(items.length, itemNoun)},
        analysed by {reviewedRecord.analysts.map(({ name }) => name).join(", ")}. Once signed, it changes only by an
        amendment.
      </p>
      {SigningSummary && <SigningSummary record={reviewedRecord} />}
      {reviewedRecord.revision > initialRevision && (
        <section className="notice stack" aria-label="Since you opened this dialog">
          <h3>Since you opened this dialog</h3>
          <History record={reviewedRecord} after={initialRevision} />
        </section>
      )}
      {reviewedRecord.analysts.some(({ id }) => id === currentUser.id) && (
        <p className="notice warn">You worked on this case, so the report will say that it is self-signed.</p>
      )}
      <Field label="Meaning of your signature">
        <select name="meaning">
          <Options options={MEANING_LABELS} />
        </select>
      </Field>
      {currentUser.has_password && (
        <Field label="Your password">
          {/* biome-ignore lint/a11y/noAutofocus: the dialog's one required field */}
          <input name="password" type="password" autoComplete="off" required autoFocus />
        </Field>
      )}
      {currentUser.totp && (
        <Field label="Code from your authenticator app">
          <input name="code" autoComplete="one-time-code" inputMode="numeric" required />
        </Field>
      )}
    </FormDialog>
  );
}

export const describeSignature = ({ name, created, meaning, self_signed }: Signature) =>
  `${meaning}: ${name}${self_signed ? " (self-signed)" : ""}, ${formatTime(created)}`;

export const ReportLink = ({ record, version }: { record: Case; version: number }) => (
  <a className="button" href={`${urlPrefix}/api/cases/${record.id}/versions/${version}/report/`} download>
    <Download /> Report, version {version}
  </a>
);

export function VersionsDialog({ record, onClose }: { record: Case; onClose(): void }) {
  return (
    <Dialog title="Signed versions" onClose={onClose}>
      {[...record.signatures].reverse().map((signature) => (
        <section key={signature.version} className="card signed-version">
          <strong>{describeSignature(signature)}</strong>
          <p className="muted">
            Analysed by {signature.analysts.join(", ")}. Covers revision {signature.revision}.
          </p>
          {signature.amendment && <p>Amended because: {signature.amendment}</p>}
          <ReportLink record={record} version={signature.version} />
        </section>
      ))}
    </Dialog>
  );
}
