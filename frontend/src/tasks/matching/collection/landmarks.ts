/** The displayed landmarks of a specimen: its hypothesis with the pending actions applied. */

import type { Action, Schemas } from "../../../api/types";
import type { Point } from "../../../canvas/view";
import { compareNatural } from "../../../ui/format";
import type { MarkStatus } from "../model/pair";

export type SpecimenHypothesis = Schemas["SpecimenHypothesis"];

/** A landmark or a point of a curve. It is unplaced if it has no `position` and is not `locked`. */
export interface Landmark {
  id: string;
  label?: string;
  position?: Point;
  locked: boolean;
  doubtful?: boolean;
  /** The expected error of a proposed position, in pixels. */
  error?: number;
}

export const isCurvePoint = ({ id }: Landmark) => !id.startsWith("l");
export const isUnplaced = ({ position, locked }: Landmark) => !position && !locked;

/** Return the number of `landmark` and its name, if it has one. A point of a curve is known by its id. */
export const formatLandmark = ({ id, label }: Pick<Landmark, "id" | "label">) =>
  [id.replace(/^l/, ""), label].filter(Boolean).join(" ");

export function getStatus({ position, locked, doubtful }: Landmark): MarkStatus {
  if (locked) return position ? "confirmed" : "alone";
  return doubtful ? "doubtful" : "proposed";
}

/** Return the landmarks in order of number, then the points of the curves. */
export function buildLandmarks({ things }: Pick<SpecimenHypothesis, "things">, pendingActions: Action[]) {
  const landmarks = new Map<string, Landmark>();
  for (const [id, { label, at, locked, doubtful, error }] of Object.entries(things)) {
    const assessment = { locked, doubtful: Boolean(doubtful), error: error ?? undefined };
    landmarks.set(id, { id, label: label ?? undefined, position: at ?? undefined, ...assessment });
  }
  const lockLandmark = (id: string, position?: Point) =>
    landmarks.set(id, { id, label: landmarks.get(id)?.label, position, locked: true });
  for (const action of pendingActions) {
    if ("seen" in action)
      for (const id of Object.keys(action.seen ?? {})) lockLandmark(id, landmarks.get(id)?.position);
    if (!("landmark" in action)) continue;
    const landmark = landmarks.get(action.landmark);
    if (action.type === "place") lockLandmark(action.landmark, action.at);
    else if (action.type === "mark_missing") lockLandmark(action.landmark);
    else if (landmark) Object.assign(landmark, action.type === "rename" ? { label: action.label } : { locked: false });
  }
  return [...landmarks.values()].sort(
    (a, b) => Number(isCurvePoint(a)) - Number(isCurvePoint(b)) || compareNatural(a.id, b.id),
  );
}

/** Return `landmarks` with the unplaced ones first, then the doubtful ones by their expected error. */
export function sortByDoubt(landmarks: Landmark[]) {
  const getDoubt = ({ doubtful, error }: Landmark) => (doubtful ? (error ?? Number.MAX_VALUE) : -1);
  return landmarks.toSorted((a, b) => getDoubt(b) - getDoubt(a));
}

export const getNewLandmarkId = (landmarks: Landmark[]) =>
  `l${landmarks.filter((landmark) => !isCurvePoint(landmark)).length + 1}`;
