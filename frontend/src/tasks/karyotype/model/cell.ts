/** The displayed cell: the server's hypothesis, with the user's pending actions applied optimistically. */

import type { Action, Schemas } from "../../../api/types";

export type Cell = Schemas["CellHypothesis"];
export type Chromosome = Schemas["CellThing"];
export type ChromosomesById = Cell["things"];
export type Note = Schemas["CellNote"];
export type Rearrangement = NonNullable<Chromosome["rearrangement"]>;
export type Segment = Rearrangement["segments"][number];
/** A chromosome that a rearrangement produces. `label` is the class that it is displayed in. */
export type Product = Pick<Rearrangement, "name" | "segments"> & { label: string };
export type CellAction = Extract<
  Action,
  | { chromosome: string }
  | { chromosomes: string[] }
  | Schemas["CellAdd" | "CellCheckStructure" | "CellConfirm" | "CellCount" | "CellRegion" | "Accept"]
>;
export type DisplayAdjustment = Omit<Schemas["CellAdjust"], "type" | "chromosomes">;

export const MARKER = "mar";
export const DISCARDED = "discarded";

const parseRows = (rows: string[]) => rows.map((row) => row.split("|").map((group) => group.split(" ")));

/** The karyogram's rows. Each row is a list of Denver groups, and each group a list of classes. */
export const KARYOGRAM_ROWS = parseRows([
  "1 2 3|4 5",
  "6 7 8 9 10 11 12",
  "13 14 15|16 17 18",
  `19 20|21 22|X Y|${MARKER}`,
]);
/** The same classes in shorter rows, so that bands stay visible on a phone. */
export const NARROW_KARYOGRAM_ROWS = parseRows([
  "1 2 3",
  "4 5|6 7",
  "8 9 10 11",
  "12|13 14 15",
  "16 17 18|19 20",
  `21 22|X Y|${MARKER}`,
]);
export const LABELS = [...KARYOGRAM_ROWS.flat(2), DISCARDED];

export const formatLabelTitle = (label: string) =>
  ({ [MARKER]: "Marker", [DISCARDED]: "Discarded" })[label] ?? `Chromosome ${label}`;

/**
 * Return [id, chromosome] entries in karyogram order. Within a class, a user's order comes first, then the normal
 * homologues, then the derivatives. Ties are broken by id, so the order is stable.
 */
export function sortChromosomes(chromosomes: ChromosomesById): [string, Chromosome][] {
  const getRank = (chromosome: Chromosome) => LABELS.indexOf(chromosome.answer);
  const getPosition = ({ order, rearrangement }: Chromosome) => order ?? (rearrangement ? 2e6 : 1e6);
  return Object.entries(chromosomes).sort(
    ([firstId, first], [secondId, second]) =>
      getRank(first) - getRank(second) || getPosition(first) - getPosition(second) || (firstId < secondId ? -1 : 1),
  );
}

export const isSuggested = ({ rearrangement }: Chromosome) => Boolean(rearrangement && !rearrangement.confirmed);

/** Return whether a user has yet to decide if `chromosome` is rearranged. */
export const isStructureUndecided = (chromosome: Chromosome) =>
  isSuggested(chromosome) || chromosome.warning === "structure";

/** Estimate the products of `iscn` from its first symbol, without segments. Only the server derives them exactly. */
export function estimateProducts(iscn: string): Product[] {
  const [, symbol, labelList] = /^\+?([a-z ]+)\(([^)]+)\)/.exec(iscn) ?? [];
  if (!symbol || !labelList) return [];
  const labels = labelList.split(";");
  return (symbol === "t" || symbol === "ins") && labels.length > 1
    ? labels.filter((label) => label !== "?").map((label) => ({ name: `der(${label})`, label, segments: [] }))
    : [{ name: `${symbol}(${labelList})`, label: labels[0] ?? "", segments: [] }];
}

export const getLabelsById = (entries: [string, Chromosome][]) =>
  Object.fromEntries(entries.map(([id, { answer: label }]) => [id, label]));

type ProductLookup = (iscn: string) => Product[] | undefined;

/**
 * Return a copy of `chromosomes` with `actions` applied, as the server will apply them, but without solving.
 * `findProducts` returns the products of a rearrangement, if the server has already sent them.
 */
export const applyActions = (chromosomes: ChromosomesById, actions: CellAction[], findProducts?: ProductLookup) =>
  actions.reduce((previous, action) => applyAction(previous, action, findProducts), chromosomes);

function applyAction(previous: ChromosomesById, action: CellAction, findProducts?: ProductLookup): ChromosomesById {
  const chromosomes = { ...previous };
  function updateChromosome(id: string, getChanges: (chromosome: Chromosome) => Partial<Chromosome>) {
    const chromosome = chromosomes[id];
    if (chromosome) chromosomes[id] = { ...chromosome, ...getChanges(chromosome) };
  }
  function lockLabel(id: string, label: string) {
    const isMoved = chromosomes[id]?.answer !== label;
    if (isMoved && chromosomes[id]?.rearrangement) clearStructure([id]);
    updateChromosome(id, (chromosome) => ({
      order: isMoved ? undefined : chromosome.order,
      answer: label,
      confidence: 1,
      locked: true,
      doubtful: isSuggested(chromosome),
      flagged: false,
      warning: undefined,
      alternatives: chromosome.alternatives.filter(([alternativeLabel]) => alternativeLabel !== label),
    }));
  }
  /** Remove the rearrangements of `ids` from all of their products. */
  function clearStructure(ids: string[]) {
    for (const id of ids.flatMap((targetId) => previous[targetId]?.rearrangement?.chromosomes ?? targetId))
      updateChromosome(id, (chromosome) => ({
        rearrangement: undefined,
        warning: chromosome.warning === "structure" ? undefined : chromosome.warning,
        doubtful: chromosome.doubtful && !isStructureUndecided(chromosome),
      }));
  }

  if ("seen" in action) for (const [id, label] of Object.entries(action.seen ?? {})) lockLabel(id, label);
  if (action.type === "label") lockLabel(action.chromosome, action.label);
  if (action.type === "swap") {
    const [firstId = "", secondId = ""] = action.chromosomes;
    lockLabel(firstId, chromosomes[secondId]?.answer ?? DISCARDED);
    lockLabel(secondId, action.seen?.[firstId] ?? previous[firstId]?.answer ?? DISCARDED);
  }
  if (action.type === "unlock") for (const id of action.chromosomes) updateChromosome(id, () => ({ locked: false }));
  if (action.type === "reject" || action.type === "rearrange") clearStructure(action.chromosomes);
  if (action.type === "rearrange") {
    const { iscn, chromosomes: productIds } = action;
    const products = findProducts?.(iscn) ?? estimateProducts(iscn);
    for (const [index, id] of productIds.entries()) {
      const { rearrangement: suggestion, answer = MARKER } = previous[id] ?? {};
      const isSameProduct = suggestion?.iscn === iscn && suggestion.chromosomes[index] === id;
      const {
        name = iscn,
        segments = [],
        label = answer,
      } = isSameProduct ? { ...suggestion, label: answer } : { ...products[index] };
      const rearrangement = { iscn, name, segments, chromosomes: productIds, confirmed: true, probability: 1 };
      lockLabel(id, LABELS.includes(label) ? label : answer);
      updateChromosome(id, () => ({ rearrangement }));
    }
  }
  if (action.type === "reorder")
    for (const [order, id] of action.chromosomes.entries()) updateChromosome(id, () => ({ order }));
  if (action.type === "annotate") updateChromosome(action.chromosome, () => ({ notes: action.notes }));
  if (action.type === "adjust") {
    const { type: _, chromosomes: chromosomeIds, ...adjustment } = action;
    for (const id of chromosomeIds)
      updateChromosome(id, (chromosome) => ({
        ...(adjustment as Partial<Chromosome>),
        axis: orientAxis(chromosome, adjustment),
      }));
  }
  return chromosomes;
}

/** Return `axis` ordered from the p arm, which is the uppermost tip after `adjustment`. */
function orientAxis({ axis, angle }: Chromosome, adjustment: DisplayAdjustment) {
  const [[x0, y0] = [0, 0], [x1, y1] = [0, 0]] = [axis[0], axis.at(-1)];
  const radians = ((adjustment.angle ?? angle) * Math.PI) / 180;
  return (y1 - y0) * Math.cos(radians) < (x1 - x0) * Math.sin(radians) ? axis.toReversed() : axis;
}
