import type { Case, LogEvent, Snapshot } from "../api/types";

type JsonObject = Record<string, unknown>;

const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Apply the JSON merge patch (RFC 7386) `patch` to a copy of `target`. Unchanged values keep their identity. */
export function applyMergePatch<T extends object>(target: T, patch: JsonObject): T {
  const merged: JsonObject = { ...(target as JsonObject) };
  for (const [key, value] of Object.entries(patch)) {
    const previousValue = merged[key];
    if (value === null) delete merged[key];
    else merged[key] = isObject(value) && isObject(previousValue) ? applyMergePatch(previousValue, value) : value;
  }
  return merged as T;
}

/** A snapshot, with the event that produced it if this page received that event. */
export type ItemSnapshot = Snapshot & { event?: LogEvent };

/** Apply `event` only if it is the next revision of `snapshot`, so duplicate and out-of-order events are ignored. */
export function applyItemEvent(snapshot: ItemSnapshot, event: LogEvent): ItemSnapshot {
  if (event.item !== snapshot.id || event.revision !== snapshot.revision + 1) return snapshot;
  const hypothesis = applyMergePatch(snapshot.hypothesis, event.patch);
  // A worker's event that changes nothing on screen must not hide what the solver last moved.
  const isInvisible = event.kind === "refreshed" && !Object.keys(event.patch).length;
  return {
    ...snapshot,
    revision: event.revision,
    model: event.model,
    hypothesis,
    event: isInvisible ? snapshot.event : event,
  };
}

/** Return `record` after `event`, or undefined if the case must be refetched from the server. */
export function applyCaseEvent(record: Case, event: LogEvent): Case | undefined {
  if (event.number <= record.revision) return record;
  const item = record.items.find(({ id }) => id === event.item);
  if (event.number > record.revision + 1 || !event.revision || !item?.summary) return undefined;
  const summary = applyMergePatch(item.summary, (event.patch.summary as JsonObject | undefined) ?? {});
  const updatedItem = { ...item, revision: event.revision, summary };
  return {
    ...record,
    revision: event.number,
    items: record.items.map((candidate) => (candidate === item ? updatedItem : candidate)),
  };
}
