import { queryOptions, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { useMatch } from "react-router";
import { api, queryClient, unwrapResponse } from "../../../api/client";
import type { Case, Schemas } from "../../../api/types";
import { useCase } from "../../../cases/context";
import { createSnapshotQuery } from "../../../sync/cache";
import type { Product } from "../model/cell";

export type PooledRearrangement = Schemas["CaseRearrangement"];
export type PooledCell = PooledRearrangement["cells"][number];

const POOL_REFETCH_DELAY_MS = 300;
const POOL_TIMEOUT_MS = 30_000;
const PRODUCTS_TIMEOUT_MS = 5000;

/** The products of the rearrangement `iscn`. The query fails with the parser's message if `iscn` is invalid. */
export const createProductsQuery = (iscn: string) =>
  queryOptions({
    queryKey: ["rearrangement products", iscn],
    queryFn: () =>
      unwrapResponse(
        api.GET("/api/rearrangement/", {
          params: { query: { iscn } },
          signal: AbortSignal.timeout(PRODUCTS_TIMEOUT_MS),
        }),
      ),
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 3_600_000, // pending actions are drawn from this cache during an outage
    retry: false,
  });

export const getCachedProducts = (iscn: string): Product[] | undefined =>
  queryClient.getQueryData(createProductsQuery(iscn).queryKey)?.products;

/**
 * Fetch the case's pooled rearrangements, and refetch them once its revision has settled. The key has no revision, so
 * the last response remains available during an outage. `data.revision` is the case's revision before the request.
 */
export function usePooledRearrangements({ id, revision }: Case, enabled = true) {
  const query = useQuery({
    queryKey: ["pooled rearrangements", id],
    async queryFn() {
      const params = { path: { case_id: id } };
      const request = api.GET("/api/cases/{case_id}/rearrangements/", {
        params,
        signal: AbortSignal.timeout(POOL_TIMEOUT_MS),
      });
      return { revision, entries: await unwrapResponse(request) };
    },
    staleTime: Number.POSITIVE_INFINITY,
    refetchInterval: ({ state }) => (state.error ? 5000 : false),
    enabled,
  });
  const { data, refetch, isFetching, isError } = query;
  const shouldRefetch = enabled && data !== undefined && data.revision < revision && !isFetching && !isError;
  useEffect(() => {
    if (!shouldRefetch) return;
    const timer = setTimeout(() => refetch(), POOL_REFETCH_DELAY_MS);
    return () => clearTimeout(timer);
  }, [shouldRefetch, revision, refetch]);
  return query;
}

/** Return whether a cell awaits a decision. A cell that lacks a product's class has no candidate to decide on. */
export const isUndecided = ({ status, chromosomes }: Pick<PooledCell, "status" | "chromosomes">) =>
  (status === "suggested" || status === "candidate") && chromosomes.length > 0;

export const isUndecidedIn = ({ cells }: PooledRearrangement, itemId: string) =>
  cells.some((cell) => cell.item === itemId && isUndecided(cell));

/** Return the `source` of an action that confirms a suggestion of the model that analysed item `itemId`. */
export const describeModelSource = (itemId: string) =>
  `model ${queryClient.getQueryData(createSnapshotQuery(itemId).queryKey)?.model ?? "of unknown version"}`;

export const getCrossCellPath = (caseId: string, iscn: string) =>
  `/cases/${caseId}/rearrangements?${new URLSearchParams({ iscn })}`;

/** Return whether the workspace shows the current state of the case, unlike replay or a colleague's reading. */
export const useIsLiveWorkspace = () => Boolean(useMatch("/cases/:caseId/items/:itemId"));

/** Return the case's rearrangements that are undecided in any cell, or undefined unless they are loaded and `enabled`. */
export function useUndecidedRearrangements(enabled: boolean) {
  const { data } = usePooledRearrangements(useCase().record, enabled);
  return enabled ? data?.entries.filter(({ cells }) => cells.some(isUndecided)) : undefined;
}

/**
 * Return the entry that another cell confirmed, if it has the same products `ids` in cell `itemId`. One cell's
 * breakpoints are imprecise, and cells form a clone only if their strings are identical.
 */
export const findConfirmedEntry = (entries: PooledRearrangement[], itemId: string, ids: string[]) =>
  entries.find(
    ({ cells }) =>
      cells.some(({ status }) => status === "confirmed") &&
      cells.some(
        (cell) => cell.item === itemId && cell.status === "suggested" && cell.chromosomes.join() === ids.join(),
      ),
  );
