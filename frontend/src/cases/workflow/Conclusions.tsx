import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { Check } from "lucide-react";
import { api, unwrapResponse } from "../../api/client";
import type { Case, Schemas } from "../../api/types";
import { Avatar } from "../../ui/Avatar";
import { Button } from "../../ui/Button";
import { applyTransition, buildCaseParams, reportRequestError } from "./transitions";

type Difference = Schemas["Difference"];

/** Fetch the differences that are not about one entity: the case's texts, and which items are excluded. */
export const useConclusions = (record: Case) =>
  useQuery({
    queryKey: ["conclusions", record.id, record.revision],
    queryFn: () => unwrapResponse(api.GET("/api/cases/{case_id}/readings/conclusions/", buildCaseParams(record))),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });

interface Props {
  record: Case;
  canResolve: boolean;
}

function ConclusionEntry({ record, canResolve, difference }: Props & { difference: Difference }) {
  const { thing, name, opinions, present, settled } = difference;
  const { mutate, isPending } = useMutation({
    mutationFn: (answer: string) =>
      applyTransition(
        api.POST("/api/cases/{case_id}/readings/settle/", { ...buildCaseParams(record), body: { thing, answer } }),
      ),
    onError: reportRequestError,
  });
  const choices = new Map([...opinions, present].map(({ answer, text }) => [answer ?? "", text]));
  return (
    <li className="difference conclusion" aria-label={name}>
      <div className="row">
        <strong className="clip spacer">{name}</strong>
        <span className={`badge ${settled ? "good" : "warn"}`}>
          {settled && <Check />} {settled ? "Settled" : "To settle"}
        </span>
      </div>
      {[...choices].map(([answer, text]) => (
        <Button
          key={answer}
          aria-pressed={settled && answer === present.answer}
          aria-disabled={!canResolve}
          onPress={() => canResolve && !isPending && mutate(answer)}
        >
          {record.readings.map(
            ({ id, reader }, index) => opinions[index]?.answer === answer && <Avatar key={id} user={reader} />,
          )}
          {answer === present.answer && <span className="badge">Now</span>}
          <span dir="auto">{text}</span>
        </Button>
      ))}
    </li>
  );
}

export function Conclusions({ differences, ...props }: Props & { differences: Difference[] }) {
  if (!differences.length) return null;
  return (
    <section>
      <h3>The case as a whole</h3>
      <ol>
        {differences.map((difference) => (
          <ConclusionEntry key={difference.thing} difference={difference} {...props} />
        ))}
      </ol>
    </section>
  );
}
