/** Helpers for dropped or chosen files, which have a `path`. */

import { compareNatural } from "../ui/format";

export interface FileEntry {
  name: string;
  path?: string;
}

const getDirectory = ({ path = "" }: FileEntry) => path.replace(/^\.?\/|\/?[^/]*$/g, "");

/** Return a `[directory, files]` pair for each directory, in natural order. */
export const groupByDirectory = <T extends FileEntry>(files: T[]) =>
  [...new Set(files.map(getDirectory))].sort(compareNatural).map((directory) => {
    return [directory, files.filter((file) => getDirectory(file) === directory)] as const;
  });

/**
 * Return `file` with its directory's name as a prefix. A request strips directories from file names, and the server
 * names an item after its files.
 */
export const prefixDirectoryName = (file: File & FileEntry) =>
  new File([file], `${getDirectory(file).split("/").at(-1)} ${file.name}`.trimStart());
