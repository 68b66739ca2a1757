/** Pagination and links for the audit log and the list of review flags. */

import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Button } from "../ui/Button";
import { QueryFallback } from "../ui/states";

interface Page<Row> {
  results: Row[];
  next: number | null;
}

export function usePages<Row>(queryKey: unknown[], fetchPage: (before?: number) => Promise<Page<Row>>) {
  const query = useInfiniteQuery({
    queryKey: ["review", ...queryKey],
    queryFn: ({ pageParam }) => fetchPage(pageParam),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page.next,
    placeholderData: keepPreviousData,
  });
  return { query, rows: query.data?.pages.flatMap(({ results }) => results) };
}

interface PagedTableProps<Row> {
  pages: ReturnType<typeof usePages<Row>>;
  columns: string[];
  emptyState: ReactNode;
  children(row: Row): ReactNode;
}

export function PagedTable<Row>({ pages: { query, rows }, columns, emptyState, children }: PagedTableProps<Row>) {
  if (!rows) return <QueryFallback query={query} />;
  if (!rows.length && !query.hasNextPage) return emptyState;
  return (
    <>
      <div className="card listing">
        <table className="table">
          <thead>
            <tr>
              {columns.map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>{rows.map(children)}</tbody>
        </table>
      </div>
      {query.hasNextPage && (
        <div className="row">
          <Button isPending={query.isFetchingNextPage} onPress={() => query.fetchNextPage()}>
            Show earlier
          </Button>
          {query.isFetchNextPageError && <span role="alert">{query.error.message}</span>}
        </div>
      )}
    </>
  );
}

interface EventLocation {
  case: string | null;
  item: string | null;
  revision: number | null;
  thing?: string;
}

/** Return the path of the event's revision in replay, or the case's path if the event has no revision. */
export function buildEventPath({ case: caseId, item, revision, thing: entityId }: EventLocation) {
  if (!revision) return `/cases/${caseId}`;
  return `/cases/${caseId}/replay/${item}?${new URLSearchParams({ at: `${revision}`, ...(entityId && { thing: entityId }) })}`;
}
