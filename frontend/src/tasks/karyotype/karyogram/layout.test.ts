import { expect, test } from "vitest";
import { containsPoint } from "../../../canvas/boxes";
import type { Box } from "../../../canvas/view";
import { DISCARDED, LABELS } from "../model/cell";
import { computeLayout, findInAdjacentRow, type LayoutItem } from "./layout";

const makeLayoutItems = (copyCount: number): LayoutItem[] =>
  LABELS.flatMap((label, rank) =>
    Array.from({ length: copyCount }, (_, copyIndex) => ({
      id: `${label}.${copyIndex}`,
      label,
      box: [-8, rank - 35 - copyIndex, 8 + copyIndex, 70 - 2 * rank] as const,
    })),
  );

const hasOverlap = (a: Box, b: Box) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

test.each([
  [2, 740, 590],
  [4, 740, 590],
  [2, 340, 260],
  [2, 390, 760],
  [3, 1600, 1200],
])(
  "%i copies in %i by %i pixels do not overlap, stay in their slots and share one scale",
  (copyCount, width, height) => {
    const layoutItems = makeLayoutItems(copyCount);
    const { tileBoxes, slots } = computeLayout(layoutItems, width, height);
    const scales = new Set<string>();
    for (const { id, label, box } of layoutItems) {
      const tileBox = tileBoxes.get(id) as Box;
      const { area } = slots.find((slot) => slot.label === label) as { area: Box };
      expect(containsPoint(area, [tileBox[0], tileBox[1]]) && containsPoint(area, [tileBox[2], tileBox[3]])).toBe(true);
      expect([...tileBoxes.values()].filter((otherBox) => hasOverlap(tileBox, otherBox))).toEqual([tileBox]);
      if (label !== DISCARDED) scales.add(((tileBox[3] - tileBox[1]) / (box[3] - box[1])).toFixed(6));
    }
    expect(scales.size).toBe(1);
  },
);

test("the centromeres of each of the four rows are aligned", () => {
  const layoutItems = makeLayoutItems(2).filter(({ label }) => label !== DISCARDED);
  const { tileBoxes } = computeLayout(layoutItems, 740, 590);
  const centromereYs = layoutItems.map(({ id, box }) => {
    const [, top, , bottom] = tileBoxes.get(id) as Box;
    return (top - (box[1] * (bottom - top)) / (box[3] - box[1])).toFixed(3);
  });
  expect(new Set(centromereYs).size).toBe(4);
});

test("an empty cell has a slot for every label", () => {
  const { slots } = computeLayout([], 740, 590);
  expect(slots.map(({ label }) => label)).toEqual(LABELS);
  expect(slots.flatMap(({ area }) => area).every(Number.isFinite)).toBe(true);
});

test("findInAdjacentRow returns the nearest chromosome of the adjacent row", () => {
  const layout = computeLayout(makeLayoutItems(1), 740, 590);
  expect([
    findInAdjacentRow(layout, "1.0", 1),
    findInAdjacentRow(layout, "12.0", -1),
    findInAdjacentRow(layout, "1.0", -1),
  ]).toEqual(["6.0", "5.0", undefined]);
});
