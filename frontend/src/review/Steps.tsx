import { Pencil, WandSparkles } from "lucide-react";
import type { Hypothesis } from "../api/types";
import { useCase } from "../cases/context";
import { useTask } from "../cases/taskRegistry";
import { formatCount, formatPercent } from "../ui/format";
import { scrollIntoView } from "../ui/scroll";
import { FlagKindBadge, type ReviewFlag } from "./flagKinds";
import { type Change, describeChange, type ReplayFrame } from "./replayFrames";

const MAX_LISTED_CHANGES = 100;
const timeFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

interface ChangesProps {
  changes: Change[];
  earlierHypothesis: Hypothesis;
  laterHypothesis: Hypothesis;
  selectEntity(entityId: string): void;
}

/** Lists `changes` in two groups: the users' first, then the solver's. */
export function Changes({ changes, earlierHypothesis, laterHypothesis, selectEntity }: ChangesProps) {
  const task = useTask(useCase().record.task);
  return [false, true].map((isBySolver) => {
    const groupChanges = changes.filter(({ by_solver }) => by_solver === isBySolver);
    if (!groupChanges.length) return null;
    const title = isBySolver ? "By the solver" : "By hand";
    return (
      <section key={title} className="changes" aria-label={title} data-solver={isBySolver || undefined}>
        <h3 className="row">
          {isBySolver ? <WandSparkles /> : <Pencil />} {title}
        </h3>
        {groupChanges.slice(0, MAX_LISTED_CHANGES).map((change) => {
          const { name, before, after } = describeChange(task, change, earlierHypothesis, laterHypothesis);
          return (
            <button key={change.thing} type="button" onClick={() => selectEntity(change.thing)}>
              <span className="clip spacer">{name}</span>
              {before}
              {change.confidence !== null && <small className="muted">{formatPercent(change.confidence)}</small>}→{" "}
              <strong>{after}</strong>
            </button>
          );
        })}
        {groupChanges.length > MAX_LISTED_CHANGES && (
          <p className="muted">and {formatCount(groupChanges.length - MAX_LISTED_CHANGES, "other")}</p>
        )}
      </section>
    );
  });
}

interface StepsProps {
  frames: ReplayFrame[];
  currentRevision: number;
  setRevision(revision: number): void;
  flags: ReviewFlag[];
  selectEntity(entityId: string): void;
}

export function Steps({ frames, currentRevision, setRevision, flags, selectEntity }: StepsProps) {
  return (
    <ol className="steps">
      {frames.map(({ event, hypothesis }, index) => {
        const [isCurrent, earlierHypothesis] = [index + 1 === currentRevision, frames[index - 1]?.hypothesis];
        return (
          <li key={event.number} ref={isCurrent ? scrollIntoView : undefined} aria-current={isCurrent && "step"}>
            <button type="button" onClick={() => setRevision(index + 1)}>
              <span>
                <strong>{event.actor?.name ?? "StructIP"}</strong> {event.text}
              </span>
              <small className="muted">
                Step {index + 1} · {timeFormat.format(new Date(event.created))}
              </small>
              {flags.map(({ id, kind, revision }) => revision === index + 1 && <FlagKindBadge key={id} kind={kind} />)}
            </button>
            {isCurrent && earlierHypothesis && (
              <Changes changes={event.changes} laterHypothesis={hypothesis} {...{ earlierHypothesis, selectEntity }} />
            )}
          </li>
        );
      })}
    </ol>
  );
}
