import { useMutation } from "@tanstack/react-query";
import { Check, CircleCheckBig } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api } from "../../api/client";
import type { Case, Item, Schemas } from "../../api/types";
import { Avatar } from "../../ui/Avatar";
import { Button } from "../../ui/Button";
import { EmptyState } from "../../ui/states";
import { Conclusions } from "./Conclusions";
import { applyTransition, buildItemParams, reportRequestError } from "./transitions";

type Difference = Schemas["Difference"];

const PAGE_SIZE = 100;

export const countUnresolved = ({ differences }: Schemas["Agreement"]) =>
  differences.filter((difference) => !difference.settled).length;

export const isDisputed = ({ opinions: [first, second] }: Difference) => first?.answer !== second?.answer;

export const adoptReading = (itemId: string, readingId: string) =>
  applyTransition(
    api.POST("/api/items/{item_id}/adopt/", { ...buildItemParams({ id: itemId }), body: { reading: readingId } }),
  );

interface Props {
  record: Case;
  item: Item;
  agreement: Schemas["Agreement"];
  conclusions: Difference[];
  /** Whether the current user may resolve differences. */
  canResolve: boolean;
  activeEntityId?: string;
  activateEntity(entityId: string): void;
}

function DifferenceEntry({
  difference,
  record,
  item,
  canResolve,
  activeEntityId,
  activateEntity,
}: Props & { difference: Difference }) {
  const { thing: entityId, name, opinions: readerAnswers, present: currentAnswer, settled: isResolved } = difference;
  const resolveMutation = useMutation({
    mutationFn: (answer: string | null) =>
      applyTransition(
        api.POST("/api/items/{item_id}/settle/", { ...buildItemParams(item), body: { thing: entityId, answer } }),
      ),
    onError: reportRequestError,
  });
  const attributedAnswers = readerAnswers.map((readerAnswer, index) => ({
    ...readerAnswer,
    reader: record.readings[index]?.reader,
  }));
  const answers = new Map([...readerAnswers, currentAnswer].map((readerAnswer) => [readerAnswer.answer, readerAnswer]));
  return (
    <li className="difference" aria-label={name} aria-current={entityId === activeEntityId || undefined}>
      <div className="row">
        <button type="button" className="clip spacer" onClick={() => activateEntity(entityId)}>
          {name}
        </button>
        <span className={`badge ${isResolved ? "good" : ""}`}>
          {isResolved && <Check />} {isResolved ? "Settled" : `Now ${currentAnswer.text}`}
        </span>
      </div>
      <div className="row">
        {[...answers.values()].map(({ answer, text, possible: isApplicable }) => {
          const readers = attributedAnswers.flatMap(
            (attributed) => (attributed.answer === answer && attributed.reader) || [],
          );
          return (
            <Button
              key={answer}
              aria-pressed={isResolved && answer === currentAnswer.answer}
              aria-disabled={!canResolve || !isApplicable}
              data-impossible={(canResolve && !isApplicable) || undefined}
              onPress={() => {
                activateEntity(entityId);
                if (canResolve && isApplicable && !resolveMutation.isPending) resolveMutation.mutate(answer);
              }}
            >
              {readers.map((reader) => (
                <Avatar key={reader.id} user={reader} />
              ))}
              {readers.length ? text : `Keep ${text}`}
            </Button>
          );
        })}
      </div>
      {canResolve &&
        !isResolved &&
        entityId === activeEntityId &&
        readerAnswers.some(({ possible: isApplicable }) => !isApplicable) && (
          <small className="muted">
            A reader has other objects here. Take their whole reading, or{" "}
            <Link to={`/cases/${record.id}/items/${item.id}`}>edit the case</Link>.
          </small>
        )}
    </li>
  );
}

export function Differences(props: Props) {
  const { record, item, agreement, conclusions, canResolve } = props;
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE);
  const adoptMutation = useMutation({
    mutationFn: (readingId: string) => adoptReading(item.id, readingId),
    onError: reportRequestError,
  });
  const groups = {
    "The readers differ": agreement.differences.filter(isDisputed),
    "Both differ from the case": agreement.differences.filter((difference) => !isDisputed(difference)),
  };
  return (
    <aside className="panel differences" aria-label="Differences">
      {record.readings.map(({ id, reader }, index) => {
        const readerItem = agreement.copies[index];
        return (
          <div key={id} className="row">
            <Avatar user={reader} />
            <div className="spacer">
              <strong>{reader.name}</strong>
              <p className="muted">
                {readerItem?.use === "excluded" ? `Excluded it: ${readerItem.use_reason}` : readerItem?.headline}
              </p>
            </div>
            {canResolve && (
              <Button
                aria-label={`Take all of ${reader.name}'s reading`}
                isDisabled={adoptMutation.isPending}
                onPress={() => adoptMutation.mutate(id)}
              >
                Take all
              </Button>
            )}
          </div>
        );
      })}
      <Conclusions {...{ record, canResolve }} differences={conclusions} />
      {!agreement.differences.length && !conclusions.length && (
        <EmptyState icon={CircleCheckBig} title="Both readers agree with the case" />
      )}
      {Object.entries(groups).map(
        ([title, differences]) =>
          differences.length > 0 && (
            <section key={title}>
              <h3>{title}</h3>
              <ol>
                {differences.slice(0, visibleCount).map((difference) => (
                  <DifferenceEntry key={difference.thing} difference={difference} {...props} />
                ))}
              </ol>
              {differences.length > visibleCount && (
                <Button onPress={() => setVisibleCount(visibleCount + PAGE_SIZE)}>Show more</Button>
              )}
            </section>
          ),
      )}
      {canResolve &&
        !countUnresolved(agreement) &&
        conclusions.every(({ settled }) => settled) &&
        !item.summary?.accepted && (
          <p className="notice">
            Nothing is left to settle here.{" "}
            <Link to={`/cases/${record.id}/items/${item.id}`}>Open it to accept it</Link>.
          </p>
        )}
    </aside>
  );
}
