/** The displayed points: the server's hypothesis, with pending actions applied optimistically. */

import type { Schemas } from "../../../api/types";
import { computeDistance, type Point } from "../../../canvas/view";
import { compareNatural } from "../../../ui/format";

export type Pair = Schemas["PairHypothesis"];
export type Settings = Schemas["PairSettings"];
export type PairAction = Schemas[
  | "PairConfirm"
  | "PairSet"
  | "PairReject"
  | "PairUnlock"
  | "PairAdd"
  | "PairMove"
  | "PairDelete"
  | "PairImport"
  | "PairRows"
  | "PairRealign"
  | "PairChannel"
  | "PairConfigure"];

export type Side = "moving" | "fixed";
export const SIDES = ["moving", "fixed"] as const;
export const NO_PARTNER = "none";
export const getSide = (id: string): Side => (id[0] === "m" ? "moving" : "fixed");
export const mapSides = <T>(createValue: (side: Side) => T) => ({
  moving: createValue("moving"),
  fixed: createValue("fixed"),
});
export const getOppositeSide = (side: Side): Side => (side === "moving" ? "fixed" : "moving");

export type MarkStatus = "alone" | "proposed" | "confirmed" | "doubtful" | "suspect";

export interface Mark {
  id: string;
  label: string;
  position: Point;
  /** The direction, in degrees from the x axis towards the y axis. */
  angle?: number | null;
  type?: string | null;
  partner?: string;
  /** The same for both endpoints of a pair. The fields below it are set on the moving endpoint only. */
  status: MarkStatus;
  locked?: boolean;
  doubtful?: boolean;
  confidence?: number;
  error?: number;
  rejectedIds?: string[];
  warning?: string;
}

export type MarksById = ReadonlyMap<string, Mark>;

function getWarning({ things: movingPoints, fixed_points, at_fault }: Pair, id: string) {
  const { overruled, said: userAnswer, far: isOutlier } = movingPoints[id] ?? {};
  if (userAnswer)
    return `Overruled: a person said ${userAnswer === NO_PARTNER ? "no partner" : fixed_points[userAnswer]?.label}`;
  if (overruled) return "Overruled: a person rejected this partner";
  if (isOutlier) return "Far from where the other pairs put it";
  return at_fault.includes(id) ? "Keeps the transform from being fitted" : undefined;
}

/** Build a mark for every point of `pair`, then apply the pending `actions`. */
export function buildMarks(pair: Pair, actions: readonly PairAction[] = []): MarksById {
  const marks = new Map<string, Mark>();
  for (const [id, { label, at: position, angle, type }] of Object.entries(pair.fixed_points))
    marks.set(id, { id, label, position, angle, type, status: "alone" });
  for (const [id, movingPoint] of Object.entries(pair.things)) {
    const { label, at: position, angle, type, locked, confidence, answer: partnerId } = movingPoint;
    const mark: Mark = {
      id,
      label,
      position,
      angle,
      type,
      locked,
      status: "alone",
      rejectedIds: movingPoint.rejected ?? undefined,
    };
    marks.set(id, mark);
    if (!locked && !pair.transform) continue; // without a transform the solver's answer is unreliable
    Object.assign(mark, {
      confidence,
      error: movingPoint.error,
      doubtful: movingPoint.doubtful,
      warning: getWarning(pair, id),
    });
    linkPartners(mark, marks.get(partnerId));
  }
  for (const action of actions) applyAction(marks, action);
  for (const mark of marks.values()) {
    if (getSide(mark.id) === "fixed") continue;
    const partner = getPartner(marks, mark);
    if (mark.warning) mark.status = "suspect";
    else if (mark.doubtful) mark.status = "doubtful";
    else if (partner) mark.status = mark.locked ? "confirmed" : "proposed";
    if (partner) partner.status = mark.status;
  }
  return marks;
}

export const getPartner = (marksById: MarksById, mark?: Mark) => marksById.get(mark?.partner ?? NO_PARTNER);

function linkPartners(mark: Mark, partner?: Mark) {
  if (partner) [mark.partner, partner.partner] = [partner.id, mark.id];
}

const UNSOLVED_FIELDS = { locked: false, doubtful: false, confidence: undefined, error: undefined, warning: undefined };

/** Apply `action` to `marks` in place, as the server will, but without solving. */
function applyAction(marks: Map<string, Mark>, action: PairAction) {
  function unpair(mark?: Mark) {
    for (const endpoint of [getPartner(marks, mark), mark])
      if (endpoint) Object.assign(endpoint, UNSOLVED_FIELDS, { partner: undefined });
  }
  function assignPartner(id: string, partnerId: string) {
    const mark = marks.get(id);
    if (!mark) return;
    if ((mark.partner ?? NO_PARTNER) !== partnerId)
      for (const endpointId of [id, partnerId]) unpair(marks.get(endpointId));
    linkPartners(Object.assign(mark, { locked: true, doubtful: false, confidence: 1 }), marks.get(partnerId));
  }

  const mark = "point" in action ? marks.get(action.point) : undefined;
  switch (action.type) {
    case "confirm":
      for (const [id, partner] of Object.entries(action.seen)) assignPartner(id, partner);
      break;
    case "set":
      assignPartner(action.point, action.partner);
      break;
    case "reject":
      if (mark?.partner === action.partner) unpair(mark);
      if (mark) mark.rejectedIds = [...(mark.rejectedIds ?? []), action.partner];
      break;
    case "unlock":
      if (mark) Object.assign(mark, { locked: false, rejectedIds: undefined });
      break;
    case "add":
      for (const [id, position] of Object.entries(action.points))
        marks.set(id, { id, label: "new", position, status: "alone" });
      break;
    case "move":
      if (mark) mark.position = action.to;
      break;
    case "delete":
      for (const id of action.points) {
        unpair(marks.get(id));
        marks.delete(id);
      }
  }
  if ("pair" in action && action.pair) assignPartner(...action.pair);
}

const compareByName = (a: Mark, b: Mark) => compareNatural(a.label, b.label);
const compareByError = (a: Mark, b: Mark) => (b.error ?? -1) - (a.error ?? -1);
const getReviewRank = (mark: Mark) => (mark.doubtful ? 0 : mark.warning ? 1 : mark.locked ? 3 : 2);
const compareByDoubt = (a: Mark, b: Mark) =>
  getReviewRank(a) - getReviewRank(b) || (a.confidence ?? 1) - (b.confidence ?? 1) || compareByError(a, b);

export type SortOrder = keyof typeof COMPARATORS;
const COMPARATORS = { doubt: compareByDoubt, error: compareByError, name: compareByName };

/** Return one mark for each pair and each unpaired point, sorted by `order`. Unpaired fixed points come last. */
export function buildRows(marksById: MarksById, sortOrder: SortOrder) {
  const allMarks = [...marksById.values()];
  const movingMarks = allMarks.filter(({ id }) => getSide(id) === "moving");
  const unpairedFixedMarks = allMarks.filter(({ id, partner }) => getSide(id) === "fixed" && !partner);
  return [movingMarks, unpairedFixedMarks].flatMap((marks) =>
    marks.sort((a, b) => COMPARATORS[sortOrder](a, b) || compareByName(a, b)),
  );
}

/** Return the mark to review next: `suggestedId`, unless that mark is not doubtful while another one is. */
export function findNextToReview(marksById: MarksById, suggestedId?: string | null) {
  const unconfirmedMarks = [...marksById.values()].filter(
    ({ locked, confidence }) => !locked && confidence !== undefined,
  );
  if (!unconfirmedMarks.length) return undefined;
  const mostDoubtful = unconfirmedMarks.reduce((best, mark) =>
    (compareByDoubt(mark, best) || compareByName(mark, best)) < 0 ? mark : best,
  );
  return (
    unconfirmedMarks.find(({ id, doubtful }) => id === suggestedId && (doubtful || !mostDoubtful.doubtful)) ??
    mostDoubtful
  );
}

/** Return the marks of `side` within `maxDistance` of `position`, nearest first. */
export function findNearestMarks(
  marksById: MarksById,
  side: Side,
  position: Point,
  maxDistance = Number.POSITIVE_INFINITY,
) {
  const matches: [number, Mark][] = [];
  for (const mark of marksById.values()) {
    const markDistance = getSide(mark.id) === side ? computeDistance(mark.position, position) : Number.NaN;
    if (markDistance <= maxDistance) matches.push([markDistance, mark]);
  }
  return matches.sort(([a], [b]) => a - b).map(([, mark]) => mark);
}
