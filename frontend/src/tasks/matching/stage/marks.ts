/** Drawing of points and lines. Each status has its own shape as well as its own colour. */

import { containsPoint } from "../../../canvas/boxes";
import { type Box, computeDistance, type Point } from "../../../canvas/view";
import { getUserColour } from "../../../ui/Avatar";
import { getPartner, getSide, type Mark, type MarkStatus, type Side } from "../model/pair";
import { type Mapping, mapDirection } from "../model/transform";
import type { WorkspaceState } from "../useWorkspaceState";

type Context = CanvasRenderingContext2D;

/** In drawing order. The panes are dark in both themes. */
export const STATUS_COLOURS: Record<MarkStatus, string> = {
  alone: "#c3c9d4",
  proposed: "#5cc8ff",
  confirmed: "#5fe39a",
  doubtful: "#ffc53d",
  suspect: "#ff7a70",
};
export const [WHITE, OUTLINE_COLOUR, SOLVER_COLOUR, MAPPED_POINT_COLOUR] = ["#ffffff", "#0b0d10", "#d3a6ff", "#ff7ae0"];

export const LABEL_FONT = "600 11px 'Inter Variable', sans-serif";
const [MARK_RADIUS_PX, DIRECTION_LENGTH_PX] = [5.5, 20];
/** With more visible marks than these limits, labels are omitted, then shapes, then dark outlines. */
const [MAX_LABELLED_MARKS, MAX_SHAPED_MARKS, MAX_OUTLINED_MARKS] = [40, 500, 2000];

export function addCircle(path: Path2D, [x, y]: Point, radius: number) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

export function addPolyline(path: Path2D, points: readonly Point[]) {
  points.forEach(([x, y], index) => void (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  return path;
}

/** Build four ticks around (x, y) that leave the centre visible. */
export function buildCrosshair([x, y]: Point, innerRadius: number, outerRadius: number) {
  const path = new Path2D();
  for (const [dx, dy] of [
    [1, 0],
    [0, 1],
    [-1, 0],
    [0, -1],
  ] as const) {
    addPolyline(
      path,
      [innerRadius, outerRadius].map((radius) => [x + dx * radius, y + dy * radius]),
    );
  }
  return path;
}

function addPolygon(path: Path2D, [x, y]: Point, vertexCount: number, radius: number) {
  const angles = Array.from({ length: vertexCount }, (_, index) => (2 * Math.PI * index) / vertexCount);
  addPolyline(
    path,
    angles.map((angle) => [x + radius * Math.sin(angle), y - radius * Math.cos(angle)]),
  ).closePath();
}

/** Add a line in the direction of `mark`, if it has one. `toScreen` may rotate, mirror or warp it. */
function addDirection(path: Path2D, { angle }: Mark, position: Point, toScreen: Mapping, innerRadius: number) {
  if (typeof angle !== "number") return;
  const [[x, y], [dx, dy]] = [toScreen(position), mapDirection(toScreen, position, angle)];
  addPolyline(
    path,
    [innerRadius, DIRECTION_LENGTH_PX].map((radius) => [x + dx * radius, y + dy * radius]),
  );
}

export const STATUS_SHAPES: Record<MarkStatus, (path: Path2D, position: Point) => void> = {
  proposed: (path, position) => addCircle(path, position, MARK_RADIUS_PX),
  confirmed: (path, [x, y]) => path.rect(x - 5, y - 5, 10, 10),
  doubtful: (path, position) => addPolygon(path, position, 4, 7.5),
  suspect: (path, position) => addPolygon(path, position, 3, 8.5),
  alone(path, [x, y]) {
    for (const offsetY of [-3.5, 3.5])
      addPolyline(path, [
        [x - 3.5, y - offsetY],
        [x + 3.5, y + offsetY],
      ]);
  },
};

/** Stroke `path` over a dark outline, so that it is visible on any image. */
export function strokeWithOutline(
  context: Context,
  path: Path2D,
  colour: string,
  width = 1.5,
  dashPattern: number[] = [],
) {
  context.setLineDash(dashPattern);
  for (const [strokeStyle, lineWidth] of [
    [`${OUTLINE_COLOUR}cc`, width + 2],
    [colour, width],
  ]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  }
}

export function drawLabel(context: Context, text: string, [x, y]: Point, colour: string) {
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: OUTLINE_COLOUR, lineWidth: 3, lineJoin: "round", fillStyle: colour });
  context.strokeText(text.slice(0, 24), x + 10, y - 8);
  context.fillText(text.slice(0, 24), x + 10, y - 8);
}

export function drawBadge(context: Context, text: string, [x, y]: Point, background: string, colour: string) {
  context.fillStyle = background;
  context.beginPath();
  context.roundRect(x + 8, y + 6, context.measureText(text).width + 10, 17, 4);
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: OUTLINE_COLOUR, lineWidth: 2 }).stroke();
  context.fill();
  context.fillStyle = colour;
  context.fillText(text, x + 13, y + 18.5);
}

/** The type is abbreviated, so that neighbouring labels do not overlap. */
const formatLabel = ({ label, type }: Mark) => (type ? `${label} ${type.slice(0, 3)}` : label);

function drawDots(context: Context, positions: Point[], colour: string) {
  const fillSquares = (fillStyle: string, size: number) => {
    context.fillStyle = fillStyle;
    for (const position of positions) context.fillRect(position[0] - size / 2, position[1] - size / 2, size, size);
  };
  if (positions.length <= MAX_OUTLINED_MARKS) fillSquares(OUTLINE_COLOUR, 4);
  fillSquares(colour, positions.length <= MAX_OUTLINED_MARKS ? 2.5 : 1.5);
}

/** Draw the marks of `side`. Return whether more than `MAX_SHAPED_MARKS` are visible. */
export function drawMarks(context: Context, workspace: WorkspaceState, side: Side, toScreen: Mapping, viewport: Box) {
  const positionsByStatus: Record<MarkStatus, Point[]> = {
    alone: [],
    proposed: [],
    confirmed: [],
    doubtful: [],
    suspect: [],
  };
  const visibleMarks: Mark[] = [];
  const locateMark = (mark: Mark) => toScreen(workspace.getPosition(mark));
  for (const mark of workspace.marksBySide[side]) {
    const position = locateMark(mark);
    if (!containsPoint(viewport, position, -20)) continue;
    positionsByStatus[mark.status].push(position);
    visibleMarks.push(mark);
  }
  const isDense = visibleMarks.length > MAX_SHAPED_MARKS;
  for (const [status, colour] of Object.entries(STATUS_COLOURS) as [MarkStatus, string][]) {
    const path = new Path2D();
    if (isDense) drawDots(context, positionsByStatus[status], colour);
    else for (const position of positionsByStatus[status]) STATUS_SHAPES[status](path, position);
    for (const mark of isDense ? [] : visibleMarks)
      if (mark.status === status) addDirection(path, mark, workspace.getPosition(mark), toScreen, MARK_RADIUS_PX);
    strokeWithOutline(context, path, colour);
  }

  const solverRings = new Path2D();
  if (!isDense)
    for (const mark of visibleMarks)
      if (workspace.solverChangedIds.has(mark.id)) addCircle(solverRings, locateMark(mark), 10);
  strokeWithOutline(context, solverRings, SOLVER_COLOUR, 1.5, [3, 3]);

  /** Return the endpoint of the pair of `mark` that is on `side`. */
  const findEndpoint = (mark?: Mark) =>
    [mark, getPartner(workspace.marksById, mark)].find((endpoint) => endpoint && getSide(endpoint.id) === side);
  const selectedEndpoint = findEndpoint(workspace.selectedMark);
  context.font = LABEL_FONT;
  if (visibleMarks.length <= MAX_LABELLED_MARKS)
    for (const mark of visibleMarks)
      drawLabel(context, formatLabel(mark), locateMark(mark), STATUS_COLOURS[mark.status]);
  if (selectedEndpoint) {
    strokeWithOutline(
      context,
      addCircle(new Path2D(), locateMark(selectedEndpoint), 12),
      WHITE,
      selectedEndpoint === workspace.selectedMark ? 2.5 : 1.25,
    );
    drawLabel(context, formatLabel(selectedEndpoint), locateMark(selectedEndpoint), WHITE);
  }
  for (const { id, name, holding: selectedId } of workspace.peers) {
    const peerEndpoint = findEndpoint(workspace.marksById.get(selectedId ?? ""));
    if (!peerEndpoint) continue;
    strokeWithOutline(context, addCircle(new Path2D(), locateMark(peerEndpoint), 15), getUserColour(id), 3);
    drawBadge(context, name, locateMark(peerEndpoint), getUserColour(id), WHITE);
  }
  for (const [rank, mark] of workspace.candidates.entries()) {
    if (getSide(mark.id) === side) drawBadge(context, `${rank + 1}`, locateMark(mark), WHITE, OUTLINE_COLOUR);
  }
  const endpoint = workspace.draft?.[side];
  if (endpoint)
    strokeWithOutline(
      context,
      buildCrosshair(toScreen(endpoint.position), 4, 15),
      WHITE,
      workspace.draft?.activeSide === side ? 2.5 : 1.25,
    );
  return isDense;
}

/** Draw the transformed moving points on the overlay, each with a line to its partner. */
export function drawMappedPoints(
  context: Context,
  workspace: WorkspaceState,
  mappedPoints: [Mark, Point][],
  toScreen: Mapping,
  viewport: Box,
) {
  const [residualLines, directionLines, positions] = [new Path2D(), new Path2D(), [] as Point[]];
  const movingToScreen: Mapping = (point) => toScreen(workspace.transform?.moving(point) ?? point);
  for (const [mark, mappedPoint] of mappedPoints) {
    const [position, partner] = [toScreen(mappedPoint), getPartner(workspace.marksById, mark)];
    const partnerPosition = partner && toScreen(workspace.getPosition(partner));
    if (containsPoint(viewport, position) && positions.push(position) <= MAX_SHAPED_MARKS)
      addDirection(directionLines, mark, mark.position, movingToScreen, 0);
    if (
      partnerPosition &&
      computeDistance(position, partnerPosition) > 3 &&
      (containsPoint(viewport, position) || containsPoint(viewport, partnerPosition))
    )
      addPolyline(residualLines, [position, partnerPosition]);
    if (mark === workspace.selectedMovingMark && !partner)
      strokeWithOutline(context, addCircle(new Path2D(), position, 12), WHITE);
  }
  strokeWithOutline(context, residualLines, MAPPED_POINT_COLOUR, 1);
  if (positions.length <= MAX_SHAPED_MARKS) strokeWithOutline(context, directionLines, MAPPED_POINT_COLOUR, 1);
  drawDots(context, positions, MAPPED_POINT_COLOUR);
}
