/** The editor's form of a rearrangement: a kind, with a class and breakpoints for each chromosome involved. */

import { clamp } from "../../../canvas/view";
import { type BandLevel, getBands, locateBand } from "../model/bands";
import { LABELS } from "../model/cell";

/** `breakCounts` has the number of breakpoints that the user sets on each chromosome. */
export const KINDS = {
  t: { name: "Reciprocal translocation", symbol: "t", breakCounts: [1, 1] },
  der: { name: "Unbalanced translocation", symbol: "t", breakCounts: [1, 1] },
  rob: { name: "Robertsonian translocation", symbol: "der", breakCounts: [0, 0] },
  terminalDel: { name: "Terminal deletion", symbol: "del", breakCounts: [1] },
  interstitialDel: { name: "Interstitial deletion", symbol: "del", breakCounts: [2] },
  dup: { name: "Duplication", symbol: "dup", breakCounts: [2] },
  inv: { name: "Inversion", symbol: "inv", breakCounts: [2] },
  ins: { name: "Insertion", symbol: "ins", breakCounts: [1, 2] },
  i: { name: "Isochromosome", symbol: "i", breakCounts: [1] },
  idic: { name: "Isodicentric", symbol: "idic", breakCounts: [1] },
  dic: { name: "Dicentric", symbol: "dic", breakCounts: [1, 1] },
  r: { name: "Ring", symbol: "r", breakCounts: [2] },
  add: { name: "Added material", symbol: "add", breakCounts: [1] },
};

export type Kind = keyof typeof KINDS;
export interface Site {
  label: string;
  /** The breakpoints that are set so far. */
  bands: string[];
}
export interface Draft {
  kind: Kind;
  sites: Site[];
}

/** The classes in ISCN's order, in which the sex chromosomes come first. */
export const ISCN_CLASSES = ["X", "Y", ...LABELS.filter((label) => /^\d/.test(label))];

/** Return `draft` as `kind`, keeping the classes and breakpoints that it can. `spareLabels` fill any further sites. */
export function changeKind({ sites }: Pick<Draft, "sites">, kind: Kind, spareLabels: string[] = []): Draft {
  return {
    kind,
    sites: KINDS[kind].breakCounts.map((breakCount, index) => ({
      label: sites[index]?.label ?? spareLabels[index] ?? "",
      bands: sites[index]?.bands.filter((band) => !/^[pq]10$/.test(band)).slice(0, breakCount) ?? [],
    })),
  };
}

/** Return the ISCN string of `draft`, in ISCN's order, or "" while a class or a breakpoint is missing. */
export function formatDraft({ kind, sites }: Draft) {
  const { symbol, breakCounts } = KINDS[kind];
  if (sites.some(({ label, bands }, index) => !label || bands.length !== breakCounts[index])) return "";
  function formatBands({ label, bands }: Site) {
    if (kind === "rob") return "q10";
    if (kind === "i") return `${bands[0]?.[0]}10`;
    const locate = (band: string) => locateBand("850", label, band);
    return bands.toSorted((a, b) => locate(a) - locate(b)).join("");
  }
  const getRank = ({ label }: Site) => ISCN_CLASSES.indexOf(label);
  // An insertion names its recipient first.
  const orderedSites = kind === "ins" ? sites : sites.toSorted((a, b) => getRank(a) - getRank(b));
  const labels = orderedSites.map(({ label }) => label).join(";");
  const prefix = kind === "der" ? `der(${sites[0]?.label})` : "";
  return `${prefix}${symbol}(${labels})(${orderedSites.map(formatBands).join(";")})`;
}

/** Return the draft that the typed `text` describes, or undefined if the form cannot express it. */
export function parseDraft(text: string): Draft | undefined {
  const match = /^(?:der\((\w+)\))?([a-z]+)\(([\w;]+)\)\(([pq\d.;]+)\)$/.exec(text.replaceAll(/\s/g, ""));
  if (!match) return undefined;
  const [, derivativeLabel, symbol, labels = "", breaks = ""] = match;
  const sites = labels.split(";").map((label, index) => ({
    label,
    bands: [...(breaks.split(";")[index]?.match(/[pq][\d.]+/g) ?? [])],
  }));
  if (sites.some(({ label }) => !ISCN_CLASSES.includes(label))) return undefined;
  if ((symbol === "der" || symbol === "rob") && breaks === "q10;q10" && sites.length === 2)
    return changeKind({ sites }, "rob");
  const breakCounts = sites.map(({ bands }) => bands.length).join();
  const kind = (Object.keys(KINDS) as Kind[]).find(
    (name) =>
      KINDS[name].symbol === symbol &&
      KINDS[name].breakCounts.join() === breakCounts &&
      (name === "der") === Boolean(derivativeLabel),
  );
  return kind && { kind, sites: derivativeLabel && sites[0]?.label !== derivativeLabel ? sites.toReversed() : sites };
}

/** Return the band at `position`, or the band `offset` bands from it, on the ideogram of `label`. */
export function findBandAt(level: BandLevel, label: string, position: number, offset = 0) {
  const bands = getBands(level, label);
  const index = bands.findLastIndex(({ start }) => start <= Math.max(position, 0));
  return bands[clamp(index + offset, 0, bands.length - 1)]?.name ?? "";
}

/**
 * Return the chromosome id for each of `productLabels`, or undefined where the user has yet to choose. `preferredIds`
 * are matched by class. A single remaining one is taken as the single remaining product, since a derivative is often
 * misclassified.
 */
export function assignProducts(
  productLabels: string[],
  chosenIds: (string | undefined)[],
  preferredIds: string[],
  labelsById: Record<string, string>,
) {
  const unusedIds = new Set(preferredIds.filter((id) => id in labelsById && !chosenIds.includes(id)));
  const ids = productLabels.map((label, index) => {
    const id = chosenIds[index] ?? [...unusedIds].find((candidate) => labelsById[candidate] === label);
    if (id) unusedIds.delete(id);
    return id && id in labelsById ? id : undefined;
  });
  const isUnambiguous = unusedIds.size === 1 && ids.filter((id) => !id).length === 1 && !chosenIds.some(Boolean);
  return isUnambiguous ? ids.map((id) => id ?? [...unusedIds][0]) : ids;
}
