/** Dialogs for the transitions that require a reason. */

import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { api, queryClient, unwrapResponse } from "../../api/client";
import type { Item } from "../../api/types";
import { createCaseQuery } from "../../sync/cache";
import { useDraft } from "../../sync/useDraft";
import { FormDialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import {
  applyTransition,
  buildCaseParams,
  buildItemParams,
  type CaseSummary,
  invalidateWorklists,
} from "./transitions";

interface Props {
  record: CaseSummary;
  /** Completes "Your reason for", and identifies the draft within the case. */
  subject: string;
  title: string;
  submitLabel: string;
  help: string;
  onSubmit(body: { reason: string }): Promise<unknown>;
  onClose(): void;
  children?: ReactNode;
}

function ReasonDialog({ record, subject, help, onSubmit, children, ...dialogProps }: Props) {
  const { text, setText, popText } = useDraft({
    id: `reason:${record.id}:${subject}`,
    case: record.id,
    caseName: record.name,
    description: `Your reason for ${subject}`,
  });
  return (
    <FormDialog {...dialogProps} onSubmit={() => onSubmit({ reason: text }).then(popText)} onCancel={popText}>
      <Field label="Reason" help={help}>
        <textarea
          required
          rows={3}
          maxLength={2000}
          // biome-ignore lint/a11y/noAutofocus: the dialog's one field
          autoFocus
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
      </Field>
      {children}
    </FormDialog>
  );
}

export const ReturnDialog = ({ record, onClose }: { record: CaseSummary; onClose(): void }) => (
  <ReasonDialog
    record={record}
    subject="returning the case"
    title="Return the case"
    submitLabel="Return the case"
    help="Say what must change. It stays above the case until that is submitted again."
    onSubmit={(body) => applyTransition(api.POST("/api/cases/{case_id}/return/", { ...buildCaseParams(record), body }))}
    onClose={onClose}
  />
);

export const AmendDialog = ({ record, onClose }: { record: CaseSummary; onClose(): void }) => (
  <ReasonDialog
    record={record}
    subject="amending the case"
    title="Amend the case"
    submitLabel={`Open version ${record.version + 1}`}
    help={`The new report will state it. Version ${record.version} and its report stay as they were signed.`}
    onSubmit={(body) => applyTransition(api.POST("/api/cases/{case_id}/amend/", { ...buildCaseParams(record), body }))}
    onClose={onClose}
  />
);

/** Purges `item`, or the whole case if `item` is undefined. */
export function PurgeDialog({ record, item, onClose }: { record: CaseSummary; item?: Item; onClose(): void }) {
  const navigate = useNavigate();

  async function sendPurgeRequest(body: { reason: string }) {
    if (item) return applyTransition(api.POST("/api/items/{item_id}/purge/", { ...buildItemParams(item), body }));
    await unwrapResponse(api.POST("/api/cases/{case_id}/purge/", { ...buildCaseParams(record), body }));
    await navigate(record.trashed ? "/?view=trash" : "/", { replace: true });
    queryClient.removeQueries(createCaseQuery(record.id));
    await invalidateWorklists();
  }

  return (
    <ReasonDialog
      record={record}
      subject={`purging ${item?.name ?? "the case"}`}
      title={`Purge ${(item ?? record).name}`}
      submitLabel="Purge for good"
      help="It stays in the audit log, so leave out whatever identifies a person."
      onSubmit={sendPurgeRequest}
      onClose={onClose}
    >
      <label className="notice bad row">
        <input type="checkbox" required />
        Erase its images, results, comments{item ? "" : ", signed reports"} and history. This cannot be undone.
      </label>
    </ReasonDialog>
  );
}
