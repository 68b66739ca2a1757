/** The close-up's view of a suggested or recorded rearrangement, or of a warning about a chromosome's structure. */

import "./rearrangement.css";
import { Check } from "lucide-react";
import { Button } from "../../../ui/Button";
import { useShortcuts } from "../../../ui/keys";
import { Handles } from "../close-up/Handles";
import { formatRearrangementStatus, WARNINGS } from "../karyogram/Tile";
import { type Chromosome, isStructureUndecided, type Rearrangement } from "../model/cell";
import { formatRearrangementName } from "../model/rearrangements";
import type { WorkspaceState } from "../useWorkspaceState";
import { ProductsFigure } from "./ProductsFigure";
import { describeModelSource, findConfirmedEntry } from "./queries";

export const REJECT_KEY = "/";

interface Props {
  workspace: WorkspaceState;
  id: string;
  chromosome: Chromosome;
}

export const hasFinding = ({ rearrangement, warning }: Chromosome) => Boolean(rearrangement) || warning === "structure";

/** Return the string under which another cell confirmed the selected suggestion, if that string differs. */
function findCaseIscn({ chromosome, item, undecidedEntries = [] }: WorkspaceState) {
  const { iscn, confirmed, chromosomes = [] } = chromosome?.rearrangement ?? {};
  const caseIscn = findConfirmedEntry(undecidedEntries, item, chromosomes)?.iscn;
  return confirmed || caseIscn === iscn ? undefined : caseIscn;
}

/** Confirm the selected chromosome's suggestion. If it has only a warning, open the editor to describe it. */
export function confirmStructure(workspace: WorkspaceState) {
  const { chromosome, item, decideStructure, setIsEditingStructure } = workspace;
  if (!chromosome?.rearrangement) return setIsEditingStructure(true);
  const { iscn, chromosomes } = chromosome.rearrangement;
  const caseIscn = findCaseIscn(workspace);
  const source = describeModelSource(item) + (caseIscn ? `, which suggested ${iscn}, and another cell's record` : "");
  decideStructure({ type: "rearrange", iscn: caseIscn ?? iscn, chromosomes, source });
}

/** Declare the selected chromosome normal, with the other products of its rearrangement. */
function rejectStructure({ chromosome, selectedId, decideStructure }: WorkspaceState) {
  if (!chromosome || !selectedId || !hasFinding(chromosome)) return;
  decideStructure({ type: "reject", chromosomes: chromosome.rearrangement?.chromosomes ?? [selectedId] });
}

const KeyHint = ({ children }: { children: string }) => (
  <kbd className="for-keyboard" aria-hidden>
    {children}
  </kbd>
);

export function Finding({ workspace, chromosome }: Props) {
  const [{ rearrangement }, caseIscn] = [chromosome, findCaseIscn(workspace)];
  const [canEdit, isUndecided] = [Boolean(workspace.dispatchAction), isStructureUndecided(chromosome)];
  const [confirmLabel, rejectLabel] = rearrangement
    ? ["Confirm", isUndecided ? "Reject" : "Remove"]
    : ["Describe", "Normal"];
  return (
    <div className="cell-finding" data-undecided={isUndecided || undefined}>
      <div>
        <h2>
          {rearrangement ? `${isUndecided ? "?" : ""}${formatRearrangementName(rearrangement.iscn)}` : "Rearranged?"}
        </h2>
        <p>
          {!isUndecided && <Check />}
          {rearrangement ? formatRearrangementStatus(rearrangement) : WARNINGS.structure.text}
        </p>
      </div>
      {canEdit && isUndecided && (
        <Button variant="primary" preventFocusOnPress onPress={() => confirmStructure(workspace)}>
          {confirmLabel} <KeyHint>↵</KeyHint>
        </Button>
      )}
      {canEdit && (
        <Button preventFocusOnPress onPress={() => rejectStructure(workspace)}>
          {rejectLabel} <KeyHint>{REJECT_KEY}</KeyHint>
        </Button>
      )}
      {canEdit && caseIscn && (
        <small>
          Confirming records <strong>{caseIscn}</strong>, as in another cell. Edit it to keep these breakpoints.
        </small>
      )}
    </div>
  );
}

/** Register the keys for the selected chromosome's finding. They stay registered without one, so that `?` lists them. */
export function useFindingShortcuts(workspace: WorkspaceState) {
  useShortcuts(
    "A suggested rearrangement",
    workspace.dispatchAction && !workspace.tool
      ? [
          // `useClassInput` handles Enter, because a pending digit or swap takes precedence.
          { keys: [], displayKeys: "Enter", label: "Confirm it", run() {} },
          { keys: [REJECT_KEY], label: "Reject it, or remove a record", run: () => rejectStructure(workspace) },
        ]
      : [],
  );
}

export function FindingFigure({ workspace, id, chromosome, rearrangement }: Props & { rearrangement: Rearrangement }) {
  const { cellImage, chromosomes } = workspace;
  const products = rearrangement.chromosomes.flatMap((productId) => {
    const { answer: label = "", rearrangement: record } = chromosomes[productId] ?? {};
    return record ? { id: productId, label, name: record.name, segments: record.segments } : [];
  });
  return (
    <ProductsFigure
      {...{ cellImage, chromosomes, products }}
      renderOverlay={(productId, placement) =>
        productId === id && <Handles {...{ workspace, id, chromosome }} {...placement} />
      }
    />
  );
}
