/** Click and drag handling in a pane. */

import type { Gesture } from "../../../canvas/Surface";
import { computeDistance, type Point } from "../../../canvas/view";
import { findNearestMarks, getSide, type Side } from "../model/pair";
import { applyMatrix } from "../model/transform";
import { setBlendAmount } from "../preferences";
import type { WorkspaceState } from "../useWorkspaceState";
import type { Stage } from "./Stage";

export const isPlacing = ({ draft, tool }: WorkspaceState) => Boolean(draft) || tool === "add";

/** The radius, in screen pixels, in which a drag moves an unselected point. Outside it, the drag pans. */
const UNSELECTED_DRAG_RADIUS_PX = 5;

/** Return the hit radius in screen pixels. It is smaller while placing, when a click beside a point adds a new one. */
const getHitRadius = (workspace: WorkspaceState, event?: PointerEvent) =>
  (isPlacing(workspace) && workspace.hasImages ? 8 : 16) * (event?.pointerType === "touch" ? 1.5 : 1);

export const findMarkAt = ({ workspace, panes }: Stage, side: Side, position: Point, event?: PointerEvent) =>
  findNearestMarks(workspace.marksById, side, position, getHitRadius(workspace, event) / panes[side].scale)[0];

export function handleTap(stage: Stage, side: Side, position: Point, event?: PointerEvent) {
  const [{ workspace }, mark] = [stage, findMarkAt(stage, side, position, event)];
  const { selectedMark } = workspace;
  stage.interactedSide = side;
  if (event?.shiftKey && workspace.dispatchAction && selectedMark && getSide(selectedMark.id) !== side) {
    workspace.completeDraft({ [getSide(selectedMark.id)]: selectedMark, [side]: mark ?? { position } });
  } else if (isPlacing(workspace)) workspace.placeEndpoint(side, mark ?? { position });
  else if (mark || workspace.tool !== "guide") workspace.selectMark(mark);
}

export function handlePress(stage: Stage, side: Side, pressPosition: Point, event: PointerEvent): Gesture | undefined {
  const [{ workspace }, pane] = [stage, stage.panes[side]];

  /** Create a drag that keeps the offset between the pointer and `startPosition`, so that the target does not jump. */
  function createDragGesture(
    startPosition: Point,
    onMove: (position: Point) => void,
    onDrop: (position: Point) => void,
  ): Gesture {
    const applyDragOffset = (position: Point): Point => [
      startPosition[0] + position[0] - pressPosition[0],
      startPosition[1] + position[1] - pressPosition[1],
    ];
    stage.cursor = undefined;
    return {
      move: (position) => onMove(applyDragOffset(position)),
      end: (position, hasDragged) =>
        hasDragged ? onDrop(applyDragOffset(position)) : handleTap(stage, side, position, event),
      cancel: () => workspace.setDragPosition(undefined),
    };
  }

  const getWidthFraction = (position: Point) => applyMatrix(pane.matrix, position)[0] / pane.viewport[2];
  if (
    workspace.showOverlay &&
    workspace.blendMode === "swipe" &&
    Math.abs(getWidthFraction(pressPosition) - workspace.blendAmount) * pane.viewport[2] < 14
  ) {
    const moveSwipeEdge = (position: Point) => setBlendAmount(getWidthFraction(position));
    return createDragGesture(pressPosition, moveSwipeEdge, moveSwipeEdge);
  }
  if (!workspace.dispatchAction) return;

  const endpoint = workspace.draft?.[side];
  if (
    endpoint &&
    !endpoint.id &&
    computeDistance(endpoint.position, pressPosition) * pane.scale < 2 * getHitRadius(workspace, event)
  ) {
    const moveDraftEndpoint = (position: Point) =>
      workspace.setDraft((draft) => draft && { ...draft, activeSide: side, [side]: { position } });
    return createDragGesture(endpoint.position, moveDraftEndpoint, moveDraftEndpoint);
  }

  // Among dense points every press hits one, and a drag must still pan, so only the selected pair can be dragged.
  const mark = findMarkAt(stage, side, pressPosition, event);
  const isSelected = mark && [mark.id, mark.partner].includes(workspace.selectedMark?.id ?? "");
  if (!mark || workspace.draft) return;
  const isOnMark = computeDistance(mark.position, pressPosition) * pane.scale <= UNSELECTED_DRAG_RADIUS_PX;
  if (!isSelected && (stage.isDense[side] || !isOnMark)) return;
  function previewMove(position: Point) {
    stage.interactedSide = side;
    workspace.selectMark(mark);
    workspace.setDragPosition(mark && { id: mark.id, position });
  }
  return createDragGesture(mark.position, previewMove, (position) =>
    stage.workspace.moveMark(stage.workspace.marksById.get(mark.id) ?? mark, position),
  );
}
