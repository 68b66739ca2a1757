import { expect, test } from "vitest";
import type { Point } from "../../../canvas/view";
import { makeChromosome, SAMPLE_CHROMOSOMES } from "../model/fixtures";
import type { Tool } from "../useWorkspaceState";
import { buildStrokeAction, findChromosomeAt } from "./strokes";

const makeHorizontalStroke = (startX: number, endX: number, stepCount = 1) =>
  Array.from({ length: stepCount + 1 }, (_, step): Point => [startX + ((endX - startX) * step) / stepCount, 30]);
const buildAction = (tool: Tool, path: Point[], selected: string | null = null) =>
  buildStrokeAction({ tool, chromosomes: SAMPLE_CHROMOSOMES, selected }, path, 3);

test("hit testing prefers a chromosome to a discarded object, and applies the tolerance", () => {
  const chromosomes = { cluster: makeChromosome("discarded", {}, 1), kept: makeChromosome("7") };
  expect([
    findChromosomeAt(chromosomes, [1, 30]),
    findChromosomeAt(chromosomes, [0, -2], 3),
    findChromosomeAt(chromosomes, [30, 30], 3),
  ]).toEqual(["kept", "kept", undefined]);
  expect(findChromosomeAt(chromosomes, [-7, 30], 3)).toBe("kept");
});

test("a stroke targets the selected object if it touches it, or else the one that contains most of it", () => {
  expect(buildAction("split", makeHorizontalStroke(-8, 17))).toMatchObject({ type: "split", chromosome: "a" });
  expect(buildAction("split", makeHorizontalStroke(-8, 17), "b")).toMatchObject({ chromosome: "b" });
  expect(buildAction("erase", makeHorizontalStroke(-8, 17), "d")).toMatchObject({ chromosome: "a", radius: 3 });
  expect(buildAction("split", makeHorizontalStroke(7, 13), "a")).toBeUndefined();
});

test("painting always targets the selected object, and a single point is a valid stroke", () => {
  expect(buildAction("paint", makeHorizontalStroke(7, 13), "d")).toMatchObject({ chromosome: "d" });
  expect(buildAction("erase", [[20, 30]])).toMatchObject({ chromosome: "b" });
});

test("a brush hits an outline within its radius", () => {
  expect(buildAction("erase", [[20, 62]])).toMatchObject({ chromosome: "b" });
  expect(buildAction("erase", [[20, 64]])).toBeUndefined();
});

test("a long stroke is resampled and keeps its endpoints", () => {
  const { stroke } = buildAction("add", makeHorizontalStroke(0, 300, 5000)) as { stroke: Point[] };
  expect([stroke.length, `${stroke[0]}`, `${stroke.at(-1)}`]).toEqual([61, "0,30", "300,30"]);
});
