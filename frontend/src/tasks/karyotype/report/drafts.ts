/** The report's text fields. Their text is in the outbox from the first keystroke until the server has saved it. */

import { generateUuid } from "../../../api/client";
import { currentUser } from "../../../api/session";
import type { Case } from "../../../api/types";
import { outbox, storeEntry, useOutbox } from "../../../sync/actions";
import { filterWrites, isPending } from "../../../sync/entries";
import type { Report } from "./queries";

const FIELD_DESCRIPTIONS = { iscn: "The ISCN string", interpretation: "The interpretation" };
type Field = keyof typeof FIELD_DESCRIPTIONS;

/** Move the drafts that version 0.1.0 kept in session storage to the outbox. */
function migrateSessionDrafts() {
  const storageKey = "structip report drafts";
  const drafts: Record<string, { text: string; was: string }> =
    JSON.parse(sessionStorage.getItem(storageKey) ?? "{}").state ?? {};
  for (const [key, draft] of Object.entries(drafts)) {
    const [userId, caseId, field] = key.split(" ") as [string, string, Field];
    if (userId !== String(currentUser.id)) continue;
    const write = { type: "reportText", field, ...draft } as const;
    storeEntry({ id: generateUuid(), case: caseId, description: FIELD_DESCRIPTIONS[field], write, isDraft: true });
    delete drafts[key];
    sessionStorage.setItem(storageKey, JSON.stringify({ state: drafts }));
  }
}
migrateSessionDrafts();

export type Editor = ReturnType<typeof useEditor>;

export function useEditor(record: Case, report: Report, field: Field) {
  const entries = filterWrites(useOutbox(), record.id, "reportText").filter(({ write }) => write.field === field);
  const latestEntry = entries.at(-1);
  const isSaving = entries.some(isPending);
  // A pending entry may be in flight, so only a draft or a rejected entry is edited in place.
  const editableEntry = latestEntry && !isPending(latestEntry) ? latestEntry : undefined;
  const storedText = field === "iscn" && !report.edited ? "" : report[field];
  const baseText = latestEntry?.write.was ?? storedText;
  const hasConflict = !isSaving && baseText !== storedText;

  function storeText(text: string, was: string, isDraft: boolean) {
    // The automatic string is saved as an empty string, so that it continues to track the counts.
    const isAutomatic = !isDraft && field === "iscn" && text.trim() === report.automatic;
    storeEntry({
      id: editableEntry?.id ?? generateUuid(),
      case: record.id,
      description: FIELD_DESCRIPTIONS[field],
      write: { type: "reportText", field, text: isAutomatic ? "" : text, was },
      isDraft,
    });
  }
  function discardText() {
    for (const entry of entries) if (!isPending(entry)) outbox.removeEntry(entry.id);
  }
  const emptyText = field === "iscn" && !latestEntry?.isDraft ? report.automatic : "";
  return {
    text: latestEntry ? latestEntry.write.text || emptyText : report[field],
    /** The text that other users see. */
    savedText: report[field],
    hasUnsavedChanges: Boolean(latestEntry),
    /** Whether the displayed text is queued, so that the user has nothing left to do. */
    isQueued: Boolean(latestEntry && !editableEntry),
    hasConflict,
    discard: discardText,
    setText: (text: string) => (text === report[field] && !isSaving ? discardText() : storeText(text, baseText, true)),
    save: () => editableEntry?.isDraft && !hasConflict && storeText(editableEntry.write.text, baseText, false),
    /** Save `text`, overwriting any concurrent change. */
    replace: (text: string) => storeText(text, storedText, false),
  };
}
