import { expect, test, vi } from "vitest";
import { buildPlacementAction } from "./draft";

vi.mock("../../../api/client", () => ({ generateUuid: () => "abcdef12-3456" }));

test("two existing points produce a set action", () => {
  const endpoints = { moving: { id: "m1", position: [0, 0] }, fixed: { id: "f2", position: [1, 1] } } as const;
  expect(buildPlacementAction(endpoints)).toEqual([{ type: "set", point: "m1", partner: "f2" }, "m1"]);
});

test("a new endpoint is added with 10 significant digits", () => {
  const [action] = buildPlacementAction({
    moving: { id: "m1", position: [0, 0] },
    fixed: { position: [4512345.678912, 0.000123456789] },
  });
  expect(action).toEqual({
    type: "add",
    points: { "f0.abcdef12": [4512345.679, 0.000123456789] },
    pair: ["m1", "f0.abcdef12"],
  });
});

test("a single endpoint is added as an unpaired point", () => {
  expect(buildPlacementAction({ fixed: { position: [1, 2] } })).toEqual([
    { type: "add", points: { "f0.abcdef12": [1, 2] } },
    "f0.abcdef12",
  ]);
});
