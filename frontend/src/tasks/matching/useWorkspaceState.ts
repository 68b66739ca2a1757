/** State shared by the panes, the table and the toolbars: the displayed points and the operations on them. */

import { useEffect, useMemo, useState } from "react";
import { api, unwrapResponse } from "../../api/client";
import type { Point } from "../../canvas/view";
import type { WorkspaceProps } from "../../cases/taskDefinition";
import { showErrorNotice } from "../../ui/Notices";
import { buildPlacementAction, type Draft, type Endpoint, roundPoint } from "./model/draft";
import {
  buildMarks,
  buildRows,
  findNearestMarks,
  findNextToReview,
  getOppositeSide,
  getPartner,
  getSide,
  type Mark,
  mapSides,
  NO_PARTNER,
  type Pair,
  type PairAction,
  type Side,
  type SortOrder,
} from "./model/pair";
import { createTransform } from "./model/transform";
import { usePreferences } from "./preferences";

export type PairWorkspaceProps = WorkspaceProps<Pair, PairAction>;
export type WorkspaceState = ReturnType<typeof useWorkspaceState>;
type Tool = "select" | "add" | "guide";

const MAX_CANDIDATE_COUNT = 4;
/** How long the guide waits for the solver to suggest the next point before it selects one locally. */
const NEXT_POINT_TIMEOUT_MS = 700;

export function useWorkspaceState(props: PairWorkspaceProps) {
  const {
    item,
    hypothesis,
    event,
    pendingActions: pending,
    dispatchAction: act,
    selectedId: selected,
    selectEntity: select,
  } = props;
  const preferences = usePreferences();
  const [requestedTool, setTool] = useState<Tool>();
  const [sortOrder, setSortOrder] = useState<SortOrder>("doubt");
  const [draft, setDraft] = useState<Draft>();
  const [selectedFixedId, setSelectedFixedId] = useState<string>();
  const [dragPosition, setDragPosition] = useState<{ id: string; position: Point }>();
  const [isAwaitingNextPoint, setAwaitingNextPoint] = useState(false);

  const marksById = useMemo(() => buildMarks(hypothesis, pending), [hypothesis, pending]);
  const rows = useMemo(() => buildRows(marksById, sortOrder), [marksById, sortOrder]);
  const marksBySide = useMemo(
    () => mapSides((side) => [...marksById.values()].filter(({ id }) => getSide(id) === side)),
    [marksById],
  );
  const transform = useMemo(
    () => (hypothesis.transform ? createTransform(hypothesis.transform) : undefined),
    [hypothesis.transform],
  );
  /** The changes that the solver made in response to the last action. The loss of a deleted partner is not one. */
  const solverChanges = useMemo(() => {
    if (!event?.actor || !transform) return [];
    return event.changes.filter(({ by_solver, before, after }) => {
      const hasLostDeletedPartner = before && after === NO_PARTNER && !(before in hypothesis.fixed_points);
      return by_solver && after && !hasLostDeletedPartner;
    });
  }, [event, transform, hypothesis.fixed_points]);
  const solverChangedIds = useMemo(
    () => new Set(solverChanges.flatMap(({ thing: movingId, after }) => [movingId, after])),
    [solverChanges],
  );
  const tool = !act ? "select" : transform || requestedTool === "select" ? (requestedTool ?? "select") : "add";
  const hasImages = Boolean(hypothesis.moving.image && hypothesis.fixed.image);

  // Presence and comments identify a pair by its moving point, so the selection of a fixed point is local state.
  const selectedMovingMark = marksById.get(selected ?? "");
  const selectedFixedMark = marksById.get(selectedFixedId ?? "");
  const selectedMark =
    selectedFixedMark && selectedFixedMark.partner === selectedMovingMark?.id ? selectedFixedMark : selectedMovingMark;

  function selectMark(mark?: Mark) {
    const isFixed = mark && getSide(mark.id) === "fixed";
    setSelectedFixedId(isFixed ? mark.id : undefined);
    select((isFixed ? mark.partner : mark?.id) ?? null);
    setDraft(undefined);
    setAwaitingNextPoint(false);
  }

  function switchTool(nextTool: Tool) {
    setTool(nextTool);
    selectMark(
      nextTool === "guide"
        ? findNextToReview(marksById, hypothesis.next)
        : nextTool === "add"
          ? undefined
          : selectedMark,
    );
  }

  function sendAnswer(action: PairAction) {
    act?.(action);
    setDraft(undefined);
    setAwaitingNextPoint(tool === "guide");
  }

  useEffect(() => {
    if (!isAwaitingNextPoint) return;
    const timer = setTimeout(
      () => selectMark(findNextToReview(marksById, hypothesis.next)),
      pending.length ? NEXT_POINT_TIMEOUT_MS : 0,
    );
    return () => clearTimeout(timer);
  });

  function moveMark(mark: Mark, destination: Point) {
    const endpoints: [string, string] | undefined = mark.partner ? [mark.id, mark.partner] : undefined;
    if (getSide(mark.id) === "fixed") endpoints?.reverse();
    act?.({ type: "move", point: mark.id, to: roundPoint(destination), pair: endpoints });
    setDragPosition(undefined);
  }

  async function fetchBestMatch(side: Side, [x, y]: Point): Promise<Point> {
    const params = { path: { item_id: item }, query: { side, x, y } };
    const match = await unwrapResponse(api.GET("/api/items/{item_id}/landmarks/snap/", { params }));
    return [match.x, match.y];
  }

  /** Move the partner of `mark` to the position that best matches `mark`. */
  function snapPartner(mark: Mark) {
    const partner = getPartner(marksById, mark);
    if (!partner) return;
    fetchBestMatch(getSide(mark.id), mark.position).then(
      (position) => moveMark(partner, position),
      (error) => showErrorNotice(error.message),
    );
  }

  /** Start a draft at `endpoint`. Its partner is predicted at once, then snapped unless the user has moved it. */
  function beginDraft(side: Side, endpoint: Endpoint) {
    const otherSide = getOppositeSide(side);
    const shouldPredict = !endpoint.id || (hasImages && !marksById.get(endpoint.id)?.partner);
    const prediction = shouldPredict && transform ? { position: transform[side](endpoint.position) } : undefined;
    setDraft({ startSide: side, activeSide: prediction ? otherSide : side, [side]: endpoint, [otherSide]: prediction });
    if (!prediction || !hasImages) return;
    fetchBestMatch(side, endpoint.position).then(
      (position) =>
        setDraft((currentDraft) =>
          currentDraft?.[otherSide] === prediction ? { ...currentDraft, [otherSide]: { position } } : currentDraft,
        ),
      () => {}, // on failure, keep the prediction
    );
  }

  function completeDraft(endpoints: Partial<Record<Side, Endpoint>>) {
    const [action, id] = buildPlacementAction(endpoints);
    if (tool === "add") setTool("add"); // otherwise the tool would end when this pair produces a transform
    setSelectedFixedId(id);
    select(getSide(id) === "moving" ? id : null);
    sendAnswer(action);
  }

  function placeEndpoint(side: Side, endpoint: Endpoint) {
    if (draft && side !== draft.startSide) completeDraft({ ...draft, [side]: endpoint });
    else beginDraft(side, endpoint);
  }

  /** The point whose partner is being chosen. Its candidates are sorted by distance from its predicted position. */
  const queryMark = draft
    ? marksById.get(draft[draft.startSide]?.id ?? "")
    : tool === "guide"
      ? selectedMovingMark
      : undefined;
  const candidates = useMemo(() => {
    if (!queryMark || !transform) return [];
    const side = getSide(queryMark.id);
    const nearestMarks = findNearestMarks(marksById, getOppositeSide(side), transform[side](queryMark.position));
    return nearestMarks
      .filter(({ id }) => id !== queryMark.partner && !queryMark.rejectedIds?.includes(id))
      .slice(0, MAX_CANDIDATE_COUNT);
  }, [queryMark, marksById, transform]);

  return {
    ...props,
    ...preferences,
    // Placing a pair needs both panes, and an overlay needs a transform.
    showOverlay: preferences.showOverlay && Boolean(transform) && !draft && tool !== "add",
    marksById,
    marksBySide,
    rows,
    sortOrder,
    setSortOrder,
    transform,
    solverChanges,
    solverChangedIds,
    hasImages,
    tool,
    switchTool,
    selectedMovingMark,
    selectedMark,
    selectMark,
    sendAnswer,
    draft,
    setDraft,
    beginDraft,
    placeEndpoint,
    completeDraft,
    queryMark,
    candidates,
    dragPosition,
    setDragPosition,
    moveMark,
    snapPartner,
    getPosition: ({ id, position }: Mark) => (id === dragPosition?.id ? dragPosition.position : position),
  };
}
