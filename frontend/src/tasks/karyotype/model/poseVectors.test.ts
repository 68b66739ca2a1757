/** `tests/karyotype/test_pose_vectors.py` checks the server's export against the same vectors. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { computeDistance, type Point } from "../../../canvas/view";
import type { Chromosome } from "./cell";
import { getPose } from "./pose";

interface PoseVector {
  name: string;
  chromosome: Chromosome;
  box: number[];
  row_ys: number[];
  row_centres: Point[];
  row_directions: Point[];
  image_points: Point[];
  upright_ys: number[];
}

const VECTORS_PATH = join(import.meta.dirname, "../../../../../tests/vectors/poses.json");
const VECTORS: PoseVector[] = JSON.parse(readFileSync(VECTORS_PATH, "utf8"));

describe.each(VECTORS)("$name", (vector) => {
  const pose = getPose(vector.chromosome);
  // The server projects onto a straightened axis by sampling it at 500 points, and the browser projects exactly.
  const [positionTolerance, directionTolerance] = vector.chromosome.straight ? [0.15, 0.005] : [1e-5, 1e-5];

  test("the bounding box matches the vector", () => {
    for (const [index, expected] of vector.box.entries())
      expect(Math.abs(pose.box[index] - expected)).toBeLessThan(positionTolerance);
  });

  test("upright rows map to the expected image positions", () => {
    for (const [index, y] of vector.row_ys.entries()) {
      const [centre, direction] = pose.getRow(y);
      expect(computeDistance(centre, vector.row_centres[index])).toBeLessThan(positionTolerance);
      expect(computeDistance(direction, vector.row_directions[index])).toBeLessThan(directionTolerance);
    }
  });

  test("image points map to the expected upright y", () => {
    for (const [index, point] of vector.image_points.entries())
      expect(Math.abs(pose.toUpright(point)[1] - vector.upright_ys[index])).toBeLessThan(positionTolerance);
  });
});
