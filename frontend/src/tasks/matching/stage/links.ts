/** Draws across both panes: the lines between partners, and the hover preview. */

import type { Point } from "../../../canvas/view";
import { getOppositeSide, getPartner, getSide, type Mark, type Side } from "../model/pair";
import type { WorkspaceState } from "../useWorkspaceState";
import {
  addCircle,
  addPolyline,
  buildCrosshair,
  SOLVER_COLOUR,
  STATUS_COLOURS,
  strokeWithOutline,
  WHITE,
} from "./marks";

/** More lines would hide the images. Lines are drawn in the order of the table's rows. */
const MAX_LINE_COUNT = 120;

export interface Cursor {
  side: Side;
  position: Point;
  hoveredMark?: Mark;
}

/** Draw the links. `locatePoint` returns canvas coordinates, or undefined for a point outside its pane. */
export function drawLinks(
  context: CanvasRenderingContext2D,
  workspace: WorkspaceState,
  locatePoint: (side: Side, position: Point) => Point | undefined,
  cursor?: Cursor,
) {
  const { marksById, draft, transform } = workspace;
  const locateMark = (mark?: Mark) => mark && locatePoint(getSide(mark.id), workspace.getPosition(mark));

  /** Build a line that stops short of both endpoints, so that they stay visible. */
  function buildLinkPath(from?: Point, to?: Point) {
    if (!from || !to) return;
    const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
    const [dx, dy] = [9 * Math.cos(angle), 9 * Math.sin(angle)];
    return addPolyline(new Path2D(), [
      [from[0] + dx, from[1] + dy],
      [to[0] - dx, to[1] - dy],
    ]);
  }
  function buildPairPath(mark?: Mark) {
    const from = locateMark(mark);
    return from && buildLinkPath(from, locateMark(getPartner(marksById, mark)));
  }
  const strokeLink = (path: Path2D | undefined, colour: string, dashPattern?: number[]) =>
    path && strokeWithOutline(context, path, colour, 1.5, dashPattern);

  let lineCount = 0;
  for (const mark of workspace.showLines ? workspace.rows : []) {
    const path = buildPairPath(mark);
    if (!path) continue;
    const opacity = mark.doubtful || mark.warning ? 0.9 : 0.4;
    context.globalAlpha = workspace.selectedMark || draft ? 0.6 * opacity : opacity;
    context.strokeStyle = STATUS_COLOURS[mark.status];
    context.stroke(path);
    if (++lineCount === MAX_LINE_COUNT) break;
  }
  context.globalAlpha = 1;

  const reassignments = workspace.solverChanges
    .filter(({ before }) => before)
    .slice(0, workspace.showLines ? MAX_LINE_COUNT / 10 : 0);
  for (const { thing: movingId } of reassignments) strokeLink(buildPairPath(marksById.get(movingId)), SOLVER_COLOUR);
  const previousPartnerId = workspace.solverChanges.find(
    ({ thing: movingId }) => movingId === workspace.selectedMovingMark?.id,
  )?.before;
  strokeLink(
    buildLinkPath(locateMark(workspace.selectedMovingMark), locateMark(marksById.get(previousPartnerId ?? ""))),
    SOLVER_COLOUR,
    [2, 5],
  );

  if (draft) {
    const [from, to] = [
      draft.moving && locatePoint("moving", draft.moving.position),
      draft.fixed && locatePoint("fixed", draft.fixed.position),
    ];
    strokeLink(buildLinkPath(from, to), WHITE, [6, 4]);
  } else strokeLink(buildPairPath(workspace.selectedMark), WHITE);

  const hoveredPosition = locateMark(cursor?.hoveredMark);
  if (cursor?.hoveredMark && hoveredPosition) {
    strokeLink(addCircle(new Path2D(), hoveredPosition, 10), WHITE);
    strokeLink(buildPairPath(cursor.hoveredMark), STATUS_COLOURS[cursor.hoveredMark.status]);
  } else if (cursor && transform && !draft) {
    const mappedCursor = locatePoint(getOppositeSide(cursor.side), transform[cursor.side](cursor.position));
    strokeLink(mappedCursor && buildCrosshair(mappedCursor, 3, 9), WHITE);
  }
}
