/** The view of one rearrangement's candidate chromosomes in every cell of a case, each decided with one key. */

import "./cross-cell.css";
import { useQuery } from "@tanstack/react-query";
import { Check, GitCompareArrows, Undo2 } from "lucide-react";
import { useCallback, useRef, useState } from "react";
import { Link, useSearchParams } from "react-router";
import { isEditable, useCase } from "../../../cases/context";
import { fetchEvents } from "../../../sync/cache";
import { Commands } from "../../../ui/Commands";
import { formatCount } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import { EmptyState, QueryFallback } from "../../../ui/states";
import { estimateProducts } from "../model/cell";
import { formatRearrangementName } from "../model/rearrangements";
import { REJECT_KEY } from "../rearrangement/Finding";
import { ProductsFigure } from "../rearrangement/ProductsFigure";
import {
  createProductsQuery,
  getCrossCellPath,
  isUndecided,
  type PooledRearrangement,
  usePooledRearrangements,
} from "../rearrangement/queries";
import { CandidateCard } from "./CandidateCard";
import type { Candidate } from "./candidates";

/** Return the `source` for the log: the first cell in which `entry` is confirmed, and who confirmed it there. */
function useConfirmationSource({ iscn, cells }: PooledRearrangement) {
  // Frozen, because the cells that are confirmed in this view did not lead to its proposals.
  const [sourceCell] = useState(cells.find(({ status }) => status === "confirmed"));
  const { data: events } = useQuery({
    queryKey: ["rearrangement source", sourceCell?.item, iscn],
    queryFn: () => fetchEvents(sourceCell?.item ?? "", 1),
    enabled: Boolean(sourceCell),
  });
  const event = events?.findLast(({ kind, text }) => kind === "rearrange" && text.includes(iscn));
  const action = event?.actor ? `${event.actor.name}, event ${event.number},` : "confirmed";
  return sourceCell && `${action} in ${sourceCell.name}`.slice(0, 200);
}

function Review({ entry, poolRevision }: { entry: PooledRearrangement; poolRevision: number }) {
  const { record } = useCase();
  const { iscn } = entry;
  const products = useQuery(createProductsQuery(iscn)).data?.products ?? estimateProducts(iscn);
  const source = useConfirmationSource(entry);
  const items = record.items.filter(({ trashed }) => !trashed);
  const rows = items.flatMap((item, index) =>
    entry.cells.flatMap((pooledCell) =>
      pooledCell.item === item.id ? { item, pooledCell, cellNumber: index + 1 } : [],
    ),
  );
  const [candidates, setCandidates] = useState<Record<string, Candidate>>({});
  const reportCandidate = useCallback(
    (itemId: string, candidate: Candidate) => setCandidates((previous) => ({ ...previous, [itemId]: candidate })),
    [],
  );
  const displayedCandidates = rows.map(({ item, pooledCell }) => ({
    id: item.id,
    ...(candidates[item.id] ?? pooledCell),
  }));
  const undecidedIds = displayedCandidates.filter(isUndecided).map(({ id }) => id);
  // The default is derived, because the pool can predate the user's last decision in the workspace.
  const [chosenId, setCurrentId] = useState<string>();
  const currentId = chosenId ?? undecidedIds[0];
  const currentIndex = rows.findIndex(({ item }) => item.id === currentId);

  // Undo is per cell, so the view keeps the order of its own decisions.
  const undoStack = useRef<{ itemId: string; undoDecision(): void }[]>([]);
  function handleDecision(itemId: string, undoDecision: () => void) {
    undoStack.current.push({ itemId, undoDecision });
    const laterIds = rows.slice(rows.findIndex(({ item }) => item.id === itemId) + 1).map(({ item }) => item.id);
    const remainingIds = undecidedIds.filter((id) => id !== itemId);
    setCurrentId(remainingIds.find((id) => laterIds.includes(id)) ?? remainingIds[0]);
  }
  function undoLastDecision() {
    const decision = undoStack.current.pop();
    decision?.undoDecision();
    if (decision) setCurrentId(decision.itemId);
  }
  const moveCurrent = ({ key }: KeyboardEvent) =>
    setCurrentId(
      rows.at((currentIndex + (key === "ArrowRight" ? 1 : currentIndex < 0 ? 0 : -1)) % rows.length)?.item.id,
    );
  const canEdit = isEditable(record);
  useShortcuts("Candidates", [{ keys: ["ArrowLeft", "ArrowRight"], label: "Previous or next cell", run: moveCurrent }]);

  const countStatus = (status: Candidate["status"]) =>
    displayedCandidates.filter((candidate) => candidate.status === status).length;
  return (
    <section className="cross-cell-review" aria-label={iscn}>
      <div className="toolbar">
        <h2 className="clip">{formatRearrangementName(iscn)}</h2>
        <span className="row" role="status">
          <span className="badge good">{countStatus("confirmed")} confirmed</span>
          <span className="badge">{countStatus("rejected")} rejected</span>
          {undecidedIds.length ? (
            <span className="badge warn">{undecidedIds.length} undecided</span>
          ) : (
            <span className="badge">
              <Check /> All decided
            </span>
          )}
        </span>
        <span className="spacer" />
        {canEdit && undecidedIds.length > 0 && (
          <span className="muted clip for-keyboard">
            <kbd>↵</kbd> confirms, <kbd>{REJECT_KEY}</kbd> rejects,{" "}
            {products.map((_, index) => (
              <kbd key={index}>{index + 1}</kbd>
            ))}{" "}
            takes the other homologue
          </span>
        )}
        <Commands
          group="Decisions"
          commands={
            canEdit ? [{ icon: Undo2, label: "Undo the last decision", keys: ["$mod+z"], run: undoLastDecision }] : []
          }
        />
      </div>
      <ol className="cross-cell-cards">
        {rows.map((row) => (
          <CandidateCard
            key={row.item.id}
            {...{ iscn, products, source, poolRevision, reportCandidate }}
            {...row}
            isCurrent={row.item.id === currentId}
            onSelect={() => setCurrentId(row.item.id)}
            onDecide={(undoDecision) => handleDecision(row.item.id, undoDecision)}
          />
        ))}
      </ol>
    </section>
  );
}

function ReferenceIdeograms({ iscn }: { iscn: string }) {
  const products = useQuery(createProductsQuery(iscn)).data?.products;
  return products && <ProductsFigure products={products} />;
}

function formatDecisionCounts({ cells }: PooledRearrangement) {
  const confirmedCount = cells.filter(({ status }) => status === "confirmed").length;
  const undecidedCount = cells.filter(isUndecided).length;
  if (undecidedCount && !confirmedCount) return `Undecided in ${formatCount(undecidedCount, "cell")}`;
  return `Confirmed in ${formatCount(confirmedCount, "cell")}${undecidedCount ? `, undecided in ${undecidedCount}` : ""}`;
}

export default function CrossCellPage() {
  const { record } = useCase();
  const query = usePooledRearrangements(record);
  const [params] = useSearchParams();
  // An entry leaves the pool with its last suggestion or record. It stays on screen, so that this can be undone.
  const lastEntry = useRef<PooledRearrangement>(undefined);
  if (!query.data) return <QueryFallback query={query} />;
  const { entries, revision } = query.data;
  const iscn = params.get("iscn") || lastEntry.current?.iscn;
  const pooledEntry = entries.find((entry) => entry.iscn === iscn);
  const retainedEntry = !pooledEntry && lastEntry.current?.iscn === iscn ? lastEntry.current : undefined;
  const entry = pooledEntry ?? retainedEntry ?? entries.find(({ cells }) => cells.some(isUndecided)) ?? entries[0];
  lastEntry.current = entry;
  if (!entry) {
    return (
      <EmptyState icon={GitCompareArrows} title="No rearrangement is suggested or recorded">
        <p>
          To record one, select its chromosome in a cell and press <kbd>Shift+E</kbd>. This page then shows the same
          chromosomes of every other cell.
        </p>
      </EmptyState>
    );
  }
  return (
    <>
      <aside className="cross-cell-list">
        <nav aria-label="Rearrangements">
          {(retainedEntry ? [...entries, retainedEntry] : entries).map((other) => (
            <Link
              key={other.iscn}
              to={getCrossCellPath(record.id, other.iscn)}
              replace
              aria-current={other === entry || undefined}
            >
              <strong>{formatRearrangementName(other.iscn)}</strong>
              <span className="muted">
                {other === retainedEntry ? "No longer suggested or recorded" : formatDecisionCounts(other)}
              </span>
            </Link>
          ))}
        </nav>
        <ReferenceIdeograms iscn={entry.iscn} />
      </aside>
      <Review key={entry.iscn} entry={entry} poolRevision={retainedEntry ? 0 : revision} />
    </>
  );
}
