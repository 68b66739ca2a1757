/** Groups dropped files into one upload for each image, with the tpsDig files that describe it. */

import type { FileEntry } from "../../../cases/directories";
import { compareNatural } from "../../../ui/format";

export const isTpsFile = ({ name }: FileEntry) => /\.tps$/i.test(name);

const getStem = (path: string) =>
  path
    .trim()
    .replace(/^.*[\\/]|\.[^.\\/]*$/g, "")
    .toLowerCase();

/**
 * Return an upload for each of `images`: first those that `tpsTexts` name, in that order, then the others by name.
 * A file without an IMAGE= line describes the image that it is named after, or the only image.
 */
export function buildSpecimenUploads<T extends FileEntry>(images: T[], tpsTexts: Map<T, string>) {
  const uploads = images
    .toSorted((a, b) => compareNatural(a.name, b.name))
    .map((image) => ({ image, tpsFiles: new Set<T>() }));
  const uploadsByStem = Map.groupBy(uploads, ({ image }) => getStem(image.name));
  const describedUploads = new Set<(typeof uploads)[number]>();
  for (const [file, text] of tpsTexts) {
    const imageNames = Array.from(text.matchAll(/^[ \t]*IMAGE[ \t]*=(.+)$/gim), ([, name = ""]) => name);
    const impliedName = (images.length === 1 && images[0]?.name) || file.name;
    const matches = (imageNames.length ? imageNames : [impliedName]).map((name) => uploadsByStem.get(getStem(name)));
    if (!matches.some(Boolean)) throw new Error(`${file.name} names none of these images. Add it with its images.`);
    for (const [upload, duplicate] of matches.filter((group) => group !== undefined)) {
      if (duplicate) throw new Error(`${file.name} names ${duplicate.image.name}, and two images have that name.`);
      upload?.tpsFiles.add(file);
      if (upload) describedUploads.add(upload);
    }
  }
  return [...new Set([...describedUploads, ...uploads])];
}
