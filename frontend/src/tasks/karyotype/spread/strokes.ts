/** Hit testing of points and strokes on the spread, and the actions that strokes produce. */

import type { Point } from "../../../canvas/view";
import { type CellAction, type Chromosome, type ChromosomesById, DISCARDED } from "../model/cell";
import {
  closePath,
  computeMedian,
  computePathLength,
  containsPoint,
  getPointAlongPath,
  type Path,
  projectOntoPath,
  roundPoint,
} from "../model/geometry";
import type { Tool } from "../useWorkspaceState";

const STROKE_SAMPLE_COUNT = 60;

const getDiscardRank = (chromosome: Chromosome) => +(chromosome.answer === DISCARDED);

export const computeMedianWidth = (chromosomes: ChromosomesById) =>
  computeMedian(Object.values(chromosomes).map(({ width }) => width)) ?? 12;

const isNear = ({ outline }: Chromosome, position: Point, tolerance: number) =>
  containsPoint(outline, position) ||
  (tolerance > 0 && projectOntoPath(closePath(outline), position).distance < tolerance);

/**
 * Return the id of the object at `position`. Where outlines overlap, prefer one that is not discarded, then the nearest
 * axis.
 */
export function findChromosomeAt(chromosomes: ChromosomesById, position: Point, tolerance = 0) {
  const hits = Object.entries(chromosomes).filter(([, chromosome]) => isNear(chromosome, position, tolerance));
  const getAxisDistance = (chromosome: Chromosome) => projectOntoPath(chromosome.axis, position).distance;
  return hits.sort(
    ([, a], [, b]) => getDiscardRank(a) - getDiscardRank(b) || getAxisDistance(a) - getAxisDistance(b),
  )[0]?.[0];
}

/** Return `marks` without the nearest one within `tolerance` of `position`, or else with a new one there. */
export function toggleMark(marks: [number, number][], position: Point, tolerance: number) {
  const distances = marks.map(([x, y]) => Math.hypot(x - position[0], y - position[1]));
  const nearestDistance = Math.min(...distances);
  if (nearestDistance < tolerance) return marks.toSpliced(distances.indexOf(nearestDistance), 1);
  return [...marks, roundPoint(position)];
}

/** Return the polygon that `stroke` encloses, or the rectangle that it spans if it is nearly straight. */
export function toRegion(stroke: Path): Path {
  const [[x0, y0] = [0, 0], [x1, y1] = [0, 0]] = [stroke[0], stroke.at(-1)];
  if (!stroke.length || computePathLength(stroke) > 1.2 * Math.hypot(x1 - x0, y1 - y0)) return stroke;
  return [
    [x0, y0],
    [x1, y0],
    [x1, y1],
    [x0, y1],
  ];
}

export const countOutlines = (chromosomes: ChromosomesById) =>
  Object.values(chromosomes).filter(({ answer }) => answer !== DISCARDED).length;

const resampleStroke = (stroke: Path) =>
  Array.from({ length: STROKE_SAMPLE_COUNT + 1 }, (_, step) =>
    getPointAlongPath(stroke, (computePathLength(stroke) * step) / STROKE_SAMPLE_COUNT),
  );

/** Return `selected` if `stroke` touches it, or else the id of the object that contains most of `stroke`. */
function findChromosomeAlong(chromosomes: ChromosomesById, stroke: Path, selected: string | null, tolerance: number) {
  const points = resampleStroke(stroke);
  const hits = Object.entries(chromosomes)
    .map(([id, chromosome]) => ({
      id,
      chromosome,
      hitCount: points.filter((point) => isNear(chromosome, point, tolerance)).length,
    }))
    .filter(({ hitCount }) => hitCount);
  hits.sort((a, b) => getDiscardRank(a.chromosome) - getDiscardRank(b.chromosome) || b.hitCount - a.hitCount);
  return (hits.find(({ id }) => id === selected) ?? hits[0])?.id;
}

/** Build the action for a stroke along `path`. Return undefined if `tool` needs an object and the stroke hits none. */
export function buildStrokeAction(
  {
    tool,
    chromosomes,
    selected,
  }: { tool: Exclude<Tool, "count">; chromosomes: ChromosomesById; selected: string | null },
  path: Path,
  radius: number,
): CellAction | undefined {
  const stroke = (path.length > STROKE_SAMPLE_COUNT ? resampleStroke(path) : path).map(roundPoint);
  if (tool === "add") return { type: tool, stroke };
  if (tool === "region") return { type: tool, stroke: toRegion(stroke).map(roundPoint) };
  const isBrush = tool === "paint" || tool === "erase";
  const hitId = findChromosomeAlong(chromosomes, path, selected, isBrush ? radius : 0);
  if (!isBrush) return hitId ? { type: tool, chromosome: hitId, stroke } : undefined;
  const chromosomeId = tool === "paint" && selected && chromosomes[selected] ? selected : hitId;
  return chromosomeId ? { type: tool, chromosome: chromosomeId, stroke, radius } : undefined;
}
