import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, unwrapResponse } from "../../../api/client";
import type { Case, Schemas } from "../../../api/types";
import { getReportKey } from "../../../sync/cache";

export type Report = Schemas["CaseReport"];
export type CellResult = Schemas["CellResult"];

/** Fetch the case's report, and refetch it at each new revision. */
export function useReport({ id, revision }: Case, enabled = true) {
  return useQuery({
    queryKey: [...getReportKey(id), revision],
    queryFn: () => unwrapResponse(api.GET("/api/cases/{case_id}/report/", { params: { path: { case_id: id } } })),
    placeholderData: keepPreviousData,
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
    enabled,
  });
}

const DEBOUNCE_MS = 200;

/** Validate `typedText` on the server, debounced. The result for an earlier string is never returned. */
export function useIscnCheck({ id, revision }: Case, typedText: string) {
  const [debouncedText, setDebouncedText] = useState(typedText);
  useEffect(() => {
    const timer = setTimeout(() => setDebouncedText(typedText), DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [typedText]);
  const { data } = useQuery({
    queryKey: ["iscn check", id, revision, debouncedText],
    queryFn: () =>
      unwrapResponse(
        api.POST("/api/cases/{case_id}/report/check/", {
          params: { path: { case_id: id } },
          body: { text: debouncedText },
        }),
      ),
    enabled: Boolean(debouncedText.trim()),
    staleTime: Number.POSITIVE_INFINITY,
  });
  return debouncedText === typedText ? data : undefined;
}
