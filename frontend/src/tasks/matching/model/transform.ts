/**
 * Evaluates the solver's transform as `structip_web/matching/transforms/` does. Both are tested against
 * `tests/vectors/transforms.json`.
 */

import type { Schemas } from "../../../api/types";
import { computeDistance, type Point } from "../../../canvas/view";
import type { Side } from "./pair";

export type Mapping = (point: Point) => Point;
/** For each side, the mapping from that side's coordinates to the other side's. */
export type BidirectionalTransform = Record<Side, Mapping>;

// Part of the stored format: they define the meaning of a warp's `coefficients`, but are not stored with them.
const [WAVE_COUNT, DOMAIN_MARGIN] = [12, 1.5];
const WAVE_NUMBERS = Array.from({ length: WAVE_COUNT }, (_, index) => index + 1);
const BASIS_WAVES = WAVE_NUMBERS.flatMap((xWaveNumber) =>
  WAVE_NUMBERS.filter((yWaveNumber) => Math.hypot(xWaveNumber, yWaveNumber) <= WAVE_COUNT + 0.5).map((yWaveNumber) => ({
    xWaveNumber,
    yWaveNumber,
  })),
);

type FlatMatrix3x3 = [number, number, number, number, number, number, number, number, number];

function createProjection([a, b, c, d, e, f, g, h, i]: FlatMatrix3x3): Mapping {
  return ([x, y]) => {
    const homogeneousScale = g * x + h * y + i || 1e-12;
    return [(a * x + b * y + c) / homogeneousScale, (d * x + e * y + f) / homogeneousScale];
  };
}

/** Return the adjugate: the inverse up to a scale factor, which a projection ignores. */
const computeAdjugate = ([a, b, c, d, e, f, g, h, i]: FlatMatrix3x3) =>
  [
    [e * i - f * h, c * h - b * i, b * f - c * e],
    [f * g - d * i, a * i - c * g, c * d - a * f],
    [d * h - e * g, b * g - a * h, a * e - b * d],
  ].flat() as FlatMatrix3x3;

/** Set `sines[k]` to sin(k * phase) for k from 1 to `WAVE_COUNT`, using the Chebyshev recurrence. */
function fillSines(normalizedCoordinate: number, sines: Float64Array) {
  const phase = (Math.min(Math.max(normalizedCoordinate / DOMAIN_MARGIN + 1, 0), 2) * Math.PI) / 2;
  const doubleCosine = 2 * Math.cos(phase);
  sines[1] = Math.sin(phase);
  for (let k = 2; k <= WAVE_COUNT; k++) sines[k] = doubleCosine * (sines[k - 1] ?? 0) - (sines[k - 2] ?? 0);
}

/** The features of a displacement field, other than 1, x and y. It writes them to `features` from index 3. */
type FeatureWriter = (normalizedPoint: Point, features: Float64Array) => void;

function createWaveFeatures(): FeatureWriter {
  const [xSines, ySines] = [new Float64Array(WAVE_COUNT + 1), new Float64Array(WAVE_COUNT + 1)];
  return ([x, y], features) => {
    fillSines(x, xSines);
    fillSines(y, ySines);
    let index = 3;
    for (const { xWaveNumber, yWaveNumber } of BASIS_WAVES)
      features[index++] = (xSines[xWaveNumber] ?? 0) * (ySines[yWaveNumber] ?? 0);
  };
}

function createSplineFeatures(normalizedControlPoints: Point[]): FeatureWriter {
  return ([x, y], features) => {
    let index = 3;
    for (const controlPoint of normalizedControlPoints) {
      const squaredDistance = (x - controlPoint[0]) ** 2 + (y - controlPoint[1]) ** 2;
      features[index++] = squaredDistance && (squaredDistance * Math.log(squaredDistance)) / 2;
    }
  };
}

/** Create the forward and inverse mappings of a serialized transform. */
export function createTransform({
  matrix,
  base,
  centre,
  reach: halfExtent,
  control_points: controlPoints,
  coefficients,
}: Schemas["PairTransform"]): BidirectionalTransform {
  const entries = (matrix ?? base)?.flat() as FlatMatrix3x3;
  const [applyBase, invertBase] = [createProjection(entries), createProjection(computeAdjugate(entries))];
  if (!coefficients || !centre || !halfExtent) return { moving: applyBase, fixed: invertBase };

  const normalizePoint: Mapping = ([x, y]) => [(x - centre[0]) / halfExtent, (y - centre[1]) / halfExtent];
  const writeFeatures = controlPoints ? createSplineFeatures(controlPoints.map(normalizePoint)) : createWaveFeatures();
  const features = new Float64Array(coefficients.length).fill(1);
  const terms = coefficients.map(([dx, dy], index) => ({ dx, dy, index }));
  const applyWarp: Mapping = (point) => {
    const normalizedPoint = normalizePoint(point);
    features.set(normalizedPoint, 1);
    writeFeatures(normalizedPoint, features);
    let [x, y] = applyBase(point);
    for (const { dx, dy, index } of terms) {
      const featureValue = features[index] ?? 0;
      x += dx * featureValue;
      y += dy * featureValue;
    }
    return [x, y];
  };
  return { moving: applyWarp, fixed: (target) => invertMapping(applyWarp, target, invertBase(target), halfExtent) };
}

/**
 * Find the point that `mapping` maps to `target` by Newton's method with backtracking. Where a warp folds, return the
 * best point found.
 */
function invertMapping(mapping: Mapping, target: Point, initialPoint: Point, halfExtent: number) {
  const differenceStep = halfExtent * 1e-5;
  let [bestPoint, bestMapped, stepScale] = [initialPoint, mapping(initialPoint), 1];
  for (let iteration = 0; iteration < 40 && stepScale > 1e-3; iteration++) {
    const getResidual = ([x, y]: Point): Point => [x - bestMapped[0], y - bestMapped[1]];
    const [x, y] = bestPoint;
    const [[a, b], [c, d], [u, v]] = [
      getResidual(mapping([x + differenceStep, y])),
      getResidual(mapping([x, y + differenceStep])),
      getResidual(target),
    ];
    const factor = (stepScale * differenceStep) / (a * d - b * c);
    const trialPoint: Point = [x + factor * (d * u - c * v), y + factor * (a * v - b * u)];
    if (computeDistance(trialPoint, bestPoint) < differenceStep) return trialPoint;
    const trialMapped = mapping(trialPoint);
    if (computeDistance(trialMapped, target) < computeDistance(bestMapped, target))
      [bestPoint, bestMapped, stepScale] = [trialPoint, trialMapped, 1];
    else stepScale /= 3;
  }
  return bestPoint;
}

/** Convert an affine matrix to a function. `DOMMatrix.transformPoint` is too slow for thousands of points a frame. */
export function createMapping({ a, b, c, d, e, f }: DOMMatrix): Mapping {
  return (point) => [a * point[0] + c * point[1] + e, b * point[0] + d * point[1] + f];
}

export const applyMatrix = (matrix: DOMMatrix, point: Point) => createMapping(matrix)(point);

/** Return the affine approximation of `mapping` at (x, y), from central differences over `step`. */
export function linearizeMapping(mapping: Mapping, [x, y]: Point, step: number) {
  const computeDerivative = (dx: number, dy: number): Point => {
    const [before, after] = [mapping([x - dx, y - dy]), mapping([x + dx, y + dy])];
    return [(after[0] - before[0]) / (2 * step), (after[1] - before[1]) / (2 * step)];
  };
  const [[a, b], [c, d], [u, v]] = [computeDerivative(step, 0), computeDerivative(0, step), mapping([x, y])];
  return new DOMMatrix([a, b, c, d, u - a * x - c * y, v - b * x - d * y]);
}

export const getScale = ({ a, b, c, d }: DOMMatrix) => Math.sqrt(Math.abs(a * d - b * c));

/** Return the rotation nearest to a matrix, with a reflection if its determinant is negative. */
export function extractRotation({ a, b, c, d }: DOMMatrix) {
  const handedness = Math.sign(a * d - b * c) || 1;
  const angle = Math.atan2(b - handedness * c, a + handedness * d);
  return new DOMMatrix([
    Math.cos(angle),
    Math.sin(angle),
    -handedness * Math.sin(angle),
    handedness * Math.cos(angle),
    0,
    0,
  ]);
}

/** Return the unit vector to which `mapping` takes the direction `angle`, in degrees, at (x, y). */
export function mapDirection(mapping: Mapping, [x, y]: Point, angle: number): Point {
  const [step, radians] = [1e-4 * Math.max(Math.abs(x), Math.abs(y), 1), (angle * Math.PI) / 180];
  const [start, tip] = [mapping([x, y]), mapping([x + step * Math.cos(radians), y + step * Math.sin(radians)])];
  const length = Math.hypot(tip[0] - start[0], tip[1] - start[1]) || 1;
  return [(tip[0] - start[0]) / length, (tip[1] - start[1]) / length];
}
