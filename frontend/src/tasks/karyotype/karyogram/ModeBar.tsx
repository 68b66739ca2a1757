import { LockOpen, Pencil, Ruler, StepForward, WandSparkles } from "lucide-react";
import { Commands } from "../../../ui/Commands";
import { Options } from "../../../ui/Field";
import { useShortcuts } from "../../../ui/keys";
import { sortChromosomes } from "../model/cell";
import { findNextToReview, REVIEW_MODES, type ReviewMode } from "../model/modes";
import { isUndecidedIn } from "../rearrangement/queries";
import { countOutlines } from "../spread/strokes";
import { usePreferences, type WorkspaceState } from "../useWorkspaceState";
import { useClassInput } from "./useClassInput";

const REVIEW_MODE_NAMES = Object.keys(REVIEW_MODES) as ReviewMode[];

/** Lists the class changes: the user's last change first, then the solver's. */
function ClassChanges({ workspace }: { workspace: WorkspaceState }) {
  return [false, true].map((isBySolver) => {
    const changes = workspace.classChanges.filter(({ by_solver }) => by_solver === isBySolver);
    const actorName = isBySolver ? "Re-solved" : workspace.event?.actor?.name;
    return (
      changes.length > 0 && (
        <span key={`${isBySolver}`} className="cell-changes" data-by={isBySolver ? "solver" : "person"}>
          {isBySolver ? <WandSparkles /> : <Pencil />}
          <span className="muted">{actorName}</span>
          {changes.map(({ thing: chromosomeId, before, after }) => (
            <button
              key={chromosomeId}
              type="button"
              className={`badge ${isBySolver ? "accent" : ""}`}
              onClick={() => workspace.selectEntity(chromosomeId)}
              onPointerEnter={() => workspace.setHoveredId(chromosomeId)}
              onPointerLeave={() => workspace.setHoveredId(undefined)}
            >
              {before ?? "new"} → {after}
            </button>
          ))}
        </span>
      )
    );
  });
}

function Status({ workspace }: { workspace: WorkspaceState }) {
  const typedDigits = useClassInput(workspace);
  if (typedDigits) return <strong>Move to {typedDigits}… (another digit, or Enter)</strong>;
  if (workspace.pendingPair)
    return <strong>Click the one to {workspace.pendingPair.type} it with, or go to it and press Enter.</strong>;
  if (workspace.pendingActions.some(({ type }) => type === "region")) return <strong>Analysing the region…</strong>;
  if (workspace.classChanges.length) return <ClassChanges workspace={workspace} />;
  if (!Object.keys(workspace.chromosomes).length)
    return "No chromosomes were found. If there is a cell, draw a region around it (Shift+G).";
  const { summary, unexplained, structure_checked } = workspace.hypothesis;
  const isStructureSettled =
    structure_checked && workspace.undecidedEntries?.every((entry) => !isUndecidedIn(entry, workspace.item));
  const isCountSettled = [0, countOutlines(workspace.chromosomes)].includes(workspace.countMarks.length);
  const isNothingToReview =
    workspace.mode !== "passive" && !summary.to_check && !unexplained.length && isStructureSettled && isCountSettled;
  const hint = isNothingToReview
    ? "Nothing is in doubt. Look it over, then accept all (Shift+A)."
    : REVIEW_MODES[workspace.mode].hint;
  return workspace.dispatchAction && !summary.accepted && <span className="muted clip">{hint}</span>;
}

export function ModeBar({ workspace }: { workspace: WorkspaceState }) {
  const { chromosomes, mode, selectedId: selected, selectEntity: select, dispatchAction: act } = workspace;
  const nextDoubtfulId = findNextToReview("free", chromosomes, selected);
  // Unlocking a derivative would remove its record.
  const lockedIds = sortChromosomes(chromosomes).flatMap(([id, { locked, rearrangement }]) =>
    locked && !rearrangement?.confirmed ? [id] : [],
  );
  const isEmpty = !Object.keys(chromosomes).length;
  const areAllStraight = !isEmpty && Object.values(chromosomes).every((chromosome) => chromosome.straight);
  const nextMode = REVIEW_MODE_NAMES[REVIEW_MODE_NAMES.indexOf(mode) + 1] ?? "free";
  useShortcuts(
    "Way of working",
    act
      ? [
          {
            keys: ["g"],
            label: "Free, passive, active or offline",
            run: () => usePreferences.setState({ mode: nextMode }),
          },
        ]
      : [],
  );
  const editCommands = [
    {
      icon: Ruler,
      label: "Straighten all",
      keys: ["Shift+t"],
      pressed: areAllStraight,
      disabled: isEmpty,
      run: () => workspace.adjustDisplay({ straight: !areAllStraight }, { applyToAll: true }),
    },
    {
      icon: LockOpen,
      label: "Unlock all",
      keys: ["Shift+l"],
      disabled: !lockedIds.length,
      run: () => act?.({ type: "unlock", chromosomes: lockedIds }),
    },
  ];
  return (
    <div className="toolbar cell-bar">
      {act && (
        <select
          aria-label="Way of working"
          value={mode}
          onChange={({ target }) => {
            usePreferences.setState({ mode: target.value as ReviewMode });
            target.blur(); // otherwise the select would capture the shortcut keys
          }}
        >
          <Options options={REVIEW_MODES} />
        </select>
      )}
      <div className="cell-status" role="status">
        <Status workspace={workspace} />
      </div>
      <Commands
        group="Whole cell"
        commands={[
          {
            icon: StepForward,
            label: "Next doubtful",
            keys: ["n"],
            disabled: !nextDoubtfulId,
            run: () => select(nextDoubtfulId ?? null),
          },
          ...(act ? editCommands : []),
        ]}
      />
    </div>
  );
}
