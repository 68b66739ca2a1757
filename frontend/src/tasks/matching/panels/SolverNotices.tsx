import { LoaderCircle, WandSparkles } from "lucide-react";
import { Button } from "react-aria-components";
import { formatCount, formatPercent } from "../../../ui/format";
import { NO_PARTNER } from "../model/pair";
import type { WorkspaceState } from "../useWorkspaceState";

const MAX_LISTED_POINTS = 4;

/** A button for each of the first few `ids`, which selects that point. */
function PointButtons({
  workspace,
  ids,
  formatSuffix,
}: {
  workspace: WorkspaceState;
  ids: string[];
  formatSuffix?(id: string): string;
}) {
  return (
    <>
      {ids.slice(0, MAX_LISTED_POINTS).map((id) => (
        <Button
          key={id}
          className="badge"
          preventFocusOnPress
          onPress={() => workspace.selectMark(workspace.marksById.get(id))}
        >
          {workspace.marksById.get(id)?.label}
          {formatSuffix?.(id)}
        </Button>
      ))}
      {ids.length > MAX_LISTED_POINTS && <span>and {(ids.length - MAX_LISTED_POINTS).toLocaleString()} more</span>}
    </>
  );
}

function SolverChangesNotice({ workspace }: { workspace: WorkspaceState }) {
  const { solverChanges, marksById } = workspace;
  const changesById = new Map(solverChanges.filter(({ before }) => before).map((change) => [change.thing, change]));
  const getLabel = (id?: string | null) => marksById.get(id ?? "")?.label ?? (id === NO_PARTNER ? "none" : "deleted");
  const formatSuffix = (id: string) =>
    `: ${getLabel(changesById.get(id)?.before)} → ${getLabel(changesById.get(id)?.after)}`;
  return (
    <p className="notice row">
      <WandSparkles />
      {changesById.size < solverChanges.length &&
        `The solver answered for ${formatCount(solverChanges.length - changesById.size, "new point")}. `}
      {changesById.size > 0 && "Re-solved"}
      <PointButtons workspace={workspace} ids={[...changesById.keys()]} formatSuffix={formatSuffix} />
    </p>
  );
}

/** The solver's notices. They are positioned over the panes, so that the panes never shift under the pointer. */
export function SolverNotices({ workspace }: { workspace: WorkspaceState }) {
  const { hypothesis, transform, dispatchAction: act, solverChanges, tool, pendingActions: pending } = workspace;
  const {
    fallback,
    at_fault,
    similarity,
    things: movingPoints,
    summary,
    alignment_probability: alignmentProbability,
  } = hypothesis;
  const overruledIds = similarity < 1 ? Object.keys(movingPoints).filter((id) => movingPoints[id]?.overruled) : [];
  const hasConfirmedPair = !transform && Object.values(movingPoints).some(({ locked }) => locked);
  // The search of two images tries both handednesses. The point solver does not.
  const mirrorHint =
    (hypothesis.moving.image && hypothesis.fixed.image) || hypothesis.settings.mirrored
      ? ""
      : " If one side is a mirror image, say so in the solver settings.";
  return (
    <div className="pair-remarks" role="status">
      {!transform && pending.length > 0 && (
        <p className="notice row">
          <LoaderCircle /> Looking for an alignment
        </p>
      )}
      {!transform && !pending.length && (
        <p className="notice warn">
          <strong>Not aligned.</strong>{" "}
          {act
            ? `Place ${hasConfirmedPair ? "another" : "a"} pair to steer the search.${mirrorHint}`
            : "Only pairs that a person placed are shown."}
        </p>
      )}
      {typeof alignmentProbability === "number" && (
        <p className="notice warn">
          <strong>This alignment is {formatPercent(alignmentProbability)} sure.</strong> The images may show different
          specimens, or fit in another way. Check the overlay{act && ", then confirm a pair"}.
        </p>
      )}
      {act && hypothesis.can_realign && (
        <p className="notice warn row">
          Most confirmed pairs contradict the proposed ones. Correct them, or
          <Button className="badge" isDisabled={pending.length > 0} onPress={() => act({ type: "realign" })}>
            Replace the proposals
          </Button>
        </p>
      )}
      {fallback && (
        <p className="notice warn row">
          {fallback} <PointButtons workspace={workspace} ids={at_fault} />
        </p>
      )}
      {transform && overruledIds.length > 0 && (
        <p className="notice bad row">
          The solver agrees with {formatPercent(similarity)} of people's answers. It overruled
          <PointButtons workspace={workspace} ids={overruledIds} />
        </p>
      )}
      {solverChanges.length > 0 && <SolverChangesNotice workspace={workspace} />}
      {tool === "guide" && !summary.to_check && !summary.accepted && (
        <p className="notice good">Nothing doubtful is left. Accept all, or check some more.</p>
      )}
    </div>
  );
}
