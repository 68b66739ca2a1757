import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ApiError } from "../api/client";
import type { OutboxEntry } from "./entries";
import { Outbox } from "./outbox";

// The API client reads `fetch` at import time.
const respondToProbe = vi.hoisted(() => {
  const respond = vi.fn(async () => Response.json({}));
  vi.stubGlobal("fetch", respond);
  return respond;
});

const createEntry = (id: string, type = "accept") => ({ id, item: "a", action: { type } }) as OutboxEntry;
const createFailingSender = (status: number) => () => Promise.reject(new ApiError(status, { detail: "No." }));

beforeEach(() => vi.useFakeTimers());
afterEach(() => {
  vi.clearAllTimers();
  localStorage.clear();
  respondToProbe.mockReset();
});

function createRecordingOutbox(namespace: string, respond: (entry: OutboxEntry) => Promise<void> = async () => {}) {
  const sentIds: string[] = [];
  const outbox = new Outbox(localStorage, namespace, (entry) => {
    sentIds.push(entry.id);
    return respond(entry);
  });
  return { outbox, sentIds };
}

test.each([0, 401, 429, 502, 503])("after status %i an action is retried before any later action", async (status) => {
  const { outbox, sentIds } = createRecordingOutbox(
    "1",
    vi.fn(async () => {}).mockImplementationOnce(createFailingSender(status)),
  );
  for (const id of ["z", "y", "x"]) outbox.addEntry(createEntry(id));
  await vi.runAllTimersAsync();
  expect(sentIds).toEqual(["z", "z", "y", "x"]);
  expect(outbox.readEntries()).toEqual([]);
});

test.each([
  { status: 403, body: "<h1>Forbidden</h1>", isRetried: true },
  { status: 404, body: undefined, isRetried: true },
  { status: 500, body: { message: "Upstream error" }, isRetried: true },
  { status: 413, body: "<h1>Request Entity Too Large</h1>", isRetried: false },
  { status: 403, body: { detail: "No." }, isRetried: false },
  { status: 500, body: { detail: "No." }, isRetried: false },
])("status $status with body $body is retried: $isRetried", async ({ status, body, isRetried }) => {
  const respond = vi.fn(async () => {}).mockRejectedValueOnce(new ApiError(status, body));
  const { outbox, sentIds } = createRecordingOutbox("1", respond);
  outbox.addEntry(createEntry("a"));
  await vi.runAllTimersAsync();
  expect([sentIds.length, outbox.readEntries().length]).toEqual(isRetried ? [2, 0] : [1, 1]);
});

function createOutboxBehindProxy() {
  const [rejectedIds, appliedIds] = [new Set(["rejected"]), [] as string[]];
  const { outbox } = createRecordingOutbox("1", async ({ id }) => {
    if (rejectedIds.has(id)) throw new ApiError(403, "<h1>Forbidden</h1>");
    appliedIds.push(id);
  });
  outbox.addEntry(createEntry("rejected"));
  outbox.addEntry(createEntry("same item"));
  outbox.addEntry({ ...createEntry("other item"), item: "b" } as OutboxEntry);
  return { outbox, rejectedIds, appliedIds };
}

test("an action that a proxy rejects delays only its own item, and is retried until it passes", async () => {
  const { outbox, rejectedIds, appliedIds } = createOutboxBehindProxy();
  await vi.advanceTimersByTimeAsync(60_000);
  expect([appliedIds, outbox.readEntries()[0]?.proxyRejection]).toEqual([
    ["other item"],
    expect.stringContaining("403"),
  ]);
  rejectedIds.clear();
  await vi.runAllTimersAsync();
  expect([appliedIds, outbox.readEntries()]).toEqual([["other item", "rejected", "same item"], []]);
});

test("no entry is skipped while a proxy rejects every request", async () => {
  respondToProbe.mockImplementation(async () => new Response("Forbidden", { status: 403 }));
  const { outbox, appliedIds } = createOutboxBehindProxy();
  await vi.advanceTimersByTimeAsync(60_000);
  expect([appliedIds, outbox.readEntries()[0]?.proxyRejection]).toEqual([[], undefined]);
});

test("a draft is stored but not sent until it is queued", async () => {
  createRecordingOutbox("1").outbox.addEntry({ ...createEntry("a"), isDraft: true });
  const { outbox, sentIds } = createRecordingOutbox("1");
  await outbox.flush();
  expect([sentIds, outbox.readEntries().length]).toEqual([[], 1]);
  outbox.addEntry(createEntry("a"));
  await outbox.flush();
  expect([sentIds, outbox.readEntries()]).toEqual([["a"], []]);
});

test("a new page sends stored entries, but only those of the same user", async () => {
  createRecordingOutbox("1", createFailingSender(0)).outbox.addEntry(createEntry("stored"));
  const [otherUserPage, sameUserPage] = [createRecordingOutbox("11"), createRecordingOutbox("1")];
  await otherUserPage.outbox.flush();
  expect([otherUserPage.sentIds, otherUserPage.outbox.readEntries()]).toEqual([[], []]);
  await sameUserPage.outbox.flush();
  expect(sameUserPage.sentIds).toEqual(["stored"]);
});

test("a rejected entry is retained and its undos and redos are discarded", async () => {
  const { outbox, sentIds } = createRecordingOutbox("1", async ({ id }) =>
    id === "refused" ? createFailingSender(409)() : undefined,
  );
  for (const queuedEntry of [
    createEntry("refused"),
    createEntry("next"),
    createEntry("undo next", "undo"),
    createEntry("undo refused", "undo"),
    createEntry("redo refused", "redo"),
  ]) {
    outbox.addEntry(queuedEntry);
  }
  await vi.runAllTimersAsync();
  expect(sentIds).toEqual(["refused", "next", "undo next"]);
  expect(createRecordingOutbox("1").outbox.readEntries()).toMatchObject([{ id: "refused", refusal: "No." }]);
});

test("an entry is not sent after its deadline", async () => {
  const { outbox, sentIds } = createRecordingOutbox("1", () => new Promise((resolve) => setTimeout(resolve, 6000)));
  for (const id of ["first", "second"]) outbox.addEntry({ ...createEntry(id, "undo"), deadline: Date.now() + 5000 });
  await vi.runAllTimersAsync();
  expect([sentIds, outbox.readEntries()]).toEqual([["first"], []]);
});
