import { expect, test } from "vitest";
import { computeTicks, formatMeasure } from "./measures";

test("ticks span zero and every value", () => {
  expect([computeTicks([]), computeTicks([7]), computeTicks([-1, 3])]).toEqual([
    [0, 0.5],
    [0, 2, 4, 6, 8],
    [-1, 0, 1, 2, 3],
  ]);
});

test("a measure is formatted in the unit that matches its magnitude", () => {
  expect([formatMeasure("seconds", 180), formatMeasure("return_rate", 0.25), formatMeasure("saved", null)]).toEqual([
    "3 min",
    "25%",
    "–",
  ]);
});
