import { expect, test } from "vitest";
import { buildSpecimenUploads } from "./uploads";

function listUploads(imageNames: string[], texts: Record<string, string>) {
  const tpsTexts = new Map(Object.entries(texts).map(([name, text]) => [{ name }, text]));
  return buildSpecimenUploads(
    imageNames.map((name) => ({ name })),
    tpsTexts,
  ).map(({ image, tpsFiles }) => [image, ...tpsFiles].map(({ name }) => name).join(" "));
}

test("images that a tpsDig file names come first, in its order", () => {
  const texts = { "all.tps": "LM=0\r\nimage = C:\\x.y\\W3.tif\r\nLM=0\rIMAGE=w1.jpg", "w4.tps": "LM=0" };
  expect(listUploads(["w10.jpg", "w1.jpg", "w2.jpg", "w3.jpg", "w4.jpg"], texts)).toEqual([
    "w3.jpg all.tps",
    "w1.jpg all.tps",
    "w4.jpg w4.tps",
    "w2.jpg",
    "w10.jpg",
  ]);
});

test("a tpsDig file with no image or an ambiguous one is rejected", () => {
  expect(() => listUploads(["a.jpg"], { "all.tps": "IMAGE=b.jpg" })).toThrow("names none");
  expect(() => listUploads(["a.jpg", "a.png"], { "all.tps": "IMAGE=a.jpg" })).toThrow("two images");
});
