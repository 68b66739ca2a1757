/** Helpers for the rearrangements that are recorded on, or suggested for, a cell's chromosomes. */

import type { SegmentLayout } from "./bands";
import { type Chromosome, type ChromosomesById, sortChromosomes } from "./cell";
import { computePathLength, getPointAlongPath } from "./geometry";

/** Return the classes of the segments of `products`, in order of first appearance. The index selects the colour. */
export const listOrigins = (products: { label: string; segments: { label: string }[] }[]) => [
  ...new Set([...products, ...products.flatMap(({ segments }) => segments)].map(({ label }) => label)),
];

const UNLOCATED_NAMES: Record<string, string> = { r: "Ring (r)", ace: "Acentric fragment (ace)" };

/** Return the display name of the rearrangement `iscn`. A bare symbol is unclear outside a karyotype string. */
export const formatRearrangementName = (iscn: string) => UNLOCATED_NAMES[iscn] ?? iscn;

/** Return the chromosomes of class `label` that have no confirmed rearrangement other than `iscn`. */
export const listHomologues = (chromosomes: ChromosomesById, label: string, iscn?: string) =>
  sortChromosomes(chromosomes).filter(
    ([, { answer, rearrangement }]) => answer === label && (!rearrangement?.confirmed || rearrangement.iscn === iscn),
  );

/** Return the image positions of the breakpoints in `layout`, at the same fractions of the chromosome's axis. */
export function locateBreakpoints({ axis }: Chromosome, { breakpoints, length }: SegmentLayout) {
  const axisLength = computePathLength(axis);
  return breakpoints.map((position) => getPointAlongPath(axis, (axisLength * position) / (length || 1)));
}
