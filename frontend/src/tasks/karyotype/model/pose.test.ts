import { expect, test } from "vitest";
import { makeChromosome } from "./fixtures";
import { getPose, toImagePoint } from "./pose";

const matchApproximately = (...values: number[]) => values.map((value) => expect.closeTo(value, 6));

test("a positive angle rotates anticlockwise on the screen", () => {
  const pose = getPose(makeChromosome("1", { angle: 90 }));
  expect(pose.toUpright([0, 0])).toEqual(matchApproximately(-20, 0));
  expect(toImagePoint(pose, pose.toUpright([3, 47]))).toEqual(matchApproximately(3, 47));
});

test("straightening maps the axis to a vertical line without mirroring", () => {
  const axis = [0, 60, 100].map((step): [number, number] => [Math.max(step - 60, 0), Math.min(step, 60)]);
  const pose = getPose(makeChromosome("1", { straight: true, axis }));
  expect(pose.toUpright([40, 60])).toEqual(matchApproximately(0, 80));
  expect(pose.toUpright([3, 10])).toEqual(matchApproximately(3, -10));
  expect(toImagePoint(pose, [3, 70])).toEqual(matchApproximately(30, 57));
});
