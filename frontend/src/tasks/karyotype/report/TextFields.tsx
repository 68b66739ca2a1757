import { Check } from "lucide-react";
import { useId, useRef } from "react";
import { useConnection } from "../../../api/client";
import { isEditable, useCase } from "../../../cases/context";
import { Button } from "../../../ui/Button";
import { useShortcuts } from "../../../ui/keys";
import { useLeaveHandler } from "../../../ui/useLeaveHandler";
import { type Editor, useEditor } from "./drafts";
import { type Report, useIscnCheck } from "./queries";

/** The save and discard controls. They do not take the focus, because the field saves on blur. */
function UnsavedChanges({ editor, isInvalid }: { editor: Editor; isInvalid?: boolean }) {
  const { record } = useCase();
  const { hasUnsavedChanges, hasConflict, isQueued } = editor;
  const isOnline = useConnection().state === "online";
  if (!hasUnsavedChanges) return null;
  if (isQueued) return <p className="muted">{isOnline ? "Saving" : "Waiting to be sent"}</p>;
  return (
    <>
      {hasConflict && (
        <p className="notice warn" role="alert">
          While you typed, a colleague changed this to: <q dir="auto">{editor.savedText}</q>
        </p>
      )}
      <div className="row">
        <span className="muted spacer">Not saved</span>
        <Button preventFocusOnPress onPress={editor.discard}>
          Discard
        </Button>
        <Button
          preventFocusOnPress
          variant="primary"
          isDisabled={isInvalid || !isEditable(record)}
          onPress={() => editor.replace(editor.text)}
        >
          {hasConflict ? "Replace theirs" : "Save"}
        </Button>
      </div>
    </>
  );
}

function SyntaxErrorNotice({ text, position, reason }: { text: string; position: number; reason: string }) {
  const codePoints = [...text]; // the server's `position` counts code points
  return (
    <div className="notice bad" role="alert">
      <p className="report-fault" aria-hidden>
        {codePoints.slice(0, position).join("")}
        <mark>{codePoints[position] ?? " "}</mark>
        {codePoints.slice(position + 1).join("")}
      </p>
      At character {position + 1}: {reason}
    </div>
  );
}

export function IscnField({ report }: { report: Report }) {
  const { record } = useCase();
  const editor = useEditor(record, report, "iscn");
  const checkResult = useIscnCheck(record, editor.hasUnsavedChanges ? editor.text : "");
  const [id, textArea, canEdit] = [useId(), useRef<HTMLTextAreaElement>(null), isEditable(record)];
  const messages = (editor.hasUnsavedChanges ? checkResult?.disagreements : report.disagreements) ?? [];
  const hasDisagreement = messages.some((message) => !message.startsWith("Not checked: "));
  const saveIfValid = () => !checkResult?.fault && editor.save();
  useLeaveHandler(saveIfValid);
  useShortcuts(
    "String",
    canEdit ? [{ keys: ["i"], label: "Edit the ISCN string", run: () => textArea.current?.focus() }] : [],
  );
  return (
    <>
      <div className="row">
        <h2>
          <label htmlFor={id}>ISCN string</label>
        </h2>
        <span className={`badge ${report.edited ? "accent" : ""}`}>{report.edited ? "Edited" : "Automatic"}</span>
        <span className="spacer" />
        {canEdit && report.edited && (
          <Button variant="quiet" preventFocusOnPress onPress={() => editor.replace(report.automatic)}>
            Use the automatic string
          </Button>
        )}
      </div>
      <textarea
        id={id}
        ref={textArea}
        className="report-string"
        rows={1}
        maxLength={2000}
        spellCheck={false}
        autoCapitalize="off"
        autoCorrect="off"
        readOnly={!canEdit}
        placeholder="No result yet"
        value={editor.text}
        aria-invalid={Boolean(checkResult?.fault)}
        aria-describedby={`${id}-help`}
        onChange={({ target }) => editor.setText(target.value.replace(/[\r\n]/g, ""))}
        onBlur={saveIfValid}
        onKeyDown={(event) => {
          if (event.key === "Escape") editor.discard();
          if (event.key !== "Enter") return;
          event.preventDefault();
          saveIfValid();
        }}
      />
      <small id={`${id}-help`} className="muted">
        {report.edited
          ? `The cells alone give ${report.automatic || "no result"}.`
          : `${report.scope} ${canEdit ? "Type in it to change it." : ""}`}
      </small>
      {checkResult?.fault && <SyntaxErrorNotice text={editor.text} {...checkResult.fault} />}
      <div role="status" className="report-verdict">
        {messages.length ? (
          <div className="notice warn">
            {hasDisagreement && <strong>The string disagrees with the cells.</strong>} {messages.join(" ")}
          </div>
        ) : (
          (editor.hasUnsavedChanges ? checkResult && !checkResult.fault : report.edited) && (
            <span className="badge good">
              <Check /> Agrees with the cells
            </span>
          )
        )}
      </div>
      <UnsavedChanges editor={editor} isInvalid={Boolean(checkResult?.fault)} />
    </>
  );
}

export function Interpretation({ report }: { report: Report }) {
  const { record } = useCase();
  const editor = useEditor(record, report, "interpretation");
  useLeaveHandler(editor.save);
  const [id, textArea, canEdit] = [useId(), useRef<HTMLTextAreaElement>(null), isEditable(record)];
  useShortcuts(
    "Interpretation",
    canEdit ? [{ keys: ["n"], label: "Write the interpretation", run: () => textArea.current?.focus() }] : [],
  );
  return (
    <section className="card report-card" aria-label="The interpretation">
      <h2>
        <label htmlFor={id}>Interpretation</label>
      </h2>
      <textarea
        id={id}
        ref={textArea}
        className="spacer"
        dir="auto"
        rows={4}
        maxLength={10000}
        readOnly={!canEdit}
        placeholder={canEdit ? "What the result means. It is printed in the report." : "None given."}
        value={editor.text}
        onChange={({ target }) => editor.setText(target.value)}
        onBlur={editor.save}
        onKeyDown={({ key, currentTarget }) => key === "Escape" && currentTarget.blur()}
      />
      <UnsavedChanges editor={editor} />
    </section>
  );
}
