import "./replay.css";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeft, ArrowLeftRight, GitCompareArrows, History } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { Link, useNavigate, useParams, useSearchParams } from "react-router";
import { api, queryClient, unwrapResponse } from "../api/client";
import { isRoleAtLeast } from "../api/session";
import type { Item } from "../api/types";
import { useCase } from "../cases/context";
import { Summary } from "../cases/Summary";
import { prefetchWorkspace, useTask } from "../cases/taskRegistry";
import { fetchEvents } from "../sync/cache";
import { Button } from "../ui/Button";
import { Options } from "../ui/Field";
import { formatTime } from "../ui/format";
import { useShortcuts } from "../ui/keys";
import { EmptyState, QueryFallback } from "../ui/states";
import { usePages } from "./lists";
import { appendFrames, computeNetChanges, type ReplayFrame } from "./replayFrames";
import { Changes, Steps } from "./Steps";
import { Timeline } from "./Timeline";

const EMPTY_ARRAY: never[] = [];

/** Return the query of the item's frames. It fetches only missing events, also when the revision advances. */
function useReplayFrames({ id, revision }: Item) {
  const queryKey = ["replay frames", id];
  const query = useQuery({
    queryKey,
    async queryFn() {
      let frames = queryClient.getQueryData<ReplayFrame[]>(queryKey) ?? [];
      while (frames.length < revision) {
        const events = await fetchEvents(id, frames.length);
        if (!events.length) break;
        frames = appendFrames(frames, events);
      }
      return frames;
    },
    structuralSharing: false,
  });
  const { data, refetch } = query;
  useEffect(() => void (data && data.length < revision && refetch()), [data, revision, refetch]);
  return query;
}

function useReviewFlags(item: Item) {
  const { record } = useCase();
  const { query, rows } = usePages(["item flags", item.id, item.revision], async (before) => {
    if (!isRoleAtLeast(record.role, "supervisor")) return { results: [], next: null };
    const query = { case: record.id, item: item.id, checked: true, before };
    return unwrapResponse(api.GET("/api/review/pointers/", { params: { query } }));
  });
  const { hasNextPage, isFetching, isError, fetchNextPage } = query;
  useEffect(() => void (hasNextPage && !isFetching && !isError && fetchNextPage()));
  return rows ?? EMPTY_ARRAY;
}

/** Return the current and the pinned revision. They are written to the URL after a debounce delay. */
function useReplayPosition(lastRevision: number) {
  const [params, setParams] = useSearchParams();
  const parseRevisionParam = (name: string) =>
    Math.min(Math.max(Math.trunc(Number(params.get(name))) || 0, 0), lastRevision) || undefined;
  const [currentRevision, setRevision] = useState(parseRevisionParam("at") ?? 1);
  const [pinnedRevision, setPinnedRevision] = useState(parseRevisionParam("with"));
  const expectedSearch = `at=${currentRevision}${pinnedRevision ? `&with=${pinnedRevision}` : ""}`;
  useEffect(() => {
    if (`${params}` === expectedSearch) return;
    const timer = setTimeout(() => setParams(expectedSearch, { replace: true }), 400);
    return () => clearTimeout(timer);
  }, [expectedSearch, params, setParams]);
  return {
    currentRevision,
    setRevision,
    pinnedRevision,
    setPinnedRevision,
    linkedEntityId: params.get("thing"),
  };
}

function Replay({ item, frames }: { item: Item; frames: ReplayFrame[] }) {
  const { record } = useCase();
  const navigate = useNavigate();
  const { Workspace, itemNoun } = useTask(record.task);
  const { currentRevision, setRevision, pinnedRevision, setPinnedRevision, linkedEntityId } = useReplayPosition(
    frames.length,
  );
  const [selectedId, selectEntity] = useState(linkedEntityId);
  const flags = useReviewFlags(item);
  const [fromRevision, toRevision] = [
    Math.min(currentRevision, pinnedRevision ?? currentRevision),
    Math.max(currentRevision, pinnedRevision ?? currentRevision),
  ];
  const changes = useMemo(
    () => computeNetChanges(frames, fromRevision, toRevision),
    [frames, fromRevision, toRevision],
  );
  const { event, hypothesis } = frames[currentRevision - 1] as ReplayFrame;
  const [earlierHypothesis, laterHypothesis] = [fromRevision, toRevision].map(
    (revision) => frames[revision - 1]?.hypothesis ?? hypothesis,
  );
  const displayedEvent = useMemo(
    () => (pinnedRevision ? { ...event, actor: null, changes } : event),
    [pinnedRevision, event, changes],
  );

  const toggleComparison = () => setPinnedRevision(pinnedRevision ? undefined : currentRevision);
  function swapRevisions() {
    setRevision(pinnedRevision ?? currentRevision);
    setPinnedRevision(pinnedRevision && currentRevision);
  }
  const items = record.items.filter((candidate) => candidate.revision && (!candidate.trashed || candidate === item));
  const openReplay = (id?: string) => id && navigate(`/cases/${record.id}/replay/${id}`);
  const createOffsetHandler = (offset: number) => () => openReplay(items[items.indexOf(item) + offset]?.id);
  useShortcuts("Comparing", [
    { keys: ["q"], label: "Compare this step with another", run: toggleComparison },
    { keys: ["Shift+q"], label: "Flip between the two", run: swapRevisions },
    { keys: ["PageDown", "]"], label: `Next ${itemNoun}`, run: createOffsetHandler(1) },
    { keys: ["PageUp", "["], label: `Previous ${itemNoun}`, run: createOffsetHandler(-1) },
  ]);

  return (
    <section className="item replay" aria-label={`Replay of ${item.name}`} data-revision={currentRevision}>
      <div className="toolbar">
        <Link className="button quiet" to={`/cases/${record.id}/items/${item.id}`}>
          <ArrowLeft /> Leave replay
        </Link>
        <select aria-label={`Which ${itemNoun}`} value={item.id} onChange={({ target }) => openReplay(target.value)}>
          <Options options={items} />
        </select>
        <Summary summary={hypothesis.summary} />
        <small className="muted clip spacer stamp">
          {formatTime(event.created)} · model: {event.model}
        </small>
        <Button aria-pressed={!!pinnedRevision} onPress={toggleComparison}>
          <GitCompareArrows /> Compare
        </Button>
      </div>
      <div className="item-body">
        <Workspace
          item={item.id}
          event={displayedEvent}
          pendingActions={EMPTY_ARRAY}
          peers={EMPTY_ARRAY}
          hypothesis={hypothesis}
          selectedId={selectedId}
          selectEntity={selectEntity}
        />
        <aside className="panel" aria-label={pinnedRevision ? "Comparison" : "Steps"}>
          {!pinnedRevision || !earlierHypothesis || !laterHypothesis ? (
            <Steps {...{ frames, currentRevision, setRevision, flags, selectEntity }} />
          ) : fromRevision === toRevision ? (
            <p className="notice">Step {pinnedRevision} is pinned. Go to another on the timeline to compare the two.</p>
          ) : (
            <>
              <div className="row">
                <h2 className="spacer">
                  Step {fromRevision} to step {toRevision}
                </h2>
                <Button onPress={swapRevisions}>
                  <ArrowLeftRight /> Show {pinnedRevision}
                </Button>
              </div>
              {earlierHypothesis.summary.headline !== laterHypothesis.summary.headline && (
                <p className="notice">
                  {earlierHypothesis.summary.headline} → <strong>{laterHypothesis.summary.headline}</strong>
                </p>
              )}
              {!changes.length && <p className="muted">Every answer is the same.</p>}
              <Changes {...{ changes, earlierHypothesis, laterHypothesis, selectEntity }} />
            </>
          )}
        </aside>
      </div>
      <Timeline
        {...{ frames, currentRevision, setRevision, pinnedRevision }}
        flaggedRevisions={new Set(flags.map(({ revision }) => revision))}
      />
    </section>
  );
}

function ReplayLoader({ item }: { item: Item }) {
  const query = useReplayFrames(item);
  const task = useTask(useCase().record.task);
  useEffect(() => prefetchWorkspace(task, item.id), [task, item.id]);
  // The cached frames may end before the revision that the URL requests.
  const [requiredRevision] = useState(item.revision);
  return query.data && query.data.length >= requiredRevision ? (
    <Replay item={item} frames={query.data} />
  ) : (
    <QueryFallback query={query} />
  );
}

export default function ReplayPage() {
  const { itemId } = useParams();
  const item = useCase().record.items.find(({ id }) => id === itemId);
  if (item?.revision) return <ReplayLoader key={item.id} item={item} />;
  return (
    <EmptyState icon={History} title="Nothing to replay">
      <p>{item ? `${item.name} has not been analysed.` : "This case holds no such item."}</p>
    </EmptyState>
  );
}
