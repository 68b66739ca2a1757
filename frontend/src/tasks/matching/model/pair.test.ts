import { expect, test } from "vitest";
import { buildMarks, buildRows, findNearestMarks, findNextToReview, type Pair, type PairAction } from "./pair";

const makeMovingPoint = (index: number, confidence: number, overrides = {}) => ({
  ...{ label: `${index}`, at: [index, 0], answer: `f${index}`, confidence, locked: false },
  ...overrides,
});

const PAIR = {
  things: {
    m1: makeMovingPoint(1, 0.99, { error: 1 }),
    m2: makeMovingPoint(2, 0.6, { doubtful: true }),
    m3: makeMovingPoint(3, 1, { locked: true }),
    m4: makeMovingPoint(4, 1, { locked: true, far: true }),
    m5: makeMovingPoint(5, 0.99, { error: 2 }),
  },
  fixed_points: Object.fromEntries([1, 2, 3, 4, 5, 6].map((k) => [`f${k}`, { label: `${k}`, at: [k, 9] }])),
  transform: { kind: "translation" },
  at_fault: [],
} as unknown as Pair;

const joinIds = (marks: { id: string }[]) => marks.map(({ id }) => id).join(" ");
const listPartners = (pair: Pair, ...actions: PairAction[]) =>
  [...buildMarks(pair, actions).values()].flatMap(({ id, partner }) => (partner ? `${id}-${partner}` : [])).sort();
const listBothDirections = (...pairs: string[]) =>
  pairs.flatMap((pair) => [pair, pair.split("-").reverse().join("-")]).sort();

test("rows sort from doubtful to confirmed, with a confirmed outlier near the top", () => {
  expect(joinIds(buildRows(buildMarks(PAIR), "doubt"))).toBe("m2 m4 m5 m1 m3 f6");
  expect(joinIds(buildRows(buildMarks(PAIR), "error"))).toBe("m5 m1 m2 m3 m4 f6");
});

test("without a transform, only confirmed pairs are shown", () => {
  const unalignedPair = { ...PAIR, transform: undefined };
  expect(listPartners(unalignedPair)).toEqual(listBothDirections("m3-f3", "m4-f4"));
  expect(findNextToReview(buildMarks(unalignedPair), "m1")).toBeUndefined();
});

test("pending actions apply optimistically, and no point has two partners", () => {
  expect(
    listPartners(
      PAIR,
      { type: "set", point: "m1", partner: "f3" },
      { type: "reject", point: "m2", partner: "f2" },
      { type: "delete", points: ["f4"] },
      { type: "add", points: { "m0.a": [0, 0] }, pair: ["m0.a", "f6"] },
    ),
  ).toEqual(listBothDirections("m1-f3", "m5-f5", "m0.a-f6"));
});

test("moving an endpoint confirms its pair and does not mutate the hypothesis", () => {
  const marksById = buildMarks(PAIR, [{ type: "move", point: "f2", to: [7, 7], pair: ["m2", "f2"] }]);
  expect(marksById.get("f2")).toMatchObject({ position: [7, 7], status: "confirmed" });
  expect(buildMarks(PAIR).get("f2")).toMatchObject({ position: [2, 9], status: "doubtful" });
});

test("doubtful points take priority over the solver's suggestion", () => {
  expect(findNextToReview(buildMarks(PAIR), "m1")?.id).toBe("m2");
  expect(findNextToReview(buildMarks(PAIR, [{ type: "confirm", seen: { m2: "f2" } }]), "m1")?.id).toBe("m1");
});

test("findNearestMarks returns the marks of one side, nearest first", () => {
  expect(joinIds(findNearestMarks(buildMarks(PAIR), "fixed", [2.2, 9], 1.5))).toBe("f2 f3 f1");
});
