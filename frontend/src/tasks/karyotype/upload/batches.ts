/**
 * Groups files into upload requests. A cell's cut-outs must share one request, and large spreads should not wait for
 * each other. Only the server decides what the files show, so spreads that are sent together are merely slower.
 */

import { groupByDirectory } from "../../../cases/directories";
import { compareNatural } from "../../../ui/format";

export interface Batch {
  name: string;
  files: File[];
}

const MAX_CUTOUT_COUNT = 200;
const MIN_FULL_CELL_COUNT = 30;
const MAX_PARTIAL_CELL_BYTES = 3_000_000;
const MAX_FULL_CELL_BYTES = 50_000_000;

/** Return whether the number and size of `files` allow them to be the cut-outs of one cell. */
function canBeOneCell(files: File[]) {
  const byteCount = files.reduce((sum, { size }) => sum + size, 0);
  const maxBytes = files.length >= MIN_FULL_CELL_COUNT ? MAX_FULL_CELL_BYTES : MAX_PARTIAL_CELL_BYTES;
  return files.length > 1 && files.length <= MAX_CUTOUT_COUNT && byteCount <= maxBytes;
}

const getBaseName = (directory: string) => directory.split("/").at(-1) ?? "";

/** `kind` is the image type that the user chose, if any. */
export function buildBatches(files: File[], kind?: string): Batch[] {
  const directories = groupByDirectory(files.toSorted((a, b) => compareNatural(a.name, b.name)));
  return directories.flatMap(([directory, directoryFiles]) => {
    // A request strips directories from file names, so a prefix keeps equal names apart.
    const isBaseNameShared = directories.filter(([other]) => getBaseName(other) === getBaseName(directory)).length > 1;
    const prefix = isBaseNameShared ? directory.replaceAll("/", " ") : getBaseName(directory);
    const renamedFiles = directoryFiles.map((file) => new File([file], `${prefix} ${file.name}`.trimStart()));
    const images = renamedFiles.filter(({ name }) => !/\.zip$/i.test(name));
    const groupedFiles = (kind ? kind === "cutouts" : canBeOneCell(images)) ? images : [];
    const singleFiles = renamedFiles.filter((file) => !groupedFiles.includes(file));
    return [
      ...(groupedFiles.length ? [{ name: directory || `${groupedFiles.length} files`, files: groupedFiles }] : []),
      ...singleFiles.map((file) => ({ name: file.name, files: [file] })),
    ];
  });
}
