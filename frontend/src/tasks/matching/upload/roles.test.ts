import { expect, test } from "vitest";
import { buildSeriesUploads, buildUploads, groupFiles, guessRoles } from "./roles";

function planUploads(paths: string) {
  const files = paths.split(" ").map((path) => ({ path, name: path.replace(/.*\//, "") }));
  const uploads = groupFiles(files).map(guessRoles).flatMap(buildUploads);
  return uploads.map((parts) => parts.map(([role, { path }]) => `${role}=${path}`).join(" "));
}

test.each([
  ["a.png b.PNG", ["moving=a.png fixed=b.PNG"]],
  [
    "fixed.csv fixed.png moving.csv moving.png",
    ["fixed_points=fixed.csv fixed=fixed.png moving_points=moving.csv moving=moving.png"],
  ],
  ["atlas.tif source.tif", ["fixed=atlas.tif moving=source.tif"]],
  ["1.png 11.png 11.csv", ["moving=1.png fixed=11.png fixed_points=11.csv"]],
  ["a.png b.png landmarks.csv", ["moving=a.png fixed=b.png pairs=landmarks.csv"]],
  ["left.tps right.tps", ["moving=left.tps fixed=right.tps"]],
  ["landmarks.csv", ["pairs=landmarks.csv"]],
  ["x.jpg x.csv ref.jpg y.jpg", ["moving=x.jpg moving_points=x.csv fixed=ref.jpg", "fixed=ref.jpg moving=y.jpg"]],
  ["1/a.png 1/b.png 2/a.png 2/b.png", ["moving=1/a.png fixed=1/b.png", "moving=2/a.png fixed=2/b.png"]],
  ["images/a.png images/b.png points/a.csv", ["moving=images/a.png fixed=images/b.png moving_points=points/a.csv"]],
])("%s", (paths, uploads) => expect(planUploads(paths)).toEqual(uploads));

test.each([
  ["only.png", "Mark one file as fixed"],
  ["a.png b.png a.csv a.txt", "only one point file"],
  ["x.png y.png z.png notes.csv", "notes.csv is not named after"],
])("%s is rejected", (paths, expectedMessage) => expect(() => planUploads(paths)).toThrow(expectedMessage));

test("a series pairs each image with its neighbour towards the fixed one", () => {
  const uploads = buildSeriesUploads(
    guessRoles(["s10.png", "s1.png", "s2.png", "s9 ref.png"].map((name) => ({ name }))),
  );
  expect(uploads.map((parts) => parts.map(([, { name }]) => name).join(" > "))).toEqual([
    "s1.png > s2.png",
    "s2.png > s9 ref.png",
    "s10.png > s9 ref.png",
  ]);
});
