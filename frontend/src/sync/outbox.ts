/** A queue of changes in the browser's storage. A change stays until the server has applied or rejected it. */

import { createStore, type StoreApi } from "zustand";
import { shallow } from "zustand/shallow";
import {
  type ApiError,
  findProxyRejection,
  isTransientError,
  MAX_PROXY_FAILURES,
  updateConnectionState,
} from "../api/client";
import { filterPendingActions, getOrderingKey, isPending, type NewEntry, type OutboxEntry } from "./entries";
import { findDependentReversals } from "./reversals";

const MAX_RETRY_DELAY_MS = 5000;
const EXPIRY_MESSAGE = "The server is not answering, so saved changes cannot be undone or redone now.";

export class Outbox {
  readonly entries: StoreApi<OutboxEntry[]> = createStore<OutboxEntry[]>(() => []);
  private isFlushing = false;
  private flushPromise = Promise.resolve();
  private retryTimer?: ReturnType<typeof setTimeout>;
  /** The number of transient errors, by entry id. */
  private readonly failureCounts = new Map<string, number>();

  /**
   * Each entry has a separate storage key, so tabs never overwrite each other. If two tabs send the same entry, the
   * server applies it once.
   */
  constructor(
    private readonly storage: Storage,
    private readonly namespace: string,
    private readonly sendEntry: (entry: OutboxEntry) => Promise<void>,
    /** Called when an entry with a deadline is removed without having been applied. */
    private readonly onDiscard?: (message: string) => void,
  ) {}

  /** Store `entry` last in the queue, replacing any entry with its id. Throws if the storage write fails. */
  addEntry(entry: NewEntry) {
    const order = Math.max(Date.now(), (this.readEntries().at(-1)?.order ?? 0) + 1);
    this.writeEntry({ ...entry, order });
    if (!entry.isDraft) void this.flush();
  }

  /** Replace the entry that has the id of `entry`, unless it has been removed, possibly by another tab. */
  updateEntry(entry: OutboxEntry) {
    if (this.storage.getItem(this.getStorageKey(entry.id))) this.writeEntry(entry);
  }

  removeEntry(id: string) {
    this.storage.removeItem(this.getStorageKey(id));
    this.readEntries();
  }

  /** Remove `entry` without sending it. */
  discardEntry(entry: OutboxEntry) {
    this.removeDependentReversals(entry);
    this.removeEntry(entry.id);
  }

  /**
   * Send the pending entries. Resolves when none remains, or after a transient error. An entry that a proxy rejects
   * delays only the entries with the same ordering key.
   */
  flush() {
    if (!this.isFlushing) this.flushPromise = this.deliverEntries();
    return this.flushPromise;
  }

  readEntries(): OutboxEntry[] {
    const keys = Array.from({ length: this.storage.length }, (_, index) => this.storage.key(index) ?? "");
    const cachedEntries = this.entries.getState();
    const cachedEntriesByJson = new Map(cachedEntries.map((entry) => [JSON.stringify(entry), entry]));
    const entries = keys
      .filter((key) => key.startsWith(this.getStorageKey("")))
      .flatMap((key) => this.storage.getItem(key) ?? [])
      // An unchanged entry keeps its object identity, which avoids a re-render.
      .map((json): OutboxEntry => cachedEntriesByJson.get(json) ?? JSON.parse(json))
      .sort((a, b) => a.order - b.order);
    if (!shallow(entries, cachedEntries)) this.entries.setState(entries, true);
    return entries;
  }

  /** Send the pending entries sequentially, oldest first. Retry with exponential backoff after a transient error. */
  private async deliverEntries() {
    this.isFlushing = true;
    clearTimeout(this.retryTimer);
    const blockedKeys = new Set<string>();
    const getNextEntry = () =>
      this.readEntries().find((entry) => isPending(entry) && !blockedKeys.has(getOrderingKey(entry)));
    try {
      for (let entry = getNextEntry(); entry; entry = getNextEntry()) {
        const error = await this.deliverEntry(entry);
        if (!error) continue;
        if (!(await this.detectProxyRejection(entry, error))) break;
        blockedKeys.add(getOrderingKey(entry));
      }
      this.scheduleRetry();
    } catch {
      this.retryTimer = setTimeout(() => this.flush(), MAX_RETRY_DELAY_MS); // the storage is full
    } finally {
      this.isFlushing = false;
    }
  }

  /** Send `entry`, and return the error if it is transient. */
  private async deliverEntry(entry: OutboxEntry) {
    if (entry.deadline && entry.deadline < Date.now()) return this.rejectEntry(entry, EXPIRY_MESSAGE);
    try {
      await this.sendEntry(entry);
      this.removeEntry(entry.id);
    } catch (error) {
      if (isTransientError(error)) return error;
      this.rejectEntry(entry, (error as Error).message);
    }
  }

  /** Record that `entry` failed with `error`, and return whether a proxy rejects it while other requests pass. */
  private async detectProxyRejection(entry: OutboxEntry, error: ApiError) {
    updateConnectionState(error);
    const failureCount = (this.failureCounts.get(entry.id) ?? 0) + 1;
    this.failureCounts.set(entry.id, failureCount);
    const proxyRejection =
      entry.proxyRejection || failureCount >= MAX_PROXY_FAILURES ? await findProxyRejection(error) : undefined;
    for (const queuedEntry of this.readEntries()) {
      if (proxyRejection && getOrderingKey(queuedEntry) !== getOrderingKey(entry)) continue;
      if (queuedEntry.deadline) this.rejectEntry(queuedEntry, EXPIRY_MESSAGE);
      else if (queuedEntry.id === entry.id) this.updateEntry({ ...queuedEntry, proxyRejection });
    }
    return Boolean(proxyRejection);
  }

  private scheduleRetry() {
    const pendingEntries = this.readEntries().filter(isPending);
    if (!pendingEntries.length) return this.failureCounts.clear();
    const failureCount = Math.max(...pendingEntries.map(({ id }) => this.failureCounts.get(id) ?? 0));
    this.retryTimer = setTimeout(() => this.flush(), Math.min(125 * 2 ** failureCount, MAX_RETRY_DELAY_MS));
  }

  /** Stop sending `entry`. */
  private rejectEntry(entry: OutboxEntry, message: string): undefined {
    if (entry.deadline) {
      this.discardEntry(entry);
      this.onDiscard?.(message);
    } else {
      this.removeDependentReversals(entry);
      this.updateEntry({ ...entry, refusal: message, proxyRejection: undefined });
    }
  }

  /** Remove the queued undos and redos of `entry`, which will have nothing to revert. */
  private removeDependentReversals(entry: OutboxEntry) {
    const itemEntries = entry.write ? [] : filterPendingActions(this.readEntries(), entry.item);
    for (const { id } of findDependentReversals(itemEntries, entry.id)) this.removeEntry(id);
  }

  private writeEntry(entry: OutboxEntry) {
    this.storage.setItem(this.getStorageKey(entry.id), JSON.stringify(entry));
    this.readEntries();
  }

  private getStorageKey(id: string) {
    return `outbox:${this.namespace}:${id}`;
  }
}
