/**
 * A chromosome's pose in the karyogram. Upright coordinates are in image pixels, with the origin at the centromere.
 * `structip_web/karyotype/export/cutting.py` implements the same pose, and both are tested against
 * `tests/vectors/poses.json`.
 */

import { computeBoundingBox } from "../../../canvas/boxes";
import { type Box, computeDistance, type Point } from "../../../canvas/view";
import type { Chromosome } from "./cell";
import { computePathLength, getPointAlongPath, projectOntoPath } from "./geometry";

export interface Pose {
  box: Box;
  /** Return the image position of the centre of upright row `y`, and the unit vector along that row. */
  getRow(y: number): [centre: Point, rightVector: Point];
  toUpright(point: Point): Point;
}

const MARGIN_WIDTHS = 0.15; // in chromosome widths, for the feathered edge

function createRotatedPose({ angle, centromere: [cx, cy], outline, width }: Chromosome): Pose {
  const [cos, sin] = [Math.cos((angle * Math.PI) / 180), Math.sin((angle * Math.PI) / 180)];
  const toUpright = ([x, y]: Point): Point => [(x - cx) * cos + (y - cy) * sin, (y - cy) * cos - (x - cx) * sin];
  return {
    box: computeBoundingBox(outline.map(toUpright), MARGIN_WIDTHS * width),
    getRow: (y) => [
      [cx - y * sin, cy + y * cos],
      [cos, sin],
    ],
    toUpright,
  };
}

export function createStraightenedPose({ axis, centromere, outline, width }: Chromosome): Pose {
  const centromereArcLength = projectOntoPath(axis, centromere).arcLength;
  const margin = MARGIN_WIDTHS * width;
  const halfWidth = Math.max(...outline.map((point) => projectOntoPath(axis, point).distance)) + margin;
  function getRow(y: number): [Point, Point] {
    // The direction comes from a long chord, or the bands would be discontinuous at the vertices of the axis.
    const [above, below] = [
      getPointAlongPath(axis, centromereArcLength + y - width),
      getPointAlongPath(axis, centromereArcLength + y + width),
    ];
    const length = computeDistance(above, below) || 1;
    return [
      getPointAlongPath(axis, centromereArcLength + y),
      [(below[1] - above[1]) / length, (above[0] - below[0]) / length],
    ];
  }
  function toUpright(point: Point): Point {
    const y = projectOntoPath(axis, point).arcLength - centromereArcLength;
    const [centre, rightVector] = getRow(y);
    return [(point[0] - centre[0]) * rightVector[0] + (point[1] - centre[1]) * rightVector[1], y];
  }
  return {
    box: [
      -halfWidth,
      -centromereArcLength - 2 * margin,
      halfWidth,
      computePathLength(axis) - centromereArcLength + 2 * margin,
    ],
    getRow,
    toUpright,
  };
}

const poseCache = new WeakMap<Chromosome["outline"], { key: string; pose: Pose }>();

/** Return the pose of `chromosome`. It is memoized, so that an unchanged chromosome is not rendered again. */
export function getPose(chromosome: Chromosome) {
  const { outline, straight, angle, centromere, axis, width } = chromosome;
  const [key, cached] = [[straight, angle, centromere, axis[0], axis.at(-1), width].join(), poseCache.get(outline)];
  if (cached?.key === key) return cached.pose;
  const pose = straight ? createStraightenedPose(chromosome) : createRotatedPose(chromosome);
  poseCache.set(outline, { key, pose });
  return pose;
}

/** Convert upright coordinates to image coordinates. */
export function toImagePoint(pose: Pose, [x, y]: Point): Point {
  const [centre, rightVector] = pose.getRow(y);
  return [centre[0] + x * rightVector[0], centre[1] + x * rightVector[1]];
}
