import { expect, test } from "vitest";
import { computeDistance, type Point } from "../../../canvas/view";
import { splitIntoPatches } from "../stage/warping";
import { applyMatrix, createTransform, extractRotation, mapDirection } from "./transform";

const POINTS = Array.from({ length: 50 }, (_, k): Point => [(k * 137) % 600, (k * 251) % 400]);
const PROJECTIVE = createTransform({
  kind: "projective",
  matrix: [
    [1, 0.2, 30],
    [-0.1, 0.9, 5],
    [4e-4, 0, 1],
  ],
});
const WARP = createTransform({
  kind: "warp",
  base: [
    [0, -1, 500],
    [1, 0, 0],
    [0, 0, 1],
  ],
  centre: [300, 200],
  reach: 300,
  coefficients: Array.from({ length: 30 }, (_, k) => [3 * Math.sin(k), 3 * Math.cos(2 * k)]),
});

test("a matrix acts on columns (x, y, 1)", () => {
  expect(computeDistance(PROJECTIVE.moving([250, 100]), [300 / 1.1, 70 / 1.1])).toBeLessThan(1e-9);
});

test.each([PROJECTIVE, WARP])("the inverse mapping undoes the forward mapping", ({ moving, fixed }) => {
  for (const point of POINTS) expect(computeDistance(fixed(moving(point)), point)).toBeLessThan(1e-3);
});

test.each([PROJECTIVE, WARP])("patches tile the canvas and are accurate to one pixel", ({ fixed }) => {
  const allPatches = splitIntoPatches(fixed, [0, 0, 150, 100]);
  for (const point of POINTS.map(([x, y]): Point => [x / 4, y / 4])) {
    const containingPatches = allPatches.filter(
      ([[x0, y0, x1, y1]]) => point[0] >= x0 && point[0] < x1 && point[1] >= y0 && point[1] < y1,
    );
    expect(containingPatches).toHaveLength(1);
    expect(computeDistance(applyMatrix(containingPatches[0][1], fixed(point)), point)).toBeLessThan(1);
  }
});

test("an affine transform needs one patch", () => {
  expect(splitIntoPatches(([x, y]) => [2 * x + y, y - 4], [0, 0, 600, 400])).toHaveLength(1);
});

test.each([1, -1])("extractRotation preserves the angle and handedness of a scaled rotation", (handedness) => {
  const rotation = new DOMMatrix([0.6, 0.8, -0.8 * handedness, 0.6 * handedness, 0, 0]);
  const actual = extractRotation(new DOMMatrix([3, 0, 0, 3, 40, 9]).multiply(rotation));
  expect(computeDistance(applyMatrix(actual, [5, 2]), applyMatrix(rotation, [5, 2]))).toBeLessThan(1e-9);
});

test("a direction is rotated and mirrored with its point", () => {
  const [dx, dy] = mapDirection(([x, y]) => [3 * y + 7, 3 * x], [200, 50], 30);
  expect((Math.atan2(dy, dx) * 180) / Math.PI).toBeCloseTo(60);
  expect(Math.hypot(dx, dy)).toBeCloseTo(1);
});
