/** `tests/matching/test_transform_vectors.py` checks the library against the same vectors. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Schemas } from "../../../api/types";
import { computeDistance, type Point } from "../../../canvas/view";
import { createTransform } from "./transform";

interface TransformVector {
  name: string;
  transform: Schemas["PairTransform"];
  moving_points: Point[];
  fixed_points: Point[];
}

const VECTORS_PATH = join(import.meta.dirname, "../../../../../tests/vectors/transforms.json");
const VECTORS: TransformVector[] = JSON.parse(readFileSync(VECTORS_PATH, "utf8"));

describe.each(VECTORS)("$name", (vector) => {
  const transform = createTransform(vector.transform);

  test("moving points map to the expected fixed points", () => {
    for (const [index, point] of vector.moving_points.entries())
      expect(computeDistance(transform.moving(point), vector.fixed_points[index])).toBeLessThan(1e-8);
  });

  test("fixed points map back to the expected moving points", () => {
    for (const [index, point] of vector.fixed_points.entries())
      expect(computeDistance(transform.fixed(point), vector.moving_points[index])).toBeLessThan(1e-4);
  });
});
