/** Class changes to display. A solver change stays visible until it is reviewed, even if other actions follow. */

import type { LogEvent } from "../../../api/types";
import type { ChromosomesById } from "./cell";

export type ClassChange = LogEvent["changes"][number];

/** More new objects come from the analysis of a region, or from its undo. Their classes are the machine's. */
const MAX_DRAWN_OBJECT_COUNT = 4;

/** Return the changes of an event, merged with the solver's `earlierChanges` that it neither undid nor replaced. */
export function mergeClassChanges(
  earlierChanges: ClassChange[],
  { kind, changes }: Pick<LogEvent, "kind" | "changes">,
): ClassChange[] {
  if (changes.filter(({ before }) => !before).length > MAX_DRAWN_OBJECT_COUNT) return [];
  const changesById = new Map(
    earlierChanges.filter(({ by_solver }) => by_solver).map((change) => [change.thing, change]),
  );
  for (const change of changes) {
    const isUndone = kind === "undo" && changesById.get(change.thing)?.before === change.after;
    if (isUndone) changesById.delete(change.thing);
    else changesById.set(change.thing, change);
  }
  return [...changesById.values()];
}

/** Return the changes that still match `chromosomes`, except solver changes that a user has confirmed. */
export const filterCurrentChanges = (classChanges: ClassChange[], chromosomes: ChromosomesById) =>
  classChanges.filter(({ thing: id, after, by_solver }) => {
    const chromosome = chromosomes[id];
    return chromosome && chromosome.answer === after && !(by_solver && chromosome.locked);
  });
