import { FormDialog } from "../ui/Dialog";
import { Field } from "../ui/Field";

interface Props {
  title: string;
  name?: string;
  help?: string;
  saveName(body: { name: string }): Promise<unknown>;
  onClose(): void;
}

export function NameDialog({ name, help, saveName, ...dialogProps }: Props) {
  return (
    <FormDialog {...dialogProps} submitLabel="Save" onSubmit={({ name = "" }) => saveName({ name })}>
      <Field label="Name" help={help}>
        {/* biome-ignore lint/a11y/noAutofocus: the dialog's only field */}
        <input name="name" required maxLength={150} defaultValue={name} autoFocus />
      </Field>
    </FormDialog>
  );
}
