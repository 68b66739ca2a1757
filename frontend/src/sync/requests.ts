/** The request for each kind of outbox entry, and the update of the cache with its response. */

import { ApiError, api, queryClient, unwrapResponse } from "../api/client";
import { watchActionJob } from "../api/jobs";
import { currentUser } from "../api/session";
import { showInfoNotice } from "../ui/Notices";
import { createCaseQuery, getCommentsKey, getReportKey, handleEvent } from "./cache";
import { type ActionEntry, filterWrites, type OutboxEntry, type WriteEntry } from "./entries";
import type { Outbox } from "./outbox";
import { isReversal } from "./reversals";

/** A stalled connection raises no error. */
const createTimeoutSignal = () => AbortSignal.timeout(15_000);

const refetchCase = (caseId: string) => queryClient.invalidateQueries({ queryKey: createCaseQuery(caseId).queryKey });

async function sendAction({ id, case: caseId, item, revision, action }: ActionEntry) {
  const request = api.POST("/api/items/{item_id}/actions/", {
    params: { path: { item_id: item } },
    body: { id, revision, action, author: currentUser.id },
    signal: createTimeoutSignal(),
  });
  watchActionJob(id, request);
  const event = await unwrapResponse(request);
  await handleEvent(caseId, event);
  if (isReversal(action)) showInfoNotice(`You ${event.text}.`);
}

/** Throw a 401 error if another user has signed in from another tab. Only actions have an `author` field for this. */
async function checkAuthor() {
  const user = await unwrapResponse(api.GET("/api/me/", { signal: createTimeoutSignal() }));
  if (user.id !== currentUser.id) throw new ApiError(401, { detail: "Someone else is signed in." });
}

async function sendReportText(entry: WriteEntry<"reportText">, outbox: Outbox) {
  const { type: _, ...body } = entry.write;
  const params = { path: { case_id: entry.case } };
  const report = await unwrapResponse(
    api.POST("/api/cases/{case_id}/report/text/", { params, body, signal: createTimeoutSignal() }),
  );
  queryClient.setQueriesData({ queryKey: getReportKey(entry.case) }, report);
  await refetchCase(entry.case);
  // Later edits of the field are now based on the saved text, which the server may have normalised.
  const savedText = body.field === "iscn" && !report.edited ? "" : report[body.field];
  for (const otherEntry of filterWrites(outbox.readEntries(), entry.case, "reportText")) {
    if (otherEntry.write.field !== body.field) continue;
    if (otherEntry.order < entry.order)
      outbox.removeEntry(otherEntry.id); // rejected, and now superseded
    else if (otherEntry.id !== entry.id)
      outbox.updateEntry({ ...otherEntry, write: { ...otherEntry.write, was: savedText } });
  }
}

async function sendWrite(entry: WriteEntry, outbox: Outbox) {
  const { write } = entry;
  if (write.type === "draft") throw new Error("A draft cannot be sent.");
  await checkAuthor();
  if (write.type === "reportText") return sendReportText({ ...entry, write }, outbox);
  const [path, signal] = [{ item_id: write.item }, createTimeoutSignal()];
  if (write.type === "use") {
    const body = { use: write.use, reason: write.reason };
    await unwrapResponse(api.POST("/api/items/{item_id}/use/", { params: { path }, body, signal }));
  } else if (write.type === "cellDetails") {
    await unwrapResponse(api.POST("/api/items/{item_id}/details/", { params: { path }, body: write.details, signal }));
  } else {
    const request =
      write.type === "comment"
        ? api.POST("/api/items/{item_id}/comments/", {
            params: { path },
            body: { id: entry.id, text: write.text, thing: write.thing },
            signal,
          })
        : api.PUT("/api/items/{item_id}/comments/{comment_id}/", {
            params: { path: { ...path, comment_id: write.comment } },
            body: { resolved: write.resolved },
            signal,
          });
    queryClient.setQueriesData({ queryKey: getCommentsKey(write.item) }, await unwrapResponse(request));
  }
  await refetchCase(entry.case);
}

/** Send `entry`, and resolve when the cache holds its result. */
export const sendEntry = (entry: OutboxEntry, outbox: Outbox) =>
  entry.write ? sendWrite(entry, outbox) : sendAction(entry);
