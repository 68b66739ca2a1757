/** Reconstructs the past revisions of an item from its event log. */

import type { Hypothesis, LogEvent } from "../api/types";
import type { TaskDefinition } from "../cases/taskDefinition";
import { applyMergePatch } from "../sync/reducer";

export interface ReplayFrame {
  event: LogEvent;
  hypothesis: Hypothesis;
}

export type Change = LogEvent["changes"][number];

/**
 * Return `frames` followed by one frame for each of `events`. Index 0 is revision 1. Frames share unchanged values, so
 * storing all of them is cheap.
 */
export function appendFrames(frames: ReplayFrame[], events: LogEvent[]): ReplayFrame[] {
  const extendedFrames = [...frames];
  for (const event of events) {
    extendedFrames.push({
      event,
      hypothesis: applyMergePatch(extendedFrames.at(-1)?.hypothesis ?? ({} as Hypothesis), event.patch),
    });
  }
  return extendedFrames;
}

/**
 * Return the answers that differ between `fromRevision` and `toRevision`, each attributed to its last change. Changes
 * by users are sorted before the solver's.
 */
export function computeNetChanges(frames: ReplayFrame[], fromRevision: number, toRevision: number): Change[] {
  const changesByEntity = new Map<string, Change>();
  for (const { event } of frames.slice(fromRevision, toRevision)) {
    for (const change of event.changes) {
      const { before, confidence } = changesByEntity.get(change.thing) ?? change;
      changesByEntity.set(change.thing, { ...change, before, confidence });
    }
  }
  return [...changesByEntity.values()]
    .filter(({ before, after }) => before !== after)
    .sort((a, b) => Number(a.by_solver) - Number(b.by_solver));
}

/** Return the labels of a change's entity and answers, from the hypotheses before and after it. */
export function describeChange(
  task: TaskDefinition,
  { thing: entityId, before, after }: Change,
  earlierHypothesis: Hypothesis,
  laterHypothesis: Hypothesis,
) {
  const formatAnswer = (value: string, hypothesis: Hypothesis) => task.formatAnswer?.(value, hypothesis) ?? value;
  return {
    name: (laterHypothesis.things[entityId] ?? earlierHypothesis.things[entityId])?.name ?? entityId,
    before: before === null ? "new" : formatAnswer(before, earlierHypothesis),
    after: after === null ? "gone" : formatAnswer(after, laterHypothesis),
  };
}
