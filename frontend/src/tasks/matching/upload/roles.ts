/** Assigns a role to each dropped file, and groups the files into one upload for each pair. */

import { type FileEntry, groupByDirectory } from "../../../cases/directories";
import { compareNatural } from "../../../ui/format";

export const ROLE_LABELS = {
  moving: "Moving",
  fixed: "Fixed",
  moving_points: "Points on moving",
  fixed_points: "Points on fixed",
  pairs: "Known pairs",
  unused: "Leave out",
};
export type Role = keyof typeof ROLE_LABELS;

export type RoleAssignments<T> = [Role, T][];

const POINT_FILE_PATTERN = /\.(csv|tsv|txt|points|fcsv|json|tps|pts|dat|xy|xyt|zip)$/i;
const FIXED_NAME_PATTERN = /(^|[^a-z])(fix|target|ref)/i;
const MOVING_NAME_PATTERN = /(^|[^a-z])(mov|source|src)/i;

export const isPointFile = ({ name }: FileEntry) => POINT_FILE_PATTERN.test(name);
const getStem = ({ name }: FileEntry) => name.replace(/(\.mrk)?\.[^.]*$/, "").toLowerCase();
const getPaddedWords = (file: FileEntry) => ` ${getStem(file).replace(/[^\p{L}\p{N}]+/gu, " ")} `;

/** Return the image that `pointFile` is named after, preferring the longest name. */
const findMatchingImage = <T extends FileEntry>(pointFile: FileEntry, images: T[]) =>
  images
    .filter((image) => getPaddedWords(pointFile).includes(getPaddedWords(image)))
    .sort((a, b) => getStem(b).length - getStem(a).length)[0];

/** Group `files` by directory if every directory has at least two images. Otherwise return one group. */
export function groupFiles<T extends FileEntry>(files: T[]): T[][] {
  const directoryGroups = groupByDirectory(files).map(([, directoryFiles]) => directoryFiles);
  return directoryGroups.every((group) => group.filter((file) => !isPointFile(file)).length > 1)
    ? directoryGroups
    : [files];
}

/** Guess each file's role from its name. The user reviews the result. */
export function guessRoles<T extends FileEntry>(files: T[]): RoleAssignments<T> {
  const [pointFiles, images] = [files.filter(isPointFile), files.filter((file) => !isPointFile(file))];
  if (files.length === 1 && pointFiles[0]) return [["pairs", pointFiles[0]]];
  const sideFiles =
    images.length > 1 ? images : files.filter((file) => !isPointFile(file) || !findMatchingImage(file, images));
  const fixedFile =
    sideFiles.find(({ name }) => FIXED_NAME_PATTERN.test(name)) ??
    sideFiles.slice(sideFiles.length > 1 ? 0 : 1).findLast(({ name }) => !MOVING_NAME_PATTERN.test(name));
  function guessRole(file: T): Role {
    if (sideFiles.includes(file)) return file === fixedFile ? "fixed" : "moving";
    const matchingImage = findMatchingImage(file, images);
    if (matchingImage) return matchingImage === fixedFile ? "fixed_points" : "moving_points";
    if (FIXED_NAME_PATTERN.test(file.name) !== MOVING_NAME_PATTERN.test(file.name))
      return FIXED_NAME_PATTERN.test(file.name) ? "fixed_points" : "moving_points";
    return pointFiles.length === 1 ? "pairs" : file === pointFiles.at(-1) ? "fixed_points" : "moving_points";
  }
  return files.map((file) => [guessRole(file), file]);
}

/**
 * Build one upload for each moving file, each with the fixed file. Throw a user-facing error if the roles are invalid.
 */
export function buildUploads<T extends FileEntry>(assignments: RoleAssignments<T>): RoleAssignments<T>[] {
  const usedAssignments = assignments.filter(([role]) => role !== "unused");
  const getFilesWithRole = (requestedRole: Role) =>
    usedAssignments.filter(([role]) => role === requestedRole).map(([, file]) => file);
  if (usedAssignments.length === 1 && getFilesWithRole("pairs").length) return [usedAssignments];
  const movingFiles = getFilesWithRole("moving");
  if (!movingFiles.length || getFilesWithRole("fixed").length !== 1)
    throw new Error("Mark one file as fixed, and at least one as moving.");
  if (getFilesWithRole("fixed_points").length > 1) throw new Error("The fixed image can have only one point file.");

  const isShared = (role: Role) => role === "fixed" || role === "fixed_points";
  const findMovingFile = ([role, file]: RoleAssignments<T>[number]) =>
    role === "moving" ? file : movingFiles.length === 1 ? movingFiles[0] : findMatchingImage(file, movingFiles);
  const unmatchedEntry = usedAssignments.find((entry) => !isShared(entry[0]) && !findMovingFile(entry));
  if (unmatchedEntry)
    throw new Error(
      `${unmatchedEntry[1].name} is not named after one of the moving images. Leave it out, or add its pair alone.`,
    );
  const uploads = movingFiles.map((file) =>
    usedAssignments.filter((entry) => isShared(entry[0]) || findMovingFile(entry) === file),
  );
  if (uploads.some((parts) => new Map(parts).size < parts.length)) {
    throw new Error("A moving image can have only one point file, and one file of known pairs.");
  }
  return uploads;
}

/** Return whether `assignments` are three or more images and nothing else, so that they can form a series. */
export function canFormSeries<T extends FileEntry>(assignments: RoleAssignments<T>) {
  const usedFiles = assignments.filter(([role]) => role !== "unused").map(([, file]) => file);
  return usedFiles.length > 2 && !usedFiles.some(isPointFile);
}

/** Like `buildUploads`, but pair each moving image with its neighbour towards the fixed one, in order of name. */
export function buildSeriesUploads<T extends FileEntry>(assignments: RoleAssignments<T>): RoleAssignments<T>[] {
  if (!canFormSeries(assignments)) return buildUploads(assignments);
  buildUploads(assignments); // validates the roles
  const sections = assignments
    .filter(([role]) => role === "moving" || role === "fixed")
    .toSorted(([, a], [, b]) => compareNatural(a.name, b.name));
  const referenceIndex = sections.findIndex(([role]) => role === "fixed");
  return sections.flatMap(([role, file], index): RoleAssignments<T>[] => {
    const neighbour = sections[index + Math.sign(referenceIndex - index)];
    return role === "moving" && neighbour
      ? [
          [
            ["moving", file],
            ["fixed", neighbour[1]],
          ],
        ]
      : [];
  });
}
