import { expect, test } from "vitest";
import { abbreviateNames } from "./itemNames";

const buildName = (patient: string, eye: string) => `2026-03-11_retina_study_${patient}_visit_one_${eye}_fundus_export`;

test("short names are unchanged", () => {
  const names = ["moving to fixed", "moving to fixed (2)", ""];
  expect(abbreviateNames(names)).toEqual(names);
});

test("a long name that shares no prefix keeps its first words", () => {
  expect(abbreviateNames([buildName("0101", "left"), "other"])).toEqual(["2026-03-11_retina_study…", "other"]);
});

test("long names keep every word that distinguishes them", () => {
  const names = ["0052", "0101"].flatMap((patient) => ["left", "right"].map((eye) => buildName(patient, eye)));
  expect(abbreviateNames(names)).toEqual([
    "…0052…left_fundus_export",
    "…0052…right_fundus_export",
    "…0101…left_fundus_export",
    "…0101…right_fundus_export",
  ]);
});

test("a long name is distinguished from its numbered copy", () => {
  const name = buildName("0101", "left");
  expect(new Set(abbreviateNames([name, `${name} (2)`, `${name} (3)`])).size).toBe(3);
});
