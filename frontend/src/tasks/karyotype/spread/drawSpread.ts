/** Draws the spread. Its colours do not follow the theme, because they are drawn over the image. */

import { getBoxCentre, getBoxDiagonal } from "../../../canvas/boxes";
import { clamp, type Point, toScreen, type View } from "../../../canvas/view";
import { getUserColour } from "../../../ui/Avatar";
import { DISCARDED } from "../model/cell";
import { getPointAlongPath, type Path } from "../model/geometry";
import type { WorkspaceState } from "../useWorkspaceState";
import { toRegion } from "./strokes";

const PALETTES = {
  G: {
    background: "#ffffff",
    normal: "#2160c4",
    doubtful: "#b86a00",
    discarded: "#6b7280",
    alert: "#d0281c",
    mark: "#0a8f4d",
  },
  Q: {
    background: "#000000",
    normal: "#7db0ff",
    doubtful: "#f2b85b",
    discarded: "#a0a8b5",
    alert: "#ff8a80",
    mark: "#4ade80",
  },
};

export interface DrawingState {
  /** Where the next tool starts. The view's centre moves when the pane is resized. */
  initialCursor?: Point;
  stroke: Point[];
  /** The position of the pointer or of the keyboard crosshair. */
  cursor?: Point;
  radius: number;
}

export function drawSpread(
  context: CanvasRenderingContext2D,
  view: View,
  workspace: WorkspaceState,
  drawingState: DrawingState,
  showOutlines: boolean,
) {
  const { image, size, banding } = workspace.cellImage;
  const palette = PALETTES[banding];
  context.imageSmoothingQuality = "medium"; // "high" is much slower without a GPU
  context.drawImage(image, ...toScreen(view, [-0.5, -0.5]), size[0] * view.scale, size[1] * view.scale);
  Object.assign(context, { lineJoin: "round", lineCap: "round", textAlign: "center", textBaseline: "middle" });
  context.font = `600 11px ${getComputedStyle(context.canvas).fontFamily}`;

  function strokePath(strokeStyle: string, lineWidth: number, dashPattern: number[] = []) {
    Object.assign(context, { strokeStyle, lineWidth });
    context.setLineDash(dashPattern);
    context.stroke();
  }
  function tracePath(path: Path) {
    context.beginPath();
    for (const point of [...path, ...path.slice(0, +(path.length === 1))]) context.lineTo(...toScreen(view, point));
  }
  function traceCircle(centre: Point, radius: number) {
    context.beginPath();
    context.arc(...toScreen(view, centre), radius, 0, 2 * Math.PI);
  }
  function drawText(text: string, position: Point, fillStyle: string) {
    Object.assign(context, { fillStyle, strokeStyle: palette.background, lineWidth: 3 });
    context.setLineDash([]);
    context.strokeText(text, ...toScreen(view, position));
    context.fillText(text, ...toScreen(view, position));
  }

  // Outlines would bias a count.
  const isCounting = workspace.tool === "count";
  // The selected outline is drawn last, because a discarded object often shares its edge with another.
  const entries = Object.entries(workspace.chromosomes).sort(
    ([firstId], [secondId]) => +(firstId === workspace.selectedId) - +(secondId === workspace.selectedId),
  );
  for (const [id, { outline, answer: label, doubtful, axis }] of entries) {
    const isSelected = id === workspace.selectedId || id === workspace.pendingPair?.firstId;
    const isHighlighted = isSelected || id === workspace.hoveredId;
    const selectingPeer = workspace.peers.find((peer) => peer.holding === id);
    if (isCounting || (!showOutlines && !isHighlighted)) continue;
    const isDiscarded = label === DISCARDED;
    const colour = doubtful ? palette.doubtful : isDiscarded ? palette.discarded : palette.normal;
    tracePath(outline);
    context.closePath();
    if (selectingPeer) strokePath(getUserColour(selectingPeer.id), 3, [1, 5]);
    if (isSelected) strokePath(`${colour}40`, 9);
    strokePath(
      isHighlighted || doubtful ? colour : `${colour}99`,
      isHighlighted ? 2 : clamp(view.scale, 1, 1.5),
      isDiscarded && !isSelected ? [1, 3] : doubtful ? [4, 3] : [],
    );
    if (!isDiscarded) drawText(doubtful ? `${label}?` : label, getPointAlongPath(axis, -8 / view.scale), colour);
  }
  for (const box of showOutlines && !isCounting ? workspace.hypothesis.unexplained : []) {
    const radius = getBoxDiagonal(box) / 2 + 3 / view.scale;
    const [x, y] = getBoxCentre(box);
    traceCircle([x, y], radius * view.scale);
    strokePath(palette.alert, 1.25, [5, 4]);
    drawText("?", [x, y - radius], palette.alert);
  }

  if (workspace.hypothesis.region) {
    tracePath(workspace.hypothesis.region);
    context.closePath();
    strokePath(palette.discarded, 1, [6, 4]);
  }
  for (const mark of showOutlines || isCounting ? workspace.countMarks : []) {
    traceCircle(mark, 4);
    context.fillStyle = palette.mark;
    context.fill();
    strokePath(palette.background, 1.5);
  }

  const getLineWidth = (radius?: number) => (radius ? 2 * radius * view.scale : 2);
  for (const action of workspace.pendingActions.filter((action) => "stroke" in action)) {
    tracePath(action.stroke);
    if (action.type === "region") context.closePath();
    strokePath(`${palette.alert}80`, Math.max(getLineWidth("radius" in action ? action.radius : 0), 4));
  }
  if (!workspace.tool) return;
  const radius = workspace.tool === "paint" || workspace.tool === "erase" ? drawingState.radius : 0;
  const { stroke, cursor } = drawingState;
  const path = cursor && stroke.length ? [...stroke, cursor] : stroke;
  tracePath(workspace.tool === "region" ? toRegion(path) : path);
  if (workspace.tool === "region") context.closePath();
  strokePath(
    radius ? `${workspace.tool === "paint" ? palette.normal : palette.alert}60` : palette.alert,
    getLineWidth(radius),
  );
  if (!drawingState.cursor) return;
  traceCircle(drawingState.cursor, radius * view.scale || 5);
  strokePath(palette.background, 3);
  strokePath(palette.alert, 1.5);
}
