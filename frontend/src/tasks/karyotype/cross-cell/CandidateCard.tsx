import { Check, X } from "lucide-react";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { Link, useLocation, useNavigate } from "react-router";
import type { Item } from "../../../api/types";
import { isEditable, useCase } from "../../../cases/context";
import { useLiveItem } from "../../../sync/hooks";
import { Button } from "../../../ui/Button";
import { formatPercent } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import { scrollIntoView } from "../../../ui/scroll";
import { QueryFallback } from "../../../ui/states";
import { applyActions, type Cell, type CellAction, type Product } from "../model/cell";
import { useCellImage } from "../model/hooks";
import { REJECT_KEY } from "../rearrangement/Finding";
import { ProductsFigure } from "../rearrangement/ProductsFigure";
import { describeModelSource, getCachedProducts, type PooledCell } from "../rearrangement/queries";
import { type Candidate, resolveCandidate, switchHomologue } from "./candidates";

interface Props {
  iscn: string;
  products: Product[];
  /** The confirmation in another cell that led to this proposal, if any. */
  source?: string;
  item: Item;
  cellNumber: number;
  pooledCell: PooledCell;
  /** The case revision that `pooledCell` reflects. */
  poolRevision: number;
  isCurrent: boolean;
  reportCandidate(itemId: string, candidate: Candidate): void;
  onSelect(): void;
  onDecide(undoDecision: () => void): void;
}

function StatusBadge({
  candidate: { status, chromosomes },
  probability,
}: {
  candidate: Candidate;
  probability: number;
}) {
  if (status === "confirmed" || status === "rejected") {
    return (
      <span className={`badge ${status === "confirmed" ? "good" : ""}`}>
        {status === "confirmed" ? <Check /> : <X />} {status === "confirmed" ? "Confirmed" : "Rejected"}
      </span>
    );
  }
  if (!chromosomes.length) return <span className="badge">No candidate</span>;
  const name = status === "suggested" ? "Suggested" : "Undecided";
  return (
    <span className="badge warn">{probability ? `${name}, ${formatPercent(Math.min(probability, 0.99))}` : name}</span>
  );
}

/** The candidate products of `iscn` in one cell, each beside its homologue. The current card handles the keys. */
export function CandidateCard(props: Props) {
  const { iscn, products, item, cellNumber, pooledCell, isCurrent, reportCandidate } = props;
  const [{ record }, navigate] = [useCase(), useNavigate()];
  const { query, pendingActions, dispatchAction } = useLiveItem(record.id, item);
  const hypothesis = query.data?.hypothesis as Cell | undefined;
  const { query: imageQuery, cellImage } = useCellImage(item.id, hypothesis);
  const chromosomes = useMemo(
    () => applyActions(hypothesis?.things ?? {}, pendingActions as CellAction[], getCachedProducts),
    [hypothesis, pendingActions],
  );

  const lastEvent = query.data?.event;
  const isRejectedSincePool = lastEvent?.kind === "reject" && lastEvent.number > props.poolRevision;
  const candidate = hypothesis
    ? resolveCandidate(iscn, pooledCell, chromosomes, pendingActions as CellAction[], isRejectedSincePool)
    : pooledCell;
  const { status } = candidate;
  useLayoutEffect(() => reportCandidate(item.id, candidate), [item.id, status, candidate.chromosomes.length]);

  const [chosenIds, setChosenIds] = useState<string[]>();
  const ids = chosenIds && status !== "confirmed" ? chosenIds : candidate.chromosomes;
  // Deciding would replace another confirmed record of these chromosomes, which this card does not show.
  const isAvailable = (id: string) => {
    const { confirmed, iscn: recordedIscn } = chromosomes[id]?.rearrangement ?? {};
    return id in chromosomes && (!confirmed || recordedIscn === iscn);
  };
  const canDecide = isEditable(record) && Boolean(cellImage) && ids.length > 0 && ids.every(isAvailable);
  const canSwitch = canDecide && status !== "confirmed";

  // An undo must use the revision of its own time, not that of the decision.
  const latestDispatch = useRef(dispatchAction);
  latestDispatch.current = dispatchAction;
  function submitDecision(newStatus: "confirmed" | "rejected") {
    if (!canDecide || status === newStatus) return;
    const source = status === "suggested" || !props.source ? describeModelSource(item.id) : props.source;
    if (newStatus === "confirmed")
      dispatchAction({ type: "rearrange", iscn, chromosomes: ids, source }, `Confirm ${iscn}`);
    else
      dispatchAction(
        { type: "reject", chromosomes: [...new Set([...candidate.chromosomes, ...ids])] },
        `Reject ${iscn}`,
      );
    setChosenIds(ids);
    props.onDecide(() => latestDispatch.current({ type: "undo" }));
  }
  function switchProduct({ key }: KeyboardEvent) {
    const productIndex = Number(key) - 1;
    const labels = [products[productIndex]?.label, chromosomes[candidate.chromosomes[productIndex] ?? ""]?.answer];
    if (canSwitch) setChosenIds(switchHomologue(chromosomes, iscn, ids, productIndex, labels));
  }
  const cellPath = `/cases/${record.id}/items/${item.id}`;
  const decisionShortcuts = [
    { keys: ["Enter"], label: "Confirm, and go to the next", run: () => submitDecision("confirmed") },
    { keys: [REJECT_KEY], label: "Reject, and go to the next", run: () => submitDecision("rejected") },
    { keys: products.map((_, index) => `${index + 1}`), label: "Take the other homologue", run: switchProduct },
  ];
  useShortcuts(
    "The current cell",
    isCurrent
      ? [
          ...(isEditable(record) ? decisionShortcuts : []),
          { keys: ["o"], label: "Open it", run: () => navigate(cellPath) },
        ]
      : [],
  );
  const element = useRef<HTMLLIElement>(null);
  const locationKey = useLocation().key;
  // The focus follows the current card. After each navigation it leaves the link, which would handle Enter.
  useEffect(() => {
    if (!isCurrent) return;
    element.current?.focus({ preventScroll: true });
    scrollIntoView(element.current);
  }, [isCurrent, locationKey]);

  const suggestion = Object.values(chromosomes).find(
    ({ rearrangement }) => rearrangement?.iscn === iscn,
  )?.rearrangement;
  return (
    <li
      ref={element}
      tabIndex={-1}
      aria-label={`Cell ${cellNumber}`}
      aria-current={isCurrent || undefined}
      data-status={status}
      data-banding={hypothesis?.banding}
      onPointerDown={props.onSelect}
    >
      <div className="row">
        <Link className="clip" to={cellPath}>
          <strong>{cellNumber}</strong> {item.name}
        </Link>
        <span className="spacer" />
        <StatusBadge candidate={candidate} probability={suggestion?.probability ?? pooledCell.probability} />
      </div>
      {cellImage ? (
        <ProductsFigure
          {...{ cellImage, chromosomes }}
          products={products.map((product, index) =>
            status === "rejected" || !ids.length
              ? { label: product.label, name: product.label, segments: [], id: ids[index] }
              : { ...product, id: ids[index] },
          )}
          hidesIdeograms
          onChoose={canSwitch ? (index, id) => setChosenIds(ids.with(index, id)) : undefined}
        />
      ) : (
        <QueryFallback query={hypothesis ? imageQuery : query} />
      )}
      {isEditable(record) && (
        <div className="row">
          <span className="spacer" />
          <Button
            isDisabled={!canDecide || status === "rejected"}
            preventFocusOnPress
            onPress={() => submitDecision("rejected")}
          >
            <X /> Reject
          </Button>
          <Button
            variant={isCurrent ? "primary" : undefined}
            isDisabled={!canDecide || status === "confirmed"}
            preventFocusOnPress
            onPress={() => submitDecision("confirmed")}
          >
            <Check /> Confirm
          </Button>
        </div>
      )}
    </li>
  );
}
