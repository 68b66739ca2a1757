/** The query cache of cases and items, and its updates from events and heartbeats. */

import { queryOptions } from "@tanstack/react-query";
import { api, queryClient, unwrapResponse } from "../api/client";
import type { LogEvent } from "../api/types";
import { applyCaseEvent, applyItemEvent, type ItemSnapshot } from "./reducer";

const REQUEST_TIMEOUT_MS = 20_000;

export const createCaseQuery = (caseId: string) =>
  queryOptions({
    queryKey: ["case", caseId],
    queryFn: () =>
      unwrapResponse(
        api.GET("/api/cases/{case_id}/", {
          params: { path: { case_id: caseId } },
          signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
        }),
      ),
  });

export const createSnapshotQuery = (itemId: string) =>
  queryOptions({
    queryKey: ["snapshot", itemId],
    // The client's types turn tuples into arrays.
    queryFn: () =>
      unwrapResponse(
        api.GET("/api/items/{item_id}/snapshot/", { params: { path: { item_id: itemId } } }),
      ) as Promise<ItemSnapshot>,
    staleTime: Number.POSITIVE_INFINITY, // events update it
    structuralSharing: false,
  });

/** Key prefixes. The complete keys end with the case's revision, so that each event causes a refetch. */
export const getCommentsKey = (itemId: string) => ["comments", itemId];
export const getReportKey = (caseId: string) => ["report", caseId];

export const fetchEvents = (itemId: string, afterRevision: number) =>
  unwrapResponse(
    api.GET("/api/items/{item_id}/events/", {
      params: { path: { item_id: itemId }, query: { after: afterRevision } },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    }),
  );

const getCachedRevision = (itemId: string) => queryClient.getQueryData(createSnapshotQuery(itemId).queryKey)?.revision;

function applyEvents(itemId: string, events: LogEvent[]) {
  queryClient.setQueryData(
    createSnapshotQuery(itemId).queryKey,
    (snapshot) => snapshot && events.reduce(applyItemEvent, snapshot),
  );
}

/** Fetch and apply events until the item's cached snapshot, if there is one, reaches `targetRevision`. */
export async function fetchMissingEvents(itemId: string, targetRevision: number) {
  for (
    let revision = getCachedRevision(itemId);
    revision !== undefined && revision < targetRevision;
    revision = getCachedRevision(itemId)
  ) {
    const events = await fetchEvents(itemId, revision);
    if (!events.length) return;
    applyEvents(itemId, events);
  }
}

/** Refetch the case if its cached revision is below `eventNumber`. */
export async function syncCaseToRevision(caseId: string, eventNumber: number) {
  const { queryKey } = createCaseQuery(caseId);
  // A request already in flight may predate the event, hence the second attempt.
  for (let attempt = 0; attempt < 2 && (queryClient.getQueryData(queryKey)?.revision ?? 0) < eventNumber; attempt++) {
    await queryClient.invalidateQueries({ queryKey }, { cancelRefetch: false });
  }
}

/** Apply `event`, received from the socket or as the response to this page's action, to the cache. */
export async function handleEvent(caseId: string, event: LogEvent) {
  const { queryKey } = createCaseQuery(caseId);
  const record = queryClient.getQueryData(queryKey);
  if (event.item) applyEvents(event.item, [event]);
  const updatedRecord = record && applyCaseEvent(record, event);
  if (updatedRecord) queryClient.setQueryData(queryKey, updatedRecord);
  else void syncCaseToRevision(caseId, event.number);
  if (event.item && event.revision) await fetchMissingEvents(event.item, event.revision);
}
