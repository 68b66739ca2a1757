import { LockOpen, Maximize, Tag } from "lucide-react";
import { useState } from "react";
import { type Command, Commands } from "../../../ui/Commands";
import { FormDialog } from "../../../ui/Dialog";
import { Field } from "../../../ui/Field";
import { formatLandmark, isCurvePoint, type Landmark } from "./landmarks";
import type { SpecimenState } from "./useSpecimenState";

const MAX_TEXT_LENGTH = 100;

function getHint({ hypothesis, target, isAdding, dispatchAction }: SpecimenState) {
  if (!dispatchAction) return "Scroll to zoom.";
  if (target && isAdding) return `Click to add landmark ${formatLandmark(target)}. Accept all when you have finished.`;
  if (target?.position) return `Landmark ${formatLandmark(target)}: drag it, or click where it belongs.`;
  if (target) return `Click to place landmark ${formatLandmark(target)}.`;
  if (hypothesis.summary.accepted) return "This specimen is an example for those that are not accepted yet.";
  return "Drag any landmark that is wrong, then accept all. Scroll to zoom.";
}

interface DialogProps {
  state: SpecimenState;
  onClose(): void;
}

function RenameDialog({ state, landmark, onClose }: DialogProps & { landmark: Landmark }) {
  async function renameLandmark({ label = "" }: Record<string, string>) {
    if (label !== (landmark.label ?? "")) state.dispatchAction?.({ type: "rename", landmark: landmark.id, label });
  }
  const title = `Name landmark ${formatLandmark({ id: landmark.id })}`;
  return (
    <FormDialog title={title} submitLabel="Save" onSubmit={renameLandmark} onClose={onClose}>
      <Field label="Name" help="It applies to every specimen.">
        {/* biome-ignore lint/a11y/noAutofocus: the dialog's only field */}
        <input name="label" maxLength={MAX_TEXT_LENGTH} defaultValue={landmark.label} autoFocus />
      </Field>
    </FormDialog>
  );
}

function FieldsDialog({ state, onClose }: DialogProps) {
  const [{ ID = "", SCALE = "" }] = useState(state.hypothesis.fields);
  async function saveFields({ identifier = "", scale = "" }: Record<string, string>) {
    const scaleValue = Number(scale.replace(",", "."));
    if (scale !== SCALE && !(Number.isFinite(scaleValue) && scaleValue >= 0))
      throw new Error(`SCALE must be a positive number or empty, not “${scale}”.`);
    const changes = { ...(identifier !== ID && { identifier }), ...(scale !== SCALE && { scale: scaleValue }) };
    if (Object.keys(changes).length) state.dispatchAction?.({ type: "describe", ...changes });
  }
  return (
    <FormDialog title="ID and scale" submitLabel="Save" onSubmit={saveFields} onClose={onClose}>
      <Field label="ID">
        {/* biome-ignore lint/a11y/noAutofocus: the dialog's first field */}
        <input name="identifier" required maxLength={MAX_TEXT_LENGTH} defaultValue={ID} autoFocus />
      </Field>
      <Field label="SCALE" help="The length of one pixel, in any unit. It is exported with the landmarks.">
        <input name="scale" inputMode="decimal" defaultValue={SCALE} />
      </Field>
    </FormDialog>
  );
}

/** The next step, and the commands for the selected landmark. */
export function LandmarkBar({ state, fitView }: { state: SpecimenState; fitView(): void }) {
  const { selectedLandmark: selected, dispatchAction, isAdding } = state;
  const [dialog, setDialog] = useState<Landmark | "fields">();
  const [id, closeDialog] = [selected?.id ?? "", () => setDialog(undefined)];
  const editingCommands: Command[] = [
    {
      label: "Right",
      keys: ["y", "Enter"],
      disabled: !selected?.position || selected.locked,
      run() {
        if (selected?.position) state.moveLandmark(id, selected.position);
        state.selectNextDoubtful();
      },
    },
    {
      label: "Missing",
      keys: ["x"],
      disabled: !state.target || (state.target.locked && !state.target.position),
      run() {
        if (state.target) dispatchAction?.({ type: "mark_missing", landmark: state.target.id });
        state.selectNextDoubtful();
      },
    },
    { label: "Add", keys: ["a"], pressed: isAdding, run: () => state.setAdding(!isAdding) },
    { label: "Name", keys: ["n"], disabled: !selected || isCurvePoint(selected), run: () => setDialog(selected) },
    {
      icon: LockOpen,
      label: "Clear my answer",
      keys: ["u", "Delete", "Backspace"],
      disabled: !selected?.locked,
      run: () => dispatchAction?.({ type: "unlock", landmark: id }),
    },
    { icon: Tag, label: "ID and scale", keys: ["i"], run: () => setDialog("fields") },
  ];
  return (
    <div className="toolbar pair-bar pair-answers">
      <p className="spacer clip" role="status">
        {getHint(state)}
      </p>
      <Commands group="Landmarks" commands={dispatchAction ? editingCommands : []} />
      <Commands group="View" commands={[{ icon: Maximize, label: "Fit", keys: ["f"], run: fitView }]} />
      {dialog === "fields" && <FieldsDialog state={state} onClose={closeDialog} />}
      {typeof dialog === "object" && <RenameDialog state={state} landmark={dialog} onClose={closeDialog} />}
    </div>
  );
}
