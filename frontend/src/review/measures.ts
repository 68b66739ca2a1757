import type { Schemas } from "../api/types";

export type Measure = Exclude<keyof Schemas["Measures"], "reviews">;

interface MeasureDefinition {
  name: string;
  description: string;
  /** Return the size and the suffix of the unit in which to display `value`. */
  selectUnit(value: number): [number, string];
}

export const formatDecimal = (value: number) =>
  value.toLocaleString(undefined, { maximumFractionDigits: Math.abs(value) < 10 ? 2 : 0 });

const selectCountUnit = (): [number, string] => [1, ""];

function selectTimeUnit(seconds: number): [number, string] {
  if (seconds < 120) return [1, " s"];
  if (seconds < 7200) return [60, " min"];
  return seconds < 172_800 ? [3600, " h"] : [86_400, " days"];
}

export const MEASURES: Record<Measure, MeasureDefinition> = {
  items: {
    name: "Items accepted",
    description: "Cells and pairs, on the day that each was accepted",
    selectUnit: selectCountUnit,
  },
  corrections: {
    name: "Corrections",
    description: "Actions that changed an answer, for each item",
    selectUnit: selectCountUnit,
  },
  saved: {
    name: "Saved by re-solving",
    description: "Answers that the solver mended, less those that it broke, for each item",
    selectUnit: selectCountUnit,
  },
  seconds: {
    name: "Active time",
    description: "For each item, a pause counting as 5 minutes at most",
    selectUnit: selectTimeUnit,
  },
  return_rate: {
    name: "Return rate",
    description: "Submissions returned, of those returned or signed",
    selectUnit: () => [0.01, "%"],
  },
  turnaround: {
    name: "Turnaround",
    description: "From making a case to its first signature, on average",
    selectUnit: selectTimeUnit,
  },
};

export const ALL_MEASURES = Object.keys(MEASURES) as Measure[];

export function formatMeasure(measure: Measure, value: number | null) {
  if (value === null) return "–";
  const [unitSize, unitSuffix] = MEASURES[measure].selectUnit(value);
  return formatDecimal(unitSuffix ? Math.round((10 * value) / unitSize) / 10 : value) + unitSuffix;
}

/** Return round tick values for an axis that spans zero and `values`. */
export function computeTicks(values: number[]) {
  const [minimum, maximum] = [Math.min(0, ...values), Math.max(0, ...values)];
  const approximateStep = (maximum - minimum || 1) / 4;
  const magnitude = 10 ** Math.floor(Math.log10(approximateStep));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= approximateStep) ?? 10);
  const firstIndex = Math.floor(minimum / step + 1e-9);
  const lastIndex = Math.max(Math.ceil(maximum / step - 1e-9), firstIndex + 1);
  return Array.from({ length: lastIndex - firstIndex + 1 }, (_, index) => (firstIndex + index) * step);
}
