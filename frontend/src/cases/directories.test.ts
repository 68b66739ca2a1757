import { expect, test } from "vitest";
import { groupByDirectory, prefixDirectoryName } from "./directories";

test("directories are sorted naturally, and their names prefix their files' names", () => {
  const paths = ["/eyes/10/a.png", "eyes/9/a.png", "./a.png"];
  const files = paths.map((path) => Object.assign(new File([], "a.png"), { path }));
  const names = groupByDirectory(files).flatMap(([, directoryFiles]) =>
    directoryFiles.map((file) => prefixDirectoryName(file).name),
  );
  expect(names).toEqual(["a.png", "9 a.png", "10 a.png"]);
});
