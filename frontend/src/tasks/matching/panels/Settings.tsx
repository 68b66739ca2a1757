import { FormDialog } from "../../../ui/Dialog";
import { Checkbox, Field, Options } from "../../../ui/Field";
import { type Settings, SIDES } from "../model/pair";
import type { WorkspaceState } from "../useWorkspaceState";

export const TRANSFORM_KIND_LABELS: Record<NonNullable<Settings["kind"]>, string> = {
  auto: "Automatic transform",
  translation: "Translation",
  rigid: "Rigid",
  similarity: "Similarity",
  affine: "Affine",
  projective: "Projective",
  warp: "Smooth warp",
  spline: "Exact spline",
};
const DETECTOR_LABELS: Record<NonNullable<Settings["detector"]>, string> = {
  auto: "Automatic",
  harris: "Harris corners",
  sift: "SIFT",
};
const CHANNEL_LABELS = { moving: "Moving channel", fixed: "Fixed channel" };

export function SettingsDialog({
  workspace: { hypothesis, dispatchAction: act },
  onClose,
}: {
  workspace: WorkspaceState;
  onClose(): void;
}) {
  const { settings, finds_points } = hypothesis;
  async function saveSettings(values: Record<string, string | undefined>) {
    const { mirrored, detector = settings.detector, trust } = values;
    for (const side of SIDES) {
      const [{ channels, image }, index] = [hypothesis[side], Number(values[`${side}_channel`])];
      if (channels && index !== image?.channel) act?.({ type: "channel", side, channel: index + 1 });
    }
    const requestedSettings = { mirrored: Boolean(mirrored), detector, trust: Number(trust) / 100 };
    const changedEntries = Object.entries(requestedSettings).filter(
      ([name, value]) => value !== settings[name as keyof Settings],
    );
    if (changedEntries.length) act?.({ type: "configure", ...Object.fromEntries(changedEntries) });
  }
  return (
    <FormDialog title="Solver settings" submitLabel="Solve again" onSubmit={saveSettings} onClose={onClose}>
      <Checkbox name="mirrored" label="One side is a mirror image of the other" checked={settings.mirrored} />
      {SIDES.map((side) => {
        const { channels, image } = hypothesis[side];
        return (
          channels && (
            <Field
              key={side}
              label={CHANNEL_LABELS[side]}
              help="The channel that is shown and matched on. Your pairs stay."
            >
              <select name={`${side}_channel`} defaultValue={image?.channel ?? 0}>
                <Options options={Object.fromEntries(channels.entries())} />
              </select>
            </Field>
          )
        );
      })}
      {finds_points && (
        <Field label="Detector" help="Where the solver puts its own points. Those that a person touched stay.">
          <select name="detector" defaultValue={settings.detector}>
            <Options options={DETECTOR_LABELS} />
          </select>
        </Field>
      )}
      <Field
        label="Trust in people's answers, %"
        help="At 100 an answer always stands. Below that the solver may overrule a slip, and says so."
      >
        <input
          name="trust"
          type="number"
          min={50}
          max={100}
          step="any"
          required
          defaultValue={Number((100 * (settings.trust ?? 1)).toPrecision(10))}
        />
      </Field>
    </FormDialog>
  );
}
