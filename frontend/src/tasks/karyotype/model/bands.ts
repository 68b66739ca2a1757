/** Positions on the standard ideograms, in the units of the band table, and the layout of a chromosome's segments. */

import bandTables from "../../../../../structip_web/karyotype/iscn/bands.json";
import type { Segment } from "./cell";
import { computeSum } from "./geometry";

export type BandLevel = "400" | "550" | "850";
export type Stain = number | "acen" | "gvar" | "stalk";
type BandTables = Record<BandLevel, Record<string, [name: string, end: number, stain: Stain][]>>;
export interface Band {
  name: string;
  start: number;
  end: number;
  stain: Stain;
}

export const BAND_TABLES = bandTables as unknown as BandTables;

/** The drawn length of material of unknown origin: about a tenth of chromosome 3. */
const UNKNOWN_SEGMENT_LENGTH = 1200;

/** Return the bands of class `label` from pter to qter, or none if the class has no ideogram. */
export const getBands = (level: BandLevel, label: string): Band[] =>
  (BAND_TABLES[level][label] ?? []).map(([name, end, stain], index, rows) => ({
    ...{ name, end, stain },
    start: rows[index - 1]?.[1] ?? 0,
  }));

const findCentromere = (bands: Band[]) => bands.find(({ name }) => name.startsWith("q"))?.start ?? 0;

function findRange(bands: Band[], prefix: string) {
  const matchingBands = bands.filter(({ name }) => name.startsWith(prefix));
  const [start, end] = [matchingBands[0]?.start, matchingBands.at(-1)?.end];
  return start === undefined || end === undefined ? undefined : { start, size: end - start };
}

/**
 * Return the position of the middle of `band` on the ideogram of `label` at `level`. A sub-band that only the finest
 * level has is interpolated within its parent band. Of an uncertain band, such as q2?3, the certain prefix is used.
 */
export function locateBand(level: BandLevel, label: string, band: string) {
  const [bands, finestBands] = [getBands(level, label), getBands("850", label)];
  if (band === "pter") return 0;
  if (band === "qter") return bands.at(-1)?.end ?? 0;
  if (/^([pq]10|cen)$/.test(band)) return findCentromere(bands);
  for (let prefixLength = band.length; prefixLength >= 0; prefixLength--) {
    const prefix = band.slice(0, prefixLength);
    const range = findRange(bands, prefix);
    if (!range) continue;
    const [parent, child] = [findRange(finestBands, prefix), findRange(finestBands, band)];
    const fraction = parent && child ? (child.start + child.size / 2 - parent.start) / parent.size : 0.5;
    return range.start + fraction * range.size;
  }
  return 0;
}

export interface SegmentLayout {
  length: number;
  segments: (Segment & { start: number; end: number })[];
  /** The bands, cut at the breakpoints. `label` is their class of origin. */
  bands: (Band & { label: string })[];
  centromeres: number[];
  /** The junctions between segments, and the ends that are not telomeres. */
  breakpoints: number[];
}

export const isTelomere = (band: string) => band === "pter" || band === "qter";

/** Concatenate `segments`, from the p tip to the q tip. A segment whose start is distal on q to its end is reversed. */
export function layOutSegments(level: BandLevel, segments: Segment[]): SegmentLayout {
  const sources = segments.map((segment) => {
    const bands = getBands(level, segment.label);
    if (!bands.length) return { segment, bands, from: 0, to: UNKNOWN_SEGMENT_LENGTH };
    const locate = (band: string) => locateBand(level, segment.label, band);
    return { segment, bands, from: locate(segment.start_band), to: locate(segment.end_band) };
  });
  const sizes = sources.map(({ from, to }) => Math.abs(to - from));
  const layout: SegmentLayout = {
    length: computeSum(sizes),
    segments: [],
    bands: [],
    centromeres: [],
    breakpoints: [],
  };
  let start = 0;
  for (const [index, { segment, bands, from, to }] of sources.entries()) {
    const [low, high, end] = [Math.min(from, to), Math.max(from, to), start + Math.abs(to - from)];
    const convertPosition = (position: number) => start + Math.abs(position - from);
    for (const band of bands.filter((candidate) => candidate.end > low && candidate.start < high)) {
      const edges = [convertPosition(Math.max(band.start, low)), convertPosition(Math.min(band.end, high))];
      layout.bands.push({ ...band, label: segment.label, start: Math.min(...edges), end: Math.max(...edges) });
    }
    const centromere = findCentromere(bands);
    if (bands.length && low <= centromere && centromere <= high) layout.centromeres.push(convertPosition(centromere));
    if (index || (bands.length && !isTelomere(segment.start_band))) layout.breakpoints.push(start);
    if (index === sources.length - 1 && bands.length && !isTelomere(segment.end_band)) layout.breakpoints.push(end);
    layout.segments.push({ ...segment, start, end });
    start = end;
  }
  // Two whole arms, or two breaks in one band, give the same position twice.
  return { ...layout, centromeres: [...new Set(layout.centromeres)], breakpoints: [...new Set(layout.breakpoints)] };
}

export const getNormalSegments = (label: string): Segment[] => [{ label, start_band: "pter", end_band: "qter" }];
