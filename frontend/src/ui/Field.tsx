import { cloneElement, type ReactElement, useId } from "react";

interface Props {
  label: string;
  help?: string;
  /** A native input, select or textarea. */
  children: ReactElement<{ id?: string; "aria-describedby"?: string }>;
}

export function Field({ label, help, children }: Props) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": help && `${id}-help` })}
      {help && (
        <small id={`${id}-help`} className="muted">
          {help}
        </small>
      )}
    </div>
  );
}

export const Checkbox = ({ name, label, checked }: { name: string; label: string; checked?: boolean }) => (
  <label className="row">
    <input type="checkbox" name={name} defaultChecked={checked} /> {label}
  </label>
);

/** An array of objects with an id and a name, or a record of names by value. */
export type OptionSource = { id: string | number; name: string }[] | Record<string, string | { name: string }>;

interface OptionsProps {
  options: OptionSource;
}

export function Options({ options }: OptionsProps) {
  const entries = Array.isArray(options)
    ? options.map((option) => [option.id, option] as const)
    : Object.entries(options);
  return entries.map(([value, label]) => (
    <option key={value} value={value}>
      {typeof label === "string" ? label : label.name}
    </option>
  ));
}
