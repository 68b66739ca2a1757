import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { Link } from "react-router";
import { api, unwrapResponse } from "../api/client";
import type { Case, Item, Schemas } from "../api/types";
import { Button } from "../ui/Button";
import { formatCount, formatTime } from "../ui/format";
import { QueryFallback } from "../ui/states";

const PAGE_SIZE = 500;

function EntryText({
  entry: { actor, text, created, changes },
  itemName,
}: {
  entry: Schemas["Entry"];
  itemName?: string;
}) {
  const solverChangeCount = actor ? changes.filter((change) => change.by_solver).length : 0;
  return (
    <>
      <p>
        <strong>{actor?.name ?? "StructIP"}</strong> {text}
      </p>
      <small className="muted">
        {formatTime(created)}
        {itemName && ` · ${itemName}`}
        {solverChangeCount > 0 && ` · the solver changed ${formatCount(solverChangeCount, "other")}`}
      </small>
    </>
  );
}

/** The history of `item`, or of the whole case if `item` is undefined, without the events up to number `after`. */
export function History({ record, item, after = 0 }: { record: Case; item?: Item; after?: number }) {
  const query = useInfiniteQuery({
    queryKey: ["history", record.id, item?.id, record.revision],
    queryFn: ({ pageParam }) =>
      unwrapResponse(
        api.GET("/api/cases/{case_id}/history/", {
          params: { path: { case_id: record.id }, query: { item: item?.id, before: pageParam } },
        }),
      ),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page[PAGE_SIZE - 1]?.number,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const entries = query.data?.pages.flat() ?? [];
  const newEntries = entries.filter(({ number }) => number > after);
  return (
    <>
      {item && (
        <div className="row">
          <h2 className="spacer">History</h2>
          <Link className="button" to={`/cases/${record.id}/replay/${item.id}`}>
            <Play /> Replay
          </Link>
        </div>
      )}
      {!query.data && <QueryFallback query={query} />}
      <ol className="history">
        {newEntries.map((entry) => (
          <li key={entry.number}>
            <EntryText
              entry={entry}
              itemName={item ? undefined : record.items.find(({ id }) => id === entry.item)?.name}
            />
          </li>
        ))}
      </ol>
      {query.hasNextPage && newEntries.length === entries.length && (
        <Button onPress={() => query.fetchNextPage()}>Earlier</Button>
      )}
    </>
  );
}
