/** The entries of the outbox. They are stored as JSON in `localStorage` and outlive an upgrade: do not rename fields. */

import type { Action, Item, Schemas } from "../api/types";

interface BaseEntry {
  id: string;
  case: string;
  caseName?: string;
  itemName?: string;
  /** What the user did, for display. */
  description?: string;
  order: number;
  /** If set, the entry is never retried or retained, and is not sent after this time, in epoch milliseconds. */
  deadline?: number;
  /** Text that the user is still editing. It is stored, but not sent. */
  isDraft?: boolean;
  /** The server's error message. It is stored until dismissed, so that closing the tab cannot hide a rejection. */
  refusal?: string;
  /** Set while a proxy rejects this entry but passes other requests. The entry is still retried. */
  proxyRejection?: string;
}

/** An action on an item's hypothesis. */
export interface ActionEntry extends BaseEntry {
  item: string;
  revision: number;
  action: Action;
  write?: undefined;
}

/** A change that is not an action. Each request is idempotent. A draft is never sent: its field turns it into a change. */
export type Write =
  | { type: "draft"; item?: string; text: string }
  | { type: "comment"; item: string; text: string; thing: string }
  | { type: "resolution"; item: string; comment: string; resolved: boolean }
  | { type: "use"; item: string; use: Item["use"]; reason?: string }
  | { type: "cellDetails"; item: string; details: Schemas["CellDetailsRequest"] }
  | ({ type: "reportText" } & Schemas["ReportTextRequest"]);

export interface WriteEntry<Type extends Write["type"] = Write["type"]> extends BaseEntry {
  write: Extract<Write, { type: Type }>;
  action?: undefined;
}

export type OutboxEntry = ActionEntry | WriteEntry;
export type NewEntry = Omit<ActionEntry, "order"> | Omit<WriteEntry, "order">;

/** Return whether `entry` is waiting to be sent. */
export const isPending = (entry: OutboxEntry) => !entry.refusal && !entry.isDraft;

/** Return a key that is equal for entries that must be applied in order. */
export function getOrderingKey(entry: OutboxEntry) {
  const { write } = entry;
  if (!write) return entry.item;
  if (write.type === "use" || write.type === "cellDetails") return `${write.type}:${write.item}`;
  // Comments are independent, and saving a field's text removes its earlier entries.
  return write.type === "resolution" ? `resolution:${write.comment}` : entry.id;
}

/** Return the entries of case `caseId` whose write has the given `type`, oldest first. */
export const filterWrites = <Type extends Write["type"]>(entries: OutboxEntry[], caseId: string, type: Type) =>
  entries.filter((entry) => entry.case === caseId && entry.write?.type === type) as WriteEntry<Type>[];

/** Return the pending actions on item `itemId`, oldest first. */
export const filterPendingActions = (entries: OutboxEntry[], itemId: string) =>
  entries.filter((entry): entry is ActionEntry => !entry.write && entry.item === itemId && isPending(entry));
