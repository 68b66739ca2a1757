/** A pair that is being placed. Either endpoint may be an existing point. */

import { generateUuid } from "../../../api/client";
import type { Point } from "../../../canvas/view";
import { type PairAction, SIDES, type Side } from "./pair";

export interface Endpoint {
  position: Point;
  id?: string;
}

export interface Draft extends Partial<Record<Side, Endpoint>> {
  /** The side on which the draft was started. A click on the other side completes it. */
  startSide: Side;
  /** The side whose endpoint the arrow keys move. */
  activeSide: Side;
}

/** Round to 10 significant digits: finer than pointer input in any unit, even millimetres in map coordinates. */
export const roundPoint = ([x, y]: Point): [number, number] => [Number(x.toPrecision(10)), Number(y.toPrecision(10))];

/** Build the action that pairs `endpoints`, or adds the only one. Return it with the first endpoint's id. */
export function buildPlacementAction(endpoints: Partial<Record<Side, Endpoint>>): [PairAction, string] {
  const idSuffix = generateUuid().slice(0, 8);
  const points: Record<string, [number, number]> = {};
  const [firstId = "", secondId] = SIDES.flatMap((side) => {
    const [endpoint, id] = [endpoints[side], `${side[0]}0.${idSuffix}`];
    if (endpoint && !endpoint.id) points[id] = roundPoint(endpoint.position);
    return endpoint ? [endpoint.id ?? id] : [];
  });
  if (!secondId) return [{ type: "add", points }, firstId];
  const hasNewPoint = Object.keys(points).length > 0;
  return [
    hasNewPoint
      ? { type: "add", points, pair: [firstId, secondId] }
      : { type: "set", point: firstId, partner: secondId },
    firstId,
  ];
}
