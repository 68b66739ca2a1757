import { expect, test } from "vitest";
import type { ActionEntry } from "./entries";
import { buildReversal, omitUndoneEdits } from "./reversals";

/** Return entries with the space-separated action `types`. The id of each is its index. */
const createEntries = (types: string) =>
  (types.match(/\w+/g) ?? []).map((type, index) => ({ id: String(index), action: { type } }) as ActionEntry);

test.each([
  ["label label", "undo", "1", false],
  ["label label undo", "undo", "0", false],
  ["label label undo", "redo", "2", false],
  ["label undo redo", "undo", "2", false],
  ["label undo", "undo", undefined, true],
  ["undo", "redo", "0", true],
  ["", "redo", undefined, true],
] as const)("after '%s', %s targets entry %s", (types, type, expectedTarget, hasDeadline) => {
  const reversal = buildReversal(createEntries(types), type);
  expect([reversal?.action.target, Boolean(reversal?.deadline)]).toEqual([expectedTarget, hasDeadline]);
});

test("a pending edit leaves nothing to redo", () => {
  expect(buildReversal(createEntries("label undo label"), "redo")).toBeUndefined();
});

test("an undone edit is omitted, and a redone one is not", () => {
  const entries = omitUndoneEdits(createEntries("label swap undo undo redo join"));
  expect(entries.map(({ action }) => action.type)).toEqual(["label", "undo", "undo", "redo", "join"]);
});
