import { expect, test } from "vitest";
import { buildBatches } from "./batches";

function getBatchNames(paths: string[], byteCount: number, kind?: string) {
  const files = paths.map((path) =>
    Object.assign(new File([new Uint8Array(byteCount)], path.split("/").at(-1) ?? ""), { path }),
  );
  return buildBatches(files, kind).map((batch) => batch.files.map(({ name }) => name).join());
}

test("each large image and each zip gets its own batch, in natural order", () => {
  expect(getBatchNames(["./10.jpg", "./cut.ZIP", "./9.jpg"], 2_000_000)).toEqual(["9.jpg", "10.jpg", "cut.ZIP"]);
});

test("each directory of small images forms one batch, with its name as a prefix", () => {
  const paths = ["/all/b/1", "/all/a/1", "/all/a/2", "/all/b/2", "/all/b/c.zip"];
  expect(getBatchNames(paths, 1000)).toEqual(["a 1,a 2", "b 1,b 2", "b c.zip"]);
});

test("46 uncompressed images form one batch", () => {
  const paths = Array.from({ length: 46 }, (_, index) => `${index}.bmp`);
  expect(getBatchNames(paths, 500_000)).toHaveLength(1);
});

test("the chosen image type overrides the sizes", () => {
  expect(getBatchNames(["1", "2"], 2_000_000, "cutouts")).toEqual(["1,2"]);
  expect(getBatchNames(["1", "2"], 1000, "spread")).toEqual(["1", "2"]);
});

test("equal names in different directories become distinct", () => {
  expect(getBatchNames(["/a/raw/1", "/b/raw/1", "/c/1"], 1000)).toEqual(["a raw 1", "b raw 1", "c 1"]);
});
