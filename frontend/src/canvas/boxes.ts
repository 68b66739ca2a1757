import { type Box, computeMidpoint, type Point } from "./view";

export const getBoxCentre = ([x0, y0, x1, y1]: Box) => computeMidpoint([x0, y0], [x1, y1]);

export const getBoxCorners = ([x0, y0, x1, y1]: Box): Point[] => [
  [x0, y0],
  [x1, y0],
  [x1, y1],
  [x0, y1],
];

export const getBoxDiagonal = ([x0, y0, x1, y1]: Box) => Math.hypot(x1 - x0, y1 - y0);

export const containsPoint = (box: Box, point: Point, inset = 0) =>
  point[0] >= box[0] + inset && point[0] <= box[2] - inset && point[1] >= box[1] + inset && point[1] <= box[3] - inset;

export function computeBoundingBox(points: readonly Point[], margin = 0): Box {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  return [Math.min(...xs) - margin, Math.min(...ys) - margin, Math.max(...xs) + margin, Math.max(...ys) + margin];
}

/** Return the bounding box of the corners of `box` after `transformPoint`. */
export const transformBox = (transformPoint: (point: Point) => Point, box: Box) =>
  computeBoundingBox(getBoxCorners(box).map(transformPoint));
