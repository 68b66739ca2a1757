import { expect, test } from "vitest";
import { applyActions, getLabelsById, sortChromosomes } from "./cell";
import { type ClassChange, filterCurrentChanges, mergeClassChanges } from "./classChanges";
import { SAMPLE_CHROMOSOMES } from "./fixtures";
import { buildCorrectionFields, findNextToReview } from "./modes";

test("chromosomes are sorted by class", () => {
  expect(sortChromosomes(SAMPLE_CHROMOSOMES).map(([id]) => id)).toEqual([..."acbde"]);
});

test("pending actions apply optimistically and leave other chromosomes unchanged", () => {
  const chromosomes = applyActions(SAMPLE_CHROMOSOMES, [
    { type: "label", chromosome: "b", label: "9", resolve: true },
    { type: "label", chromosome: "gone", label: "9", resolve: true },
    { type: "swap", chromosomes: ["a", "c"], seen: { a: "1", c: "2" }, resolve: true },
    { type: "unlock", chromosomes: ["a"] },
  ]);
  expect(getLabelsById(sortChromosomes(chromosomes))).toEqual({ a: "2", b: "9", c: "1", d: "X", e: "discarded" });
  expect([chromosomes.a?.locked, chromosomes.b?.locked, chromosomes.b?.doubtful]).toEqual([false, true, false]);
  expect(chromosomes.d).toBe(SAMPLE_CHROMOSOMES.d);
});

test("flipping a chromosome reverses its axis", () => {
  const getAxisStart = (angle: number) =>
    applyActions(SAMPLE_CHROMOSOMES, [{ type: "adjust", chromosomes: ["a"], angle }]).a?.axis[0];
  expect([getAxisStart(80), getAxisStart(-100)].map(String)).toEqual(["0,0", "0,60"]);
});

test("only passive mode confirms other chromosomes, and only offline mode skips solving", () => {
  expect(buildCorrectionFields("passive", SAMPLE_CHROMOSOMES, ["d"])).toEqual({
    seen: { c: "2", b: "10" },
    resolve: true,
  });
  expect(buildCorrectionFields("passive", SAMPLE_CHROMOSOMES, ["gone"]).seen).toEqual({});
  expect(buildCorrectionFields("free", SAMPLE_CHROMOSOMES, ["d"])).toEqual({ seen: {}, resolve: true });
  expect(buildCorrectionFields("offline", SAMPLE_CHROMOSOMES, ["d"])).toEqual({ seen: {}, resolve: false });
});

test("each review mode selects its own next chromosome", () => {
  expect((["passive", "active", "surest"] as const).map((mode) => findNextToReview(mode, SAMPLE_CHROMOSOMES))).toEqual([
    ..."cbe",
  ]);
  expect([null, "b", "d"].map((currentId) => findNextToReview("free", SAMPLE_CHROMOSOMES, currentId))).toEqual([
    ..."bdb",
  ]);
});

const makeChange = (chromosomeId: string, before: string, after: string, by_solver = true): ClassChange => ({
  ...{ thing: chromosomeId, before, after, by_solver },
  confidence: 0.5,
});

test("solver changes persist across later actions until they are confirmed or undone", () => {
  const [userChange, solverChange] = [makeChange("a", "2", "1", false), makeChange("c", "1", "2")];
  expect(filterCurrentChanges([userChange, solverChange], SAMPLE_CHROMOSOMES)).toEqual([userChange, solverChange]);
  expect(mergeClassChanges([userChange, solverChange], { kind: "adjust", changes: [] })).toEqual([solverChange]);
  expect(mergeClassChanges([solverChange], { kind: "undo", changes: [makeChange("c", "2", "1")] })).toEqual([]);
  expect(
    filterCurrentChanges(
      [solverChange],
      applyActions(SAMPLE_CHROMOSOMES, [{ type: "confirm", seen: { c: "2" }, resolve: true }]),
    ),
  ).toEqual([]);
});

test("the objects of an analysed region are not shown as a user's changes", () => {
  const changes = [..."abcde"].map((id) => ({ ...makeChange(id, "1", "1", false), before: null }));
  expect(mergeClassChanges([], { kind: "region", changes })).toEqual([]);
  expect(mergeClassChanges([], { kind: "split", changes: changes.slice(0, 2) })).toHaveLength(2);
});
