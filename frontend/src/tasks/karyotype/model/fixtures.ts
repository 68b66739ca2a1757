/** Chromosome fixtures for tests. */

import type { Chromosome, ChromosomesById } from "./cell";

/** Make a vertical rectangle, 10 wide, from y = 0 to `length`, with its centromere at a third of the length. */
export function makeChromosome(label: string, overrides: Partial<Chromosome> = {}, x = 0, length = 60): Chromosome {
  const makePoint = (dx: number, y: number): [number, number] => [x + dx, y];
  return {
    ...{
      name: "object",
      answer: label,
      confidence: 0.99,
      locked: false,
      flagged: false,
      doubtful: false,
      alternatives: [],
    },
    ...{ width: 10, angle: 0, centromere: makePoint(0, length / 3), axis: [makePoint(0, 0), makePoint(0, length)] },
    outline: [makePoint(-5, 0), makePoint(5, 0), makePoint(5, length), makePoint(-5, length)],
    ...overrides,
  };
}

export const SAMPLE_CHROMOSOMES: ChromosomesById = {
  a: makeChromosome("1", { locked: true }),
  b: makeChromosome("10", { doubtful: true, confidence: 0.5 }, 20),
  c: makeChromosome("2", { confidence: 0.95 }, 40),
  d: makeChromosome("X", { doubtful: true, flagged: true, confidence: 0.97 }, 60),
  e: makeChromosome("discarded", {}, 80),
};
