/** Dialogs that assign a case, choose its readers and share it with other clinics. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { Building2 } from "lucide-react";
import { useState } from "react";
import { api } from "../../api/client";
import { currentUser } from "../../api/session";
import type { Case } from "../../api/types";
import { Button } from "../../ui/Button";
import { Dialog, FormDialog } from "../../ui/Dialog";
import { Field, Options } from "../../ui/Field";
import { QueryFallback } from "../../ui/states";
import { PRIORITIES } from "./badges";
import { applyTransition, buildCaseParams, type CaseSummary, createChoicesQuery } from "./transitions";

export function TriageDialog({ record, onClose }: { record: CaseSummary; onClose(): void }) {
  const query = useQuery(createChoicesQuery(record));
  const [initialRecord] = useState(record);
  const users = query.data?.people ?? [];
  const formerAssignees =
    initialRecord.assignee && !users.some(({ id }) => id === initialRecord.assignee?.id)
      ? [initialRecord.assignee]
      : [];

  // Send only the changed fields, so that a concurrent edit to the other field is preserved.
  function saveTriage(values: Record<string, string>) {
    const [assignee, priority] = [Number(values.assignee) || null, Number(values.priority) as CaseSummary["priority"]];
    const body = {
      ...(assignee !== (initialRecord.assignee?.id ?? null) && { assignee }),
      ...(priority !== initialRecord.priority && { priority }),
    };
    return applyTransition(api.POST("/api/cases/{case_id}/triage/", { ...buildCaseParams(record), body }));
  }

  return (
    <FormDialog title={`Assign ${record.name}`} submitLabel="Save" onSubmit={saveTriage} onClose={onClose}>
      <Field label="Assigned to" help={query.error?.message}>
        <select name="assignee" defaultValue={initialRecord.assignee?.id ?? ""}>
          <option value="">Nobody</option>
          <Options options={[...formerAssignees, ...users]} />
        </select>
      </Field>
      <Field label="Priority">
        <select name="priority" defaultValue={initialRecord.priority}>
          <Options options={PRIORITIES} />
        </select>
      </Field>
    </FormDialog>
  );
}

export function ReadersDialog({ record, onClose }: { record: CaseSummary; onClose(): void }) {
  const query = useQuery(createChoicesQuery(record));
  const otherUsers = query.data?.people.filter(({ id }) => id !== currentUser.id) ?? [];

  function startReadings(values: Record<string, string>) {
    const body = { readers: Object.values(values).map(Number) };
    return applyTransition(api.POST("/api/cases/{case_id}/readings/", { ...buildCaseParams(record), body }));
  }

  return (
    <FormDialog
      title="Blind double reading"
      submitLabel="Start the readings"
      onSubmit={startReadings}
      onClose={onClose}
    >
      <p className="muted">
        Each reader gets a copy of the case as the machine first proposed it, and sees nobody else's work until both
        have handed theirs in. The case itself is closed to changes meanwhile.
      </p>
      {["First reader", "Second reader"].map((label) => (
        <Field key={label} label={label} help={query.error?.message}>
          <select name={label} required>
            <option value="">Choose a person</option>
            <Options options={otherUsers} />
          </select>
        </Field>
      ))}
    </FormDialog>
  );
}

export function ShareDialog({ record, onClose }: { record: Case; onClose(): void }) {
  const query = useQuery(createChoicesQuery(record));
  const shareMutation = useMutation({ mutationFn: applyTransition });
  const availableClinics = query.data?.clinics.filter(
    ({ id }) => !record.shared_with.some((clinic) => clinic.id === id),
  );

  function revokeShare(clinicId: number) {
    const path = { case_id: record.id, clinic_id: clinicId };
    shareMutation.mutate(api.DELETE("/api/cases/{case_id}/shares/{clinic_id}/", { params: { path } }));
  }

  function createShare(form: FormData) {
    const body = { clinic: Number(form.get("clinic")) };
    shareMutation.mutate(api.POST("/api/cases/{case_id}/shares/", { ...buildCaseParams(record), body }));
  }

  return (
    <Dialog title="Share for a second opinion" onClose={onClose}>
      <p className="muted">The other clinic can see the whole case and comment on it, but cannot change it.</p>
      {record.shared_with.map(({ id, name }) => (
        <div key={id} className="row">
          <Building2 />
          <span className="clip spacer">{name}</span>
          <Button variant="danger" aria-label={`Withdraw from ${name}`} onPress={() => revokeShare(id)}>
            Withdraw
          </Button>
        </div>
      ))}
      {!availableClinics ? (
        <QueryFallback query={query} />
      ) : availableClinics.length ? (
        <form className="row" action={createShare}>
          <select name="clinic" className="spacer" aria-label="Clinic" required>
            <option value="">Choose a clinic</option>
            <Options options={availableClinics} />
          </select>
          <Button variant="primary" type="submit" isPending={shareMutation.isPending}>
            Share
          </Button>
        </form>
      ) : (
        !record.shared_with.length && <p className="notice">There is no other clinic on this server.</p>
      )}
      {shareMutation.error && (
        <p className="notice bad" role="alert">
          {shareMutation.error.message}
        </p>
      )}
    </Dialog>
  );
}
