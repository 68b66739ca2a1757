/** The current user's outbox, connected to the API. */

import { useStore } from "zustand";
import { queryClient, useConnection } from "../api/client";
import { currentUser, urlPrefix } from "../api/session";
import { showErrorNotice, showInfoNotice } from "../ui/Notices";
import { createCaseQuery, createSnapshotQuery, fetchMissingEvents } from "./cache";
import { isPending, type NewEntry, type OutboxEntry } from "./entries";
import { Outbox } from "./outbox";
import { sendEntry } from "./requests";

export const outbox: Outbox = new Outbox(
  localStorage,
  `${urlPrefix}/${currentUser.id}`,
  (entry) => sendEntry(entry, outbox),
  showInfoNotice,
);

addEventListener("online", () => outbox.flush());
addEventListener("storage", () => outbox.readEntries());
addEventListener("focus", () => outbox.flush());
void outbox.flush();

export const useOutbox = () => useStore(outbox.entries);

/** Add `entry` to the outbox, or show an error if the browser's storage is full. */
export function storeEntry(entry: NewEntry) {
  const caseName = queryClient.getQueryData(createCaseQuery(entry.case).queryKey)?.name;
  try {
    outbox.addEntry({ caseName, ...entry });
  } catch {
    showErrorNotice("That change was not made: this browser has no room to keep it.");
  }
}

/** Queue the rejected `entry` again. An action moves to the latest revision, since the user has seen the conflict. */
export async function retryEntry(entry: OutboxEntry) {
  const retriedEntry = { ...entry, refusal: undefined };
  if (!retriedEntry.write) {
    const query = createSnapshotQuery(retriedEntry.item);
    await queryClient.prefetchQuery(query);
    await fetchMissingEvents(retriedEntry.item, Number.POSITIVE_INFINITY).catch(() => undefined);
    retriedEntry.revision = queryClient.getQueryData(query.queryKey)?.revision ?? retriedEntry.revision;
  }
  // The entry may have been dismissed or retried during those requests.
  if (outbox.readEntries().some(({ id, refusal }) => id === entry.id && refusal)) storeEntry(retriedEntry);
}

function describeUnsavedEntry(entry: OutboxEntry) {
  const subject = [entry.description ?? "A change", entry.itemName && `in ${entry.itemName}`].filter(Boolean).join(" ");
  if (entry.refusal) return `${subject} was refused. ${entry.refusal} Retry it or dismiss it first.`;
  if (entry.proxyRejection) return `${subject} is not saved. ${entry.proxyRejection}`;
  if (entry.isDraft) return `${subject} is not saved. Save it or discard it first.`;
  const cause = useConnection.getState().state === "signed out" ? "you are signed out" : "the server cannot be reached";
  return `${subject} is not saved yet, because ${cause}.`;
}

/**
 * Send the pending changes. Throw a user-facing error if a change to case `caseId` is still unsaved, unless
 * `isRelevant` rejects it.
 */
export async function waitUntilSaved(caseId: string, isRelevant = (_: OutboxEntry) => true) {
  const getUnsavedEntries = () => outbox.readEntries().filter((entry) => entry.case === caseId && isRelevant(entry));
  if (getUnsavedEntries().some(isPending)) await outbox.flush();
  const [unsavedEntry] = getUnsavedEntries();
  if (unsavedEntry) throw new Error(describeUnsavedEntry(unsavedEntry));
}
