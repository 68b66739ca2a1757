import { outbox, storeEntry, useOutbox } from "./actions";
import { filterWrites, type OutboxEntry } from "./entries";

/** `id` must be the same whenever the field is shown. `item` is omitted if the field belongs to the whole case. */
export type DraftField = Pick<OutboxEntry, "id" | "case" | "caseName" | "itemName" | "description"> & { item?: string };

/** Keep a field's text in the outbox while it differs from `savedText`, so that it outlives the field and the tab. */
export function useDraft({ item, ...entry }: DraftField, savedText = "") {
  const findText = (entries: OutboxEntry[]) =>
    filterWrites(entries, entry.case, "draft").find(({ id }) => id === entry.id)?.write.text ?? savedText;
  return {
    text: findText(useOutbox()),
    setText(text: string) {
      if (text === savedText) outbox.removeEntry(entry.id);
      else storeEntry({ ...entry, write: { type: "draft", item, text }, isDraft: true });
    },
    /** Remove the draft, and return the field's text. */
    popText() {
      const text = findText(outbox.readEntries());
      outbox.removeEntry(entry.id);
      return text;
    },
  };
}
