import { useOutletContext } from "react-router";
import { isRoleAtLeast } from "../api/session";
import type { Case } from "../api/types";
import type { PageSocket } from "../sync/socket";

export interface CaseContext {
  record: Case;
  socket: PageSocket;
  chooseFiles(): void;
  chooseDirectory(): void;
}

/** Return the context of the enclosing `CasePage`. Its `record` is updated live. */
export const useCase = () => useOutletContext<CaseContext>();

export const isEditable = ({ role, status, trashed }: Case) =>
  isRoleAtLeast(role, "annotator") && ["in_progress", "returned"].includes(status) && !trashed;

/** Return whether the details and items of `record` can change. A blind reading inherits them from its original. */
export const isExtensible = (record: Case) => isEditable(record) && !record.original;

/** Return the reason why `isExtensible(record)` is false. */
export function describeWhyNotExtensible({ role, trashed, original, status }: Case) {
  if (original) return "A blind reading has only the files of its case.";
  if (!isRoleAtLeast(role, "annotator")) return "You may read this case, but not change it.";
  if (trashed) return "This case is in the trash.";
  return `This case is ${status === "double_reading" ? "being double read" : status}.`;
}
