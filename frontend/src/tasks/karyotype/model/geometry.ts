import { clamp, computeDistance, type Point } from "../../../canvas/view";

export type Path = readonly Point[];

export const computeSum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export const computeMedian = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

const interpolate = ([x0, y0]: Point, [x1, y1]: Point, fraction: number): Point => [
  x0 + (x1 - x0) * fraction,
  y0 + (y1 - y0) * fraction,
];

/** Round to a tenth of a pixel, the precision that is sent to the server. */
export const roundPoint = ([x, y]: Point): [number, number] => [Math.round(x * 10) / 10, Math.round(y * 10) / 10];

const getSegments = (path: Path) => path.slice(1).map((to, index) => [path[index] as Point, to] as const);

export const computePathLength = (path: Path) =>
  computeSum(getSegments(path).map(([from, to]) => computeDistance(from, to)));

/** Return the point at `arcLength` along `path`, extrapolating linearly beyond its ends. */
export function getPointAlongPath(path: Path, arcLength: number): Point {
  const segments = getSegments(path);
  let remainingLength = arcLength;
  for (const [index, [from, to]] of segments.entries()) {
    const length = computeDistance(from, to);
    if (remainingLength <= length || index === segments.length - 1)
      return interpolate(from, to, remainingLength / (length || 1));
    remainingLength -= length;
  }
  return path[0] as Point;
}

/** Return the arc length of the point of `path` nearest to `point`, and its distance from `point`. */
export function projectOntoPath(path: Path, point: Point) {
  let [nearest, segmentOffset] = [{ arcLength: 0, distance: Number.POSITIVE_INFINITY }, 0];
  for (const [from, to] of getSegments(path)) {
    const length = computeDistance(from, to);
    const dotProduct = (point[0] - from[0]) * (to[0] - from[0]) + (point[1] - from[1]) * (to[1] - from[1]);
    const fraction = clamp(dotProduct / (length ** 2 || 1), 0, 1);
    const segmentDistance = computeDistance(point, interpolate(from, to, fraction));
    if (segmentDistance < nearest.distance)
      nearest = { arcLength: segmentOffset + fraction * length, distance: segmentDistance };
    segmentOffset += length;
  }
  return nearest;
}

export const closePath = (outline: Path): Path => [...outline, ...outline.slice(0, 1)];

export function containsPoint(outline: Path, [x, y]: Point) {
  const crossedSegments = getSegments(closePath(outline)).filter(
    ([[x0, y0], [x1, y1]]) => y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0),
  );
  return crossedSegments.length % 2 === 1;
}
