const dateTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const formatTime = (isoTimestamp: string) => dateTimeFormat.format(new Date(isoTimestamp));

export const formatCount = (quantity: number, noun: string) =>
  `${quantity.toLocaleString()} ${noun}${quantity === 1 ? "" : "s"}`;

/** Format `probability` as a percentage, rounded down so that 0.996 is not shown as 100%. */
export const formatPercent = (probability: number) => `${Math.floor(probability * 100 + 1e-9)}%`;

/** Compare two strings in natural order: "2" before "10". */
export const compareNatural = new Intl.Collator(undefined, { numeric: true }).compare;
