/** Draws the moving image warped into the coordinates of the fixed one. */

import { getBoxCentre, getBoxCorners } from "../../../canvas/boxes";
import { type Box, computeDistance, type Point } from "../../../canvas/view";
import { createMapping, linearizeMapping, type Mapping } from "../model/transform";
import type { Pyramid } from "./Pyramid";

const [TOLERANCE_PX, MIN_PATCH_SIZE_PX] = [0.4, 16]; // canvas pixels
const [GRID_CELL_COUNT, GRID_LINE_SEGMENT_COUNT] = [14, 60];

/** Split `box` into pixel-aligned patches, each with an affine matrix that approximates the inverse of `toImage`. */
export function splitIntoPatches(toImage: Mapping, box: Box): [Box, DOMMatrix][] {
  const [[x0, y0, x1, y1], size] = [box, Math.max(box[2] - box[0], box[3] - box[1])];
  const matrix = linearizeMapping(toImage, getBoxCentre(box), size / 2).inverse();
  const toCanvas = createMapping(matrix);
  const isWithinTolerance = getBoxCorners(box).every(
    (corner) => computeDistance(toCanvas(toImage(corner)), corner) < TOLERANCE_PX,
  );
  if (isWithinTolerance || !(size > MIN_PATCH_SIZE_PX)) return [[box, matrix]];
  const [x, y] = [Math.round((x0 + x1) / 2), Math.round((y0 + y1) / 2)];
  const isWide = x1 - x0 === size;
  return [
    ...splitIntoPatches(toImage, isWide ? [x0, y0, x, y1] : [x0, y0, x1, y]),
    ...splitIntoPatches(toImage, isWide ? [x, y0, x1, y1] : [x0, y, x1, y1]),
  ];
}

export function drawWarped(context: CanvasRenderingContext2D, pyramid: Pyramid, toImage: Mapping, canvasBox: Box) {
  for (const [box, matrix] of splitIntoPatches(toImage, canvasBox)) {
    context.save();
    context.beginPath();
    context.rect(box[0], box[1], box[2] - box[0], box[3] - box[1]);
    context.clip();
    pyramid.draw(context, matrix, box);
    context.restore();
  }
}

/** Build a square grid over a box, and return each line as a polyline transformed by `mapping`. */
export function buildDeformationGrid(mapping: Mapping, [x0, y0, x1, y1]: Box): Point[][] {
  const spacing = Math.max(x1 - x0, y1 - y0) / GRID_CELL_COUNT;
  const computeTicks = (low: number, high: number, stepCount = Math.max(Math.round((high - low) / spacing), 1)) =>
    Array.from({ length: stepCount + 1 }, (_, index) => low + ((high - low) * index) / stepCount);
  return [
    ...computeTicks(x0, x1).map((x) => computeTicks(y0, y1, GRID_LINE_SEGMENT_COUNT).map((y) => mapping([x, y]))),
    ...computeTicks(y0, y1).map((y) => computeTicks(x0, x1, GRID_LINE_SEGMENT_COUNT).map((x) => mapping([x, y]))),
  ];
}
