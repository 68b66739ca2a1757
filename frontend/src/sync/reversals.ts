/** Undo and redo in the outbox. Each function takes the pending actions on one item, oldest first. */

import type { Action } from "../api/types";
import type { ActionEntry } from "./entries";

type Reversal = Extract<Action, { type: "undo" | "redo" }>;

/** How long the reversal of a saved edit may wait in the queue. */
const SAVED_REVERSAL_TIMEOUT_MS = 5000;

export const isReversal = (action: Action): action is Reversal => action.type === "undo" || action.type === "redo";

/** The entries that concern one edit: the edit, unless it is saved already, then its alternating undos and redos. */
type Chain = ActionEntry[];

/** Compute the top of the server's two stacks, as it will be once `entries` are applied. */
function buildStacks(entries: ActionEntry[]) {
  const stacks: Record<Reversal["type"], Chain[]> = { undo: [], redo: [] };
  const chainsById = new Map<string, Chain>();
  for (const entry of entries) {
    const { action } = entry;
    const chain = (isReversal(action) && stacks[action.type].pop()) || [];
    if (!isReversal(action)) stacks.redo = [];
    chain.push(entry);
    chainsById.set(entry.id, chain);
    stacks[action.type === "undo" ? "redo" : "undo"].push(chain);
  }
  return { stacks, chainsById };
}

const isEdit = (entry: ActionEntry) => !isReversal(entry.action);

/**
 * Return the fields of a new undo or redo entry, or undefined if a pending edit has emptied the redo stack.
 *
 * The reversal of a pending entry names it. The result of reversing a saved edit cannot be displayed until the server
 * responds, so it gets a deadline: it must not apply later, unseen.
 */
export function buildReversal(entries: ActionEntry[], type: Reversal["type"]) {
  const chain = buildStacks(entries).stacks[type].at(-1);
  if (!chain && type === "redo" && entries.some(isEdit)) return undefined;
  const action: Reversal = { type, target: chain?.at(-1)?.id };
  return { action, deadline: chain?.some(isEdit) ? undefined : Date.now() + SAVED_REVERSAL_TIMEOUT_MS };
}

/** Return `entries` without the edits that end up undone. */
export function omitUndoneEdits(entries: ActionEntry[]) {
  const { chainsById } = buildStacks(entries);
  return entries.filter((entry) => !isEdit(entry) || chainsById.get(entry.id)?.at(-1)?.action.type !== "undo");
}

/** Return the undos and redos that depend on the entry with id `entryId`. */
export function findDependentReversals(entries: ActionEntry[], entryId: string) {
  const chain = buildStacks(entries).chainsById.get(entryId) ?? [];
  return chain.slice(chain.findIndex(({ id }) => id === entryId) + 1);
}
