import { expect, test } from "vitest";
import type { Case, LogEvent } from "../api/types";
import { applyCaseEvent, applyItemEvent, applyMergePatch, type ItemSnapshot } from "./reducer";

const createEvent = (revision: number, patch: object) =>
  ({ item: "a", number: revision + 2, revision, patch }) as LogEvent;
const initialSnapshot = {
  id: "a",
  revision: 1,
  hypothesis: { things: { c1: { answer: "7" } } },
} as unknown as ItemSnapshot;

test("a merge patch replaces, removes and adds keys, and preserves the identity of unchanged values", () => {
  const target = { unchanged: { deep: 1 }, list: [1, 2], removed: 1, inner: { a: 1, b: 2 } };
  const merged = applyMergePatch(target, { list: [3], removed: null, inner: { b: null, c: 3 } });
  expect(merged).toEqual({ unchanged: { deep: 1 }, list: [3], inner: { a: 1, c: 3 } });
  expect(merged.unchanged).toBe(target.unchanged);
  expect(target.inner).toEqual({ a: 1, b: 2 });
});

test("duplicate events, out-of-order events and events of other items are ignored", () => {
  const [secondEvent, thirdEvent] = [
    createEvent(2, { things: { c1: { answer: "8" } } }),
    createEvent(3, { next: "c1" }),
  ];
  const finalSnapshot = [
    thirdEvent,
    { ...thirdEvent, item: "b", revision: 2 },
    secondEvent,
    secondEvent,
    thirdEvent,
    secondEvent,
  ].reduce(applyItemEvent, initialSnapshot);
  expect(finalSnapshot.revision).toBe(3);
  expect(finalSnapshot.hypothesis).toEqual({ things: { c1: { answer: "8" } }, next: "c1" });
});

test("a case applies the next event locally, and requires a refetch after a gap", () => {
  const record = {
    revision: 3,
    items: [{ id: "a", revision: 1, summary: { headline: "46,XX", to_check: 2 } }],
  } as Case;
  expect(applyCaseEvent(record, createEvent(2, { summary: { to_check: 1 } }))).toEqual({
    revision: 4,
    items: [{ id: "a", revision: 2, summary: { headline: "46,XX", to_check: 1 } }],
  });
  expect(applyCaseEvent(record, createEvent(3, {}))).toBeUndefined();
});
