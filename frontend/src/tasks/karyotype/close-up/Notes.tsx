import { MoveLeft, X } from "lucide-react";
import { type ComponentProps, useRef } from "react";
import { useCase } from "../../../cases/context";
import { useDraft } from "../../../sync/useDraft";
import { IconButton } from "../../../ui/Button";
import { useShortcuts } from "../../../ui/keys";
import { useLeaveHandler } from "../../../ui/useLeaveHandler";
import type { Note } from "../model/cell";
import type { WorkspaceState } from "../useWorkspaceState";

export const MAX_NOTE_COUNT = 20;

/** A text input that saves on blur or unmount. Enter blurs it, and Escape blurs it without saving. */
function NoteInput({
  item,
  noteKey,
  text,
  onSave,
  ...inputProps
}: { item: string; noteKey: string; text: string; onSave(text: string): void } & ComponentProps<"input">) {
  const { record } = useCase();
  const itemName = record.items.find(({ id }) => id === item)?.name;
  const field = { id: `note:${item}:${noteKey}`, case: record.id, item, itemName, description: "Your note" };
  const draft = useDraft(field, text);
  function saveText() {
    const typedText = draft.popText();
    if (typedText.trim() !== text.trim()) onSave(typedText.trim());
  }
  useLeaveHandler(saveText);
  return (
    <input
      {...inputProps}
      type="text"
      value={draft.text}
      maxLength={500}
      onChange={({ target }) => draft.setText(target.value)}
      onBlur={saveText}
      onKeyDown={({ key, currentTarget, nativeEvent }) => {
        if (key === "Escape") draft.popText();
        if (["Enter", "Escape"].includes(key) && !nativeEvent.isComposing) currentTarget.blur();
      }}
    />
  );
}

export function Notes({
  workspace: { dispatchAction: act, item },
  id,
  notes,
}: {
  workspace: WorkspaceState;
  id: string;
  notes: Note[];
}) {
  const newNoteInput = useRef<HTMLInputElement>(null);
  useShortcuts("Notes", act ? [{ keys: ["o"], label: "Write a note", run: () => newNoteInput.current?.focus() }] : []);
  const saveNotes = (updatedNotes: Note[]) => act?.({ type: "annotate", chromosome: id, notes: updatedNotes });
  return (
    <div className="cell-notes">
      {notes.map((note, index) => (
        <div key={index} className="row">
          {note.at && <MoveLeft className="cell-arrow-sign" />}
          {act ? (
            <>
              <NoteInput
                item={item}
                noteKey={`${id}:${index}`}
                aria-label={`Note ${index + 1}`}
                placeholder="What it points to"
                text={note.text}
                onSave={(text) => saveNotes(notes.with(index, { ...note, text }))}
              />
              <IconButton
                icon={X}
                label={`Remove note ${index + 1}`}
                onPress={() => saveNotes(notes.toSpliced(index, 1))}
              />
            </>
          ) : (
            note.text
          )}
        </div>
      ))}
      {act && notes.length < MAX_NOTE_COUNT && (
        <NoteInput
          ref={newNoteInput}
          item={item}
          noteKey={id}
          aria-label="Add a note"
          placeholder="Add a note"
          text=""
          onSave={(text) => saveNotes([...notes, { text }])}
        />
      )}
    </div>
  );
}
