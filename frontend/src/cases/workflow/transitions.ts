/** Helpers for workflow transitions. The response to a transition is the updated case. */

import { queryOptions } from "@tanstack/react-query";
import { api, queryClient, unwrapResponse } from "../../api/client";
import { currentUser, isRoleAtLeast } from "../../api/session";
import type { Case, Schemas } from "../../api/types";
import { createCaseQuery } from "../../sync/cache";
import { showErrorNotice } from "../../ui/Notices";

/** The fields that a case and its worklist row have in common. */
export type CaseSummary = Omit<Schemas["WorklistRow"], "size">;

export const buildCaseParams = ({ id }: { id: string }) => ({ params: { path: { case_id: id } } });
export const buildItemParams = ({ id }: { id: string }) => ({ params: { path: { item_id: id } } });

export const invalidateWorklists = () => queryClient.invalidateQueries({ queryKey: ["cases"] });

type TransitionRequest = Promise<{ data?: Case; error?: unknown; response: Response }>;

export async function applyTransition(request: TransitionRequest) {
  const record = await unwrapResponse(request);
  // The socket may already have delivered a later revision.
  queryClient.setQueryData(createCaseQuery(record.id).queryKey, (cachedRecord) =>
    cachedRecord && cachedRecord.revision > record.revision ? cachedRecord : record,
  );
  void invalidateWorklists();
}

export const reportRequestError = (error: Error) => showErrorNotice(error.message);

/** Apply a transition and show any error as a notice, for callers that have no dialog. */
export const tryTransition = (request: TransitionRequest) => applyTransition(request).catch(reportRequestError);

export const createChoicesQuery = (record: CaseSummary) =>
  queryOptions({
    queryKey: ["choices", record.id],
    queryFn: () => unwrapResponse(api.GET("/api/cases/{case_id}/choices/", buildCaseParams(record))),
  });

/** Return whether the current user belongs to the case's clinic. False if the case is only shared with theirs. */
export const isMember = ({ clinic }: CaseSummary) => currentUser.clinics.some(({ id }) => id === clinic);

export const isSupervisor = ({ role }: CaseSummary) => isRoleAtLeast(role, "supervisor");

/** Return the reason why the current user cannot sign the submitted case, or undefined if they can. */
export const getSigningBlockReason = ({ analysts, self_signing }: Case) =>
  !self_signing && analysts.some(({ id }) => id === currentUser.id)
    ? "You worked on this case, so another supervisor must sign it."
    : undefined;
