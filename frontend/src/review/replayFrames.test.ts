import { expect, test } from "vitest";
import type { LogEvent } from "../api/types";
import { appendFrames, computeNetChanges } from "./replayFrames";

const createEvent = (...changes: [thing: string, before: string | null, after: string | null, by_solver: boolean][]) =>
  ({
    changes: changes.map(([entityId, before, after, by_solver]) => ({
      thing: entityId,
      before,
      after,
      by_solver,
      confidence: 0.5,
    })),
    patch: { things: Object.fromEntries(changes.map(([entityId, , answer]) => [entityId, answer && { answer }])) },
  }) as unknown as LogEvent;

const frames = appendFrames(
  appendFrames([], [createEvent(["a", null, "7", true], ["b", null, "8", true], ["c", null, "1", true])]),
  [
    createEvent(["a", "7", "8", true], ["b", "8", "7", false]),
    createEvent(["a", "8", "7", false], ["c", "1", null, false]),
  ],
);

test("each frame holds the hypothesis of its revision", () => {
  expect(frames.map(({ hypothesis }) => Object.values(hypothesis.things).map(({ answer }) => answer))).toEqual([
    ["7", "8", "1"],
    ["8", "7", "1"],
    ["7", "7"],
  ]);
});

test("net changes omit reverted answers, and list users' changes before the solver's", () => {
  const listChanges = (fromRevision: number, toRevision: number) =>
    computeNetChanges(frames, fromRevision, toRevision).map(
      ({ thing: entityId, before, after }) => `${entityId} ${before} ${after}`,
    );
  expect(listChanges(1, 2)).toEqual(["b 8 7", "a 7 8"]);
  expect(listChanges(1, 3)).toEqual(["b 8 7", "c 1 null"]);
  expect(listChanges(2, 2)).toEqual([]);
});
