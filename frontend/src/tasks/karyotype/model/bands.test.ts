import { expect, test } from "vitest";
import { BAND_TABLES, type BandLevel, getBands, getNormalSegments, layOutSegments, locateBand } from "./bands";

const LEVELS: BandLevel[] = ["400", "550", "850"];
const makeSegment = (label: string, start_band: string, end_band: string) => ({ label, start_band, end_band });

test.each(LEVELS)("every band of every level lies in order, inside its parent band, at %s bands", (level) => {
  for (const label of Object.keys(BAND_TABLES[level])) {
    const parents = getBands(level, label);
    const names = getBands("850", label).map(({ name }) => name);
    const positions = names.map((name) => locateBand(level, label, name));
    expect(positions).toEqual(positions.toSorted((a, b) => a - b));
    for (const [index, position] of positions.entries()) {
      const parent = parents.find(({ start, end }) => start < position && position < end);
      expect(names[index]?.startsWith(parent?.name ?? "none"), `${label}${names[index]}`).toBe(true);
    }
  }
});

test("the products of a reciprocal translocation conserve length, and each has one centromere", () => {
  const [der9, der22, normal9, normal22] = [
    [makeSegment("9", "pter", "q34"), makeSegment("22", "q11.2", "qter")],
    [makeSegment("22", "pter", "q11.2"), makeSegment("9", "q34", "qter")],
    getNormalSegments("9"),
    getNormalSegments("22"),
  ].map((segments) => layOutSegments("400", segments));
  expect(der9.length + der22.length).toBe(normal9.length + normal22.length);
  expect([der9.centromeres, der22.centromeres]).toEqual([normal9.centromeres, normal22.centromeres]);
  expect([der9.breakpoints, normal9.breakpoints]).toEqual([[der9.segments[0].end], []]);
});

test("a Robertsonian fusion has its first arm reversed, and one centromere at the junction", () => {
  const layout = layOutSegments("400", [makeSegment("14", "qter", "q10"), makeSegment("13", "q10", "qter")]);
  const names = layout.bands.toSorted((a, b) => a.start - b.start).map(({ label, name }) => label + name);
  expect([names[0], names.at(-1), names.some((name) => name.includes("p"))]).toEqual(["14q32", "13q34", false]);
  expect([layout.centromeres, layout.breakpoints]).toEqual([[layout.segments[0].end], [layout.segments[0].end]]);
});

test("a terminal deletion has a breakpoint at its tip, and unknown material has none at its tip", () => {
  const deletion = layOutSegments("550", [makeSegment("5", "pter", "q13")]);
  const addition = layOutSegments("550", [makeSegment("5", "pter", "q13"), makeSegment("?", "?", "?")]);
  expect([deletion.breakpoints, addition.breakpoints]).toEqual([[deletion.length], [deletion.length]]);
  expect(addition.length).toBeGreaterThan(deletion.length);
});
