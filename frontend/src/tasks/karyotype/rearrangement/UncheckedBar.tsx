import "./rearrangement.css";
import { TriangleAlert } from "lucide-react";
import { Commands } from "../../../ui/Commands";
import type { WorkspaceState } from "../useWorkspaceState";

const BAND_WARNINGS = {
  reversed: "These look like R bands, which the models were not trained on.",
  unknown: "These do not read as G or Q bands. They may be R bands, or too weak.",
};

/** Warns that a cell has no structure evidence, and offers to compute it if its bands can be read. */
export function UncheckedBar({
  workspace: { hypothesis, pendingActions, dispatchAction },
}: {
  workspace: WorkspaceState;
}) {
  const { structure_checked, band_warning } = hypothesis;
  if (structure_checked && !band_warning) return null;
  const text = band_warning
    ? `${BAND_WARNINGS[band_warning]} Every class is a guess, and structure is not checked. The models need adapting to such cells.`
    : "This cell was not checked for structure.";
  const isChecking = pendingActions.some(({ type }) => type === "check_structure");
  const checkCommand = {
    label: "Check structure",
    keys: ["Shift+s"],
    disabled: isChecking,
    run: () => dispatchAction?.({ type: "check_structure" }),
  };
  return (
    <section className="cell-alert-bar" aria-label="Structure">
      <p className="row">
        <TriangleAlert />
        <span className="spacer" role="status">
          {isChecking ? "Checking the structure. Your corrections are kept." : text}
        </span>
        <Commands group="An unchecked cell" commands={dispatchAction && !band_warning ? [checkCommand] : []} />
      </p>
    </section>
  );
}
