import { useEffect, useMemo, useState } from "react";
import type { Action } from "../../../api/types";
import { clamp, type Point } from "../../../canvas/view";
import type { WorkspaceProps } from "../../../cases/taskDefinition";
import {
  buildLandmarks,
  getNewLandmarkId,
  isUnplaced,
  type Landmark,
  type SpecimenHypothesis,
  sortByDoubt,
} from "./landmarks";

export type SpecimenWorkspaceProps = WorkspaceProps<SpecimenHypothesis, Action>;
export type SpecimenState = ReturnType<typeof useSpecimenState>;

export function useSpecimenState(props: SpecimenWorkspaceProps) {
  const { hypothesis, pendingActions, dispatchAction, selectedId, selectEntity, event } = props;
  const landmarks = useMemo(() => buildLandmarks(hypothesis, pendingActions), [hypothesis, pendingActions]);
  const rows = useMemo(() => sortByDoubt(landmarks), [landmarks]);
  const selectedLandmark = landmarks.find(({ id }) => id === selectedId);
  /** The position of a landmark during a drag, or while an arrow key is held. */
  const [preview, setPreview] = useState<{ id: string; position: Point }>();
  const [isAddingRequested, setAdding] = useState(false);
  const isAdding = Boolean(dispatchAction) && (isAddingRequested || !landmarks.length);

  const hasProposals = hypothesis.status === "proposed";
  useEffect(() => {
    if (!hasProposals || !dispatchAction) return;
    setAdding(false);
    if (!selectedId && hypothesis.next) selectEntity(hypothesis.next);
  }, [hasProposals]);

  const clampToImage = ([x, y]: Point): [number, number] => [
    Number(clamp(x, 0, hypothesis.image.width - 1).toFixed(2)),
    Number(clamp(y, 0, hypothesis.image.height - 1).toFixed(2)),
  ];

  function moveLandmark(id: string, position: Point) {
    setPreview(undefined);
    dispatchAction?.({ type: "place", landmark: id, at: clampToImage(position) });
  }

  /** The landmark that a click on the image places. */
  const firstUnplaced = landmarks.find(isUnplaced);
  const target: Landmark | undefined = isAdding
    ? (firstUnplaced ?? { id: getNewLandmarkId(landmarks), locked: false })
    : dispatchAction && (selectedLandmark ?? firstUnplaced);

  function placeTarget(position: Point) {
    if (!target) return;
    moveLandmark(target.id, position);
    setAdding(isAdding);
    selectEntity(isAdding || !isUnplaced(target) ? target.id : null);
  }

  const selectNextDoubtful = () =>
    selectEntity(rows.find(({ id, doubtful }) => doubtful && id !== selectedId)?.id ?? null);

  return {
    ...props,
    ...{ landmarks, rows, selectedLandmark, target, isAdding, setAdding, setPreview, preview },
    ...{ moveLandmark, placeTarget, selectNextDoubtful },
    solverChangedIds: new Set(
      event?.changes.filter((change) => change.by_solver && change.before).map((change) => change.thing),
    ),
    getPosition: ({ id, position }: Landmark) => (preview?.id === id ? clampToImage(preview.position) : position),
  };
}
