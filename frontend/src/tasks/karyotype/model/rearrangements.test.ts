import { expect, test } from "vitest";
import { applyActions, type CellAction, type ChromosomesById, sortChromosomes } from "./cell";
import { makeChromosome } from "./fixtures";
import { buildCorrectionFields, findNextToReview } from "./modes";

const ISCN = "t(9;22)(q34;q11.2)";
const SEGMENTS = [{ label: "9", start_band: "pter", end_band: "q34" }];
const suggestion = { iscn: ISCN, confirmed: false, probability: 0.8, chromosomes: ["a", "c"], segments: SEGMENTS };
const CHROMOSOMES: ChromosomesById = {
  a: makeChromosome("9", { doubtful: true, locked: true, rearrangement: { ...suggestion, name: "der(9)" } }),
  b: makeChromosome("9"),
  c: makeChromosome("22", { doubtful: true, rearrangement: { ...suggestion, name: "der(22)" } }),
  d: makeChromosome("22"),
  e: makeChromosome("X"),
};
const getOrder = (actions: CellAction[]) => sortChromosomes(applyActions(CHROMOSOMES, actions)).map(([id]) => id);

test("a derivative is to the right of its homologue, unless a user reorders them", () => {
  expect(getOrder([])).toEqual([..."badce"]);
  expect(getOrder([{ type: "reorder", chromosomes: ["a", "b"] }])).toEqual([..."abdce"]);
});

test("a suggestion stays to be reviewed although its label is locked, and is never confirmed implicitly", () => {
  const chromosomes = applyActions(CHROMOSOMES, [
    { type: "accept", seen: { a: "9", b: "9", c: "22", d: "22", e: "X" } },
  ]);
  for (const mode of ["free", "passive", "active", "surest"] as const)
    expect(findNextToReview(mode, chromosomes)).toBe("a");
  expect(buildCorrectionFields("passive", CHROMOSOMES, ["e"]).seen).toEqual({ b: "9", d: "22" });
});

test("confirming a suggestion keeps its segments", () => {
  const { a, c } = applyActions(CHROMOSOMES, [{ type: "rearrange", iscn: ISCN, chromosomes: ["a", "c"] }]);
  expect([a.doubtful, c.doubtful, c.locked]).toEqual([false, false, true]);
  expect(a.rearrangement).toMatchObject({ confirmed: true, name: "der(9)", segments: SEGMENTS });
});

test("a record without a preview is named, locks its classes, and replaces the suggestion on every product", () => {
  const { a, c, e } = applyActions(CHROMOSOMES, [
    { type: "rearrange", iscn: "t(5;9)(q13;q22)", chromosomes: ["e", "a"] },
  ]);
  expect([e.answer, e.rearrangement?.name, a.rearrangement?.name, c.rearrangement]).toEqual([
    "5",
    "der(5)",
    "der(9)",
    undefined,
  ]);
});

test.each<CellAction>([
  { type: "reject", chromosomes: ["a"] },
  { type: "label", chromosome: "c", label: "21", resolve: true },
])("$type on one product removes the rearrangement from both", (action) => {
  const { a, c } = applyActions(CHROMOSOMES, [action]);
  expect([a.rearrangement, c.rearrangement, a.doubtful]).toEqual([undefined, undefined, false]);
});
