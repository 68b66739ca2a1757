import { expect, test } from "vitest";
import { buildCssFilter, estimateLevels } from "./levels";

test("the filter maps the two levels to black and white", () => {
  const [brightness, contrast] = buildCssFilter({ black: 40, white: 120, inverted: false })
    .match(/[\d.]+/g)
    .map(Number);
  const applyFilter = (value: number) => contrast * ((brightness * value) / 255 - 0.5) + 0.5;
  expect(applyFilter(40)).toBeCloseTo(0);
  expect(applyFilter(120)).toBeCloseTo(1);
});

test("estimateLevels ignores padding", () => {
  const pixels = [0, 0, 30, 60, 90, 255].flatMap((value) => [value, value, value, 255]);
  expect(estimateLevels(new Uint8ClampedArray(pixels))).toEqual({ black: 30, white: 90 });
});
