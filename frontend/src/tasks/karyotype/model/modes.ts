/** Review modes ("ways of working" in the interface): what a correction confirms, and which chromosome is next. */

import {
  type Chromosome,
  type ChromosomesById,
  getLabelsById,
  isStructureUndecided,
  isSuggested,
  sortChromosomes,
} from "./cell";

export const REVIEW_MODES = {
  free: { name: "Free", hint: "Drag a chromosome, or select it and type its class." },
  passive: { name: "Passive", hint: "Walk in order with →. A correction confirms all before it." },
  active: { name: "Active, least sure first", hint: "Answer each question with one key." },
  surest: { name: "Active, surest first", hint: "Answer each question with one key." },
  offline: { name: "Offline", hint: "Only the chromosome that you move changes class." },
};

export type ReviewMode = keyof typeof REVIEW_MODES;

export const isActiveMode = (mode: ReviewMode) => mode === "active" || mode === "surest";

/** Build the `seen` and `resolve` fields of an action that corrects or confirms the chromosomes `ids`. */
export function buildCorrectionFields(mode: ReviewMode, chromosomes: ChromosomesById, ids: string[]) {
  const sortedEntries = sortChromosomes(chromosomes);
  const targetIndex = mode === "passive" ? sortedEntries.findIndex(([id]) => ids.includes(id)) : 0;
  const precedingEntries = sortedEntries
    .slice(0, Math.max(targetIndex, 0))
    .filter(([, chromosome]) => !chromosome.locked && !isStructureUndecided(chromosome));
  return { seen: getLabelsById(precedingEntries), resolve: mode !== "offline" };
}

/** Return the confidence in the answer to the open question about `chromosome`: its structure, or else its class. */
function getConfidence(chromosome: Chromosome) {
  if (isSuggested(chromosome)) return chromosome.rearrangement?.probability ?? 0;
  return chromosome.warning === "structure" ? 0.5 : chromosome.confidence;
}

/**
 * Return the id of the next chromosome to review, if any. In free mode it is the next doubtful one after `currentId`.
 */
export function findNextToReview(
  mode: ReviewMode,
  chromosomes: ChromosomesById,
  currentId?: string | null,
): string | undefined {
  const sortedEntries = sortChromosomes(chromosomes);
  const undecidedEntries = sortedEntries.filter(([, { locked, doubtful }]) => !locked || doubtful);
  if (mode === "active")
    undecidedEntries.sort(([, a], [, b]) => +b.doubtful - +a.doubtful || getConfidence(a) - getConfidence(b));
  if (mode === "surest") undecidedEntries.sort(([, a], [, b]) => getConfidence(b) - getConfidence(a));
  if (mode === "passive" || isActiveMode(mode)) return undecidedEntries[0]?.[0];
  const startIndex = sortedEntries.findIndex(([id]) => id === currentId) + 1;
  return [...sortedEntries.slice(startIndex), ...sortedEntries.slice(0, startIndex)].find(
    ([, { doubtful }]) => doubtful,
  )?.[0];
}
