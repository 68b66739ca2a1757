/** The displayed state of one cell's candidate for a pooled rearrangement. */

import type { CellAction, ChromosomesById } from "../model/cell";
import { listHomologues } from "../model/rearrangements";
import type { PooledCell } from "../rearrangement/queries";

export type Candidate = Pick<PooledCell, "status" | "chromosomes">;

/**
 * Return the candidate for `iscn` in a cell. `pooledCandidate` can predate `chromosomes`, which include the user's
 * `pendingActions`, so those two take precedence. `isRejectedSincePool` covers a saved rejection, which leaves no trace
 * in `chromosomes`.
 */
export function resolveCandidate(
  iscn: string,
  pooledCandidate: Candidate,
  chromosomes: ChromosomesById,
  pendingActions: CellAction[],
  isRejectedSincePool: boolean,
): Candidate {
  const records = Object.values(chromosomes).flatMap(({ rearrangement }) =>
    rearrangement?.iscn === iscn ? rearrangement : [],
  );
  const record = records.find(({ confirmed }) => !confirmed) ?? records[0];
  if (record) return { status: record.confirmed ? "confirmed" : "suggested", chromosomes: record.chromosomes };
  const ids = pooledCandidate.chromosomes;
  const isRejected =
    pooledCandidate.status === "rejected" ||
    isRejectedSincePool ||
    pendingActions.some((action) => action.type === "reject" && action.chromosomes.some((id) => ids.includes(id)));
  // The cell's own suggestion can have other breakpoints than the pooled one.
  const hasSuggestion = ids.some((id) => chromosomes[id]?.rearrangement?.confirmed === false);
  return { status: isRejected ? "rejected" : hasSuggestion ? "suggested" : "candidate", chromosomes: ids };
}

/** Return `ids` with the product at `productIndex` replaced by the next available chromosome of the classes `labels`. */
export function switchHomologue(
  chromosomes: ChromosomesById,
  iscn: string,
  ids: string[],
  productIndex: number,
  labels: (string | undefined)[],
) {
  const currentId = ids[productIndex] ?? "";
  const homologueIds = [...new Set(labels)]
    .flatMap((label) => listHomologues(chromosomes, label ?? "", iscn).map(([id]) => id))
    .filter((id) => id === currentId || !ids.includes(id));
  const nextId = homologueIds[(homologueIds.indexOf(currentId) + 1) % homologueIds.length];
  return nextId ? ids.with(productIndex, nextId) : ids;
}
