import { expect, test } from "vitest";
import { createFittedView, toImage, toScreen } from "./view";

test("a fitted box is centred within the margin, and toImage inverts toScreen", () => {
  const view = createFittedView([100, 0, 300, 50], 420, 300, 10);
  expect(toScreen(view, [100, 25])).toEqual([10, 150]);
  expect(toImage(view, [410, 200])).toEqual([300, 50]);
});

test("an empty box in a zero-size canvas gives a finite view", () => {
  expect(createFittedView([5, 5, 5, 5], 0, 0)).toEqual({ scale: 1, x: -5, y: -5 });
});
