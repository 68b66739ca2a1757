import { Eraser, LockOpen, Magnet, Trash2 } from "lucide-react";
import { Button } from "../../../ui/Button";
import { Commands } from "../../../ui/Commands";
import { formatCount, formatPercent } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import type { Draft } from "../model/draft";
import { findNextToReview, getOppositeSide, getPartner, getSide, type Mark, NO_PARTNER } from "../model/pair";
import { formatPhysicalLength } from "../model/units";
import type { WorkspaceState } from "../useWorkspaceState";
import { formatError, StatusIcon } from "./PairTable";

/** One numbered button for each candidate partner. The panes draw the same numbers beside the points. */
function CandidateButtons({ workspace: { queryMark, candidates, completeDraft } }: { workspace: WorkspaceState }) {
  const pairWithCandidate = (mark?: Mark) =>
    queryMark && mark && completeDraft({ [getSide(queryMark.id)]: queryMark, [getSide(mark.id)]: mark });
  const handleNumberKey = ({ key }: KeyboardEvent) => pairWithCandidate(candidates[Number(key) - 1]);
  const keys = candidates.map((_, index) => `${index + 1}`);
  useShortcuts(
    "Other partners",
    keys.length ? [{ keys, displayKeys: "1 to 4", label: "Pair with a numbered point", run: handleNumberKey }] : [],
  );
  return candidates.map((mark, index) => (
    <Button
      key={mark.id}
      aria-label={`${index + 1}: pair with ${mark.label}`}
      preventFocusOnPress
      onPress={() => pairWithCandidate(mark)}
    >
      {index + 1}
    </Button>
  ));
}

function DraftControls({ workspace, draft }: { workspace: WorkspaceState; draft: Draft }) {
  const [otherSide, startEndpoint] = [getOppositeSide(draft.startSide), draft[draft.startSide]];
  return (
    <>
      <p className="spacer clip" role="status">
        {draft[otherSide]
          ? `Is the partner right? If not, click its place on the ${otherSide} side.`
          : `Now click its partner on the ${otherSide} side.`}
      </p>
      <CandidateButtons workspace={workspace} />
      <Commands
        group="Placing a pair"
        commands={[
          {
            label: "Keep the pair",
            keys: ["Enter", "y"],
            disabled: !draft[otherSide],
            run: () => workspace.completeDraft(draft),
          },
          {
            label: "This point only",
            keys: ["x"],
            disabled: Boolean(startEndpoint?.id),
            run: () => workspace.completeDraft({ [draft.startSide]: startEndpoint }),
          },
          { label: "Cancel", keys: ["Escape"], run: () => workspace.setDraft(undefined) },
        ]}
      />
    </>
  );
}

function SelectionSummary({ workspace, mark }: { workspace: WorkspaceState; mark: Mark }) {
  const partner = getPartner(workspace.marksById, mark);
  const details = [
    mark.confidence !== undefined && !mark.locked && `${formatPercent(mark.confidence)} sure`,
    typeof mark.error === "number" &&
      `error ${formatError(mark.error)}${workspace.hypothesis.fixed.image ? " px" : ""}${formatPhysicalLength(mark.error, workspace.hypothesis.fixed.pixel_size)}`,
    mark.type && [mark.type, partner?.type].filter(Boolean).join(" → "),
    mark.warning,
    mark.rejectedIds?.length && `${formatCount(mark.rejectedIds.length, "partner")} rejected`,
  ]
    .filter(Boolean)
    .join(" · ");
  return (
    <p className="pair-question spacer row" role="status" title={details}>
      <StatusIcon mark={mark} />
      <strong>
        {getSide(mark.id) === "fixed" ? "Fixed point" : "Point"} {mark.label} →{" "}
        {partner?.label ?? (mark.confidence === undefined ? "?" : "no partner")}
      </strong>
      <span className="muted clip">{details}</span>
    </p>
  );
}

function AnswerControls({ workspace }: { workspace: WorkspaceState }) {
  const { selectedMovingMark, selectedMark, sendAnswer, transform, hasImages } = workspace;
  const [movingId = "", partnerId] = [selectedMovingMark?.id, selectedMovingMark?.partner];
  const isConfirmDisabled = selectedMovingMark?.locked || selectedMovingMark?.confidence === undefined;
  function deletePoints(...ids: (string | undefined)[]) {
    workspace.selectMark(ids.includes(movingId) ? undefined : selectedMovingMark);
    sendAnswer({ type: "delete", points: ids.filter((id) => id !== undefined) });
  }
  return (
    <>
      <CandidateButtons workspace={workspace} />
      <Commands
        group="The selected point"
        commands={[
          {
            label: "Right",
            keys: ["y", "Enter"],
            disabled: isConfirmDisabled,
            run: () => sendAnswer({ type: "confirm", seen: { [movingId]: partnerId ?? NO_PARTNER } }),
          },
          {
            label: "Wrong",
            keys: ["n"],
            disabled: !partnerId,
            run: () => partnerId && sendAnswer({ type: "reject", point: movingId, partner: partnerId }),
          },
          {
            label: "Set partner",
            keys: ["s"],
            disabled: !selectedMark,
            run: () => selectedMark && workspace.beginDraft(getSide(selectedMark.id), selectedMark),
          },
          {
            label: "No partner",
            keys: ["x"],
            disabled: !selectedMovingMark || (selectedMovingMark.locked && !partnerId),
            run: () => sendAnswer({ type: "set", point: movingId, partner: NO_PARTNER }),
          },
        ]}
      />
      <Commands
        group="Editing points"
        commands={[
          {
            icon: Magnet,
            label: "Snap its partner to the best match",
            keys: ["m"],
            disabled: !partnerId || !transform || !hasImages,
            run: () => selectedMark && workspace.snapPartner(selectedMark),
          },
          {
            icon: LockOpen,
            label: "Leave it to the solver",
            keys: ["u"],
            disabled:
              !selectedMovingMark?.locked &&
              !selectedMovingMark?.rejectedIds &&
              !workspace.hypothesis.things[movingId]?.said,
            run: () => workspace.dispatchAction?.({ type: "unlock", point: movingId }),
          },
          {
            icon: Eraser,
            label: "Delete this point",
            keys: ["Delete", "Backspace"],
            disabled: !selectedMark,
            run: () => deletePoints(selectedMark?.id),
          },
          {
            icon: Trash2,
            label: "Delete the pair",
            keys: ["Shift+Delete", "Shift+Backspace"],
            disabled: !partnerId,
            run: () => deletePoints(movingId, partnerId),
          },
        ]}
      />
    </>
  );
}

function getHint({ dispatchAction: act, tool, transform, marksById }: WorkspaceState) {
  if (tool === "add")
    return `Click a feature on either side${transform ? ", and its partner is found for you." : ", then the same one on the other."}`;
  if (tool === "guide" && !findNextToReview(marksById)) return "Every point has been answered.";
  return act ? "Click a point to answer for it, or drag it. Scroll to zoom." : "Click a point to see its pair.";
}

export function AnswerBar({ workspace }: { workspace: WorkspaceState }) {
  const mark = workspace.selectedMovingMark ?? workspace.selectedMark;
  return (
    <div className="toolbar pair-bar pair-answers">
      {workspace.draft && workspace.dispatchAction ? (
        <DraftControls workspace={workspace} draft={workspace.draft} />
      ) : (
        <>
          {mark ? (
            <SelectionSummary workspace={workspace} mark={mark} />
          ) : (
            <p className="spacer clip muted" role="status">
              {getHint(workspace)}
            </p>
          )}
          {workspace.dispatchAction && <AnswerControls workspace={workspace} />}
        </>
      )}
    </div>
  );
}
