import { expect, test } from "vitest";
import { buildLandmarks, getNewLandmarkId, getStatus, type SpecimenHypothesis, sortByDoubt } from "./landmarks";

const entity = { name: "", answer: "", confidence: 0.5, locked: false };
const things: SpecimenHypothesis["things"] = {
  "c1.1": { ...entity, at: [0, 0] },
  l4: { ...entity, doubtful: true },
  l3: { ...entity, at: [3, 3], doubtful: true, error: 9 },
  l2: { ...entity, at: [2, 2], doubtful: true, error: 4 },
  l1: { ...entity, at: [1, 1], error: 1 },
};

test("unplaced and doubtful landmarks are sorted first", () => {
  expect(sortByDoubt(buildLandmarks({ things }, [])).map(({ id }) => id)).toEqual(["l4", "l3", "l2", "l1", "c1.1"]);
});

test("pending actions are displayed before the server answers", () => {
  const landmarks = buildLandmarks({ things }, [
    { type: "place", landmark: "l1", at: [1, 1] },
    { type: "mark_missing", landmark: "l2" },
    { type: "place", landmark: "l5", at: [5, 5] },
    { type: "rename", landmark: "l5", label: "tip" },
  ]);
  expect(landmarks.map(getStatus)).toEqual(["confirmed", "alone", "doubtful", "doubtful", "confirmed", "proposed"]);
  expect(landmarks[4]).toMatchObject({ label: "tip", position: [5, 5] });
  expect(getNewLandmarkId(landmarks)).toBe("l6");
});
