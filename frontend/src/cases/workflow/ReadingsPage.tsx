import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { Check, CheckCheck, EyeOff } from "lucide-react";
import { useState } from "react";
import { useSearchParams } from "react-router";
import { api, unwrapResponse } from "../../api/client";
import { currentUser } from "../../api/session";
import type { Case, Item, Schemas } from "../../api/types";
import { createSnapshotQuery } from "../../sync/cache";
import { useLiveItem } from "../../sync/hooks";
import { Button } from "../../ui/Button";
import { formatCount, formatPercent } from "../../ui/format";
import { useShortcuts } from "../../ui/keys";
import { EmptyState, QueryFallback } from "../../ui/states";
import { isEditable, useCase } from "../context";
import { useTask } from "../taskRegistry";
import { Conclusions, useConclusions } from "./Conclusions";
import { adoptReading, countUnresolved, Differences, isDisputed } from "./Differences";
import { buildCaseParams, isSupervisor, reportRequestError } from "./transitions";

type Agreement = Schemas["Agreement"];

const EMPTY_ARRAY: never[] = [];

/** One difference among a thousand answers must not round to 100%. */
const formatAgreement = (agreedCount: number, entityCount: number) =>
  formatPercent(agreedCount === entityCount ? 1 : Math.min(agreedCount / entityCount, 0.99));

const canResolveDifferences = (record: Case) =>
  isSupervisor(record) &&
  isEditable(record) &&
  (record.self_signing || !record.readings.some(({ reader }) => reader.id === currentUser.id));

/** The task's workspace with the case's or a reader's version of `item`, beside the list of differences. */
function ItemComparison({
  record,
  item,
  agreement,
  conclusions,
}: {
  record: Case;
  item: Item;
  agreement: Agreement;
  conclusions: Schemas["Difference"][];
}) {
  const [readerIndex, setReaderIndex] = useState<number>();
  const [activeEntityId, activateEntity] = useState(agreement.differences.find(({ settled }) => !settled)?.thing);
  const readerItem = readerIndex === undefined ? undefined : agreement.copies[readerIndex];
  const caseSnapshotQuery = useLiveItem(record.id, item).query;
  // Always refetch: a supervisor may have cached the reading before it was finished.
  const readerSnapshotQuery = useQuery({
    ...createSnapshotQuery(readerItem?.id ?? ""),
    enabled: Boolean(readerItem),
    staleTime: 0,
  });
  const query = readerItem ? readerSnapshotQuery : caseSnapshotQuery;
  const getDisplayedEntityId = ({ opinions: readerAnswers, present: currentAnswer }: Schemas["Difference"]) =>
    (readerIndex === undefined ? currentAnswer : readerAnswers[readerIndex])?.id;
  const difference = agreement.differences.find(({ thing: entityId }) => entityId === activeEntityId);
  const [selectedId, setSelectedId] = useState<string | null>(null);
  const { Workspace } = useTask(record.task);

  function selectEntity(id: string | null) {
    activateEntity(agreement.differences.find((candidate) => id && getDisplayedEntityId(candidate) === id)?.thing);
    setSelectedId(id);
  }

  return (
    <div className="item-body">
      <section className="item" aria-label={item.name}>
        <div className="toolbar">
          <Button variant="quiet" aria-pressed={!readerItem} onPress={() => setReaderIndex(undefined)}>
            The case
          </Button>
          {record.role !== "guest" &&
            record.readings.map(({ id, reader: { name } }, index) => (
              <Button
                key={id}
                variant="quiet"
                aria-pressed={readerIndex === index}
                onPress={() => setReaderIndex(index)}
              >
                {name}'s reading
              </Button>
            ))}
          <span className="spacer" />
          <h2 className="headline clip">{query.data?.hypothesis.summary.headline}</h2>
        </div>
        <div className="item-body">
          {query.data ? (
            <Workspace
              item={item.id}
              hypothesis={query.data.hypothesis}
              selectedId={difference ? (getDisplayedEntityId(difference) ?? null) : selectedId}
              selectEntity={selectEntity}
              pendingActions={EMPTY_ARRAY}
              peers={EMPTY_ARRAY}
            />
          ) : (
            <QueryFallback query={query} />
          )}
        </div>
      </section>
      <Differences
        {...{ record, item, agreement, conclusions, activeEntityId, activateEntity }}
        canResolve={canResolveDifferences(record)}
      />
    </div>
  );
}

export default function ReadingsPage() {
  const { record } = useCase();
  const [searchParams, setSearchParams] = useSearchParams();
  const query = useQuery({
    queryKey: ["agreement", record.id, record.revision],
    queryFn: () => unwrapResponse(api.GET("/api/cases/{case_id}/readings/comparison/", buildCaseParams(record))),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const conclusionsQuery = useConclusions(record);
  const agreements = query.data ?? [];
  const index = Math.max(
    agreements.findIndex(({ item }) => item === searchParams.get("item")),
    0,
  );
  const openAgreement = (target?: Agreement) => target && setSearchParams({ item: target.item }, { replace: true });
  const findItem = (agreement?: Agreement) => record.items.find(({ id }) => id === agreement?.item);
  const { itemNoun, entityNoun } = useTask(record.task);
  useShortcuts("Moving about", [
    { keys: ["PageDown", "]"], label: `Next ${itemNoun}`, run: () => openAgreement(agreements[index + 1]) },
    { keys: ["PageUp", "["], label: `Previous ${itemNoun}`, run: () => openAgreement(agreements[index - 1]) },
  ]);

  const unanimousAgreements = agreements.filter(
    (candidate) =>
      candidate.agreed === candidate.things &&
      candidate.copies.every(({ use }) => use !== "excluded") &&
      (countUnresolved(candidate) || !findItem(candidate)?.summary?.accepted),
  );
  const adoptMutation = useMutation({
    async mutationFn() {
      for (const { item } of unanimousAgreements) await adoptReading(item, record.readings[0]?.id ?? "");
    },
    onError: reportRequestError,
  });

  const [agreement, item] = [agreements[index], findItem(agreements[index])];
  if (!query.data) return <QueryFallback query={query} />;
  const conclusions = conclusionsQuery.data;
  if (!conclusions) return <QueryFallback query={conclusionsQuery} />;
  if (!agreement || !item) {
    if (conclusions.length)
      // every item is excluded
      return (
        <aside className="panel differences" aria-label="Differences">
          <Conclusions record={record} differences={conclusions} canResolve={canResolveDifferences(record)} />
        </aside>
      );
    return (
      <EmptyState icon={EyeOff} title="No two readings to compare">
        <p>Their agreement is shown here once both readers have handed theirs in.</p>
      </EmptyState>
    );
  }
  const sumAgreements = (getValue: (entry: Agreement) => number) =>
    agreements.reduce((sum, entry) => sum + getValue(entry), 0);
  const [agreedCount, entityCount, unresolvedCount] = [
    sumAgreements((entry) => entry.agreed),
    sumAgreements((entry) => entry.things),
    sumAgreements(countUnresolved) + conclusions.filter(({ settled }) => !settled).length,
  ];
  const disputedNames = conclusions.filter(isDisputed).map(({ name }) => name);
  return (
    <section className="item" aria-label="Double reading">
      <div className="toolbar">
        <h2 className="clip">
          {disputedNames.length
            ? `The readers differ on ${disputedNames.length > 1 ? `${disputedNames.length} conclusions` : disputedNames[0]}`
            : `${formatAgreement(agreedCount, entityCount)} agreement`}
        </h2>
        <span className="muted clip">
          {disputedNames.length ? "with the same answer for" : "on"} {agreedCount.toLocaleString()} of{" "}
          {formatCount(entityCount, entityNoun)}
        </span>
        <span className={`badge ${unresolvedCount ? "warn" : "good"}`}>
          {!unresolvedCount && <Check />} {unresolvedCount ? `${unresolvedCount} to settle` : "All settled"}
        </span>
        <span className="spacer" />
        {canResolveDifferences(record) && unanimousAgreements.length > 0 && (
          <Button isPending={adoptMutation.isPending} onPress={() => adoptMutation.mutate()}>
            <CheckCheck /> Take {formatCount(unanimousAgreements.length, `agreed ${itemNoun}`)}
          </Button>
        )}
        <select
          className="reading-item"
          aria-label={`Which ${itemNoun}`}
          value={index}
          onChange={({ target }) => openAgreement(agreements[Number(target.value)])}
        >
          {agreements.map((entry, optionIndex) => (
            <option key={entry.item} value={optionIndex}>
              {findItem(entry)?.name} · {countUnresolved(entry) ? `${countUnresolved(entry)} to settle` : "settled"}
            </option>
          ))}
        </select>
      </div>
      <ItemComparison key={item.id} {...{ record, item, agreement, conclusions }} />
    </section>
  );
}
