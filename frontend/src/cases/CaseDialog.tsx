import { useState } from "react";
import { useNavigate } from "react-router";
import { api, queryClient, unwrapResponse } from "../api/client";
import { currentUser, isRoleAtLeast } from "../api/session";
import type { Case } from "../api/types";
import { createCaseQuery } from "../sync/cache";
import { FormDialog } from "../ui/Dialog";
import { Field, Options } from "../ui/Field";
import { useTask, useTasks } from "./taskRegistry";

export const getWritableClinics = () => currentUser.clinics.filter(({ role }) => isRoleAtLeast(role, "annotator"));

/** Creates a case, or edits the details of `record`. */
export function CaseDialog({ record, onClose }: { record?: Case; onClose(): void }) {
  const navigate = useNavigate();
  const [initialRecord] = useState(record);
  const tasks = useTasks();
  const [taskId, setTaskId] = useState(record?.task ?? (Object.keys(tasks)[0] as Case["task"]));
  const { CaseFields } = useTask(taskId);
  const clinics = getWritableClinics();

  async function saveCase({ name = "", clinic, ...otherFields }: Record<string, string>) {
    const details = { name, ...otherFields };
    // Send only the changed fields, so that a concurrent edit to another field is preserved.
    const changedFields = Object.entries(details).filter(
      ([key, value]) => initialRecord?.[key as keyof Case] !== value,
    );
    const savedRecord = await unwrapResponse(
      initialRecord
        ? api.PATCH("/api/cases/{case_id}/", {
            params: { path: { case_id: initialRecord.id } },
            body: Object.fromEntries(changedFields),
          })
        : api.POST("/api/cases/", { body: { ...details, task: taskId, clinic: Number(clinic ?? clinics[0]?.id) } }),
    );
    queryClient.setQueryData(createCaseQuery(savedRecord.id).queryKey, savedRecord);
    if (!initialRecord) navigate(`/cases/${savedRecord.id}`);
  }

  return (
    <FormDialog
      title={record ? "Case details" : "New case"}
      submitLabel={record ? "Save" : "Make case"}
      onSubmit={saveCase}
      onClose={onClose}
    >
      {!record && (
        <Field label="Task">
          <select value={taskId} onChange={(event) => setTaskId(event.target.value as Case["task"])}>
            <Options options={tasks} />
          </select>
        </Field>
      )}
      <Field label="Accession or title" help="No patient name is needed.">
        {/* biome-ignore lint/a11y/noAutofocus: the dialog's one required field */}
        <input name="name" required maxLength={200} defaultValue={record?.name} autoFocus />
      </Field>
      {!record && clinics.length > 1 && (
        <Field label="Clinic">
          <select name="clinic">
            <Options options={clinics} />
          </select>
        </Field>
      )}
      <Field label="Specimen">
        <input name="specimen" maxLength={200} defaultValue={record?.specimen} />
      </Field>
      <Field label="Indication">
        <input name="indication" maxLength={1000} defaultValue={record?.indication} />
      </Field>
      {CaseFields && <CaseFields record={record} />}
    </FormDialog>
  );
}
