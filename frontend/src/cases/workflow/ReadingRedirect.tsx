import { useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Navigate } from "react-router";
import { LoadingState } from "../../ui/states";
import { createWorklistQuery } from "./views";

/** A case is hidden from its blind readers. Redirects such a reader to their copy, and shows others `children`. */
export function ReadingRedirect({ caseId, children }: { caseId: string; children: ReactNode }) {
  const query = useInfiniteQuery({ ...createWorklistQuery({ original: caseId }), gcTime: 0 });
  const reading = query.data?.pages[0]?.results[0];
  if (reading) return <Navigate to={`/cases/${reading.id}`} replace />;
  return query.isFetched ? children : <LoadingState />;
}
