import "./shell.css";
import { RotateCw, Trash2, X } from "lucide-react";
import { Link } from "react-router";
import { outbox, retryEntry } from "../sync/actions";
import type { OutboxEntry } from "../sync/entries";
import { IconButton } from "../ui/Button";

function getEntryPath(entry: OutboxEntry) {
  const target = entry.write ?? entry;
  if (entry.write?.type === "reportText") return `/cases/${entry.case}/report`;
  return `/cases/${entry.case}${"item" in target && target.item ? `/items/${target.item}` : ""}`;
}

/** Lists outbox entries that need the user's attention. */
export function EntryList({ entries, onNavigate }: { entries: OutboxEntry[]; onNavigate?(): void }) {
  return (
    <ul className="entry-list">
      {entries.map((entry) => (
        <li key={entry.id} className="row">
          <div className="spacer">
            <strong>{entry.description ?? "A change"}</strong> in{" "}
            <Link to={getEntryPath(entry)} onClick={onNavigate}>
              {[entry.caseName, entry.itemName].filter(Boolean).join(" / ") || "its case"}
            </Link>
            {entry.write && "text" in entry.write && <blockquote dir="auto">{entry.write.text}</blockquote>}
            {entry.refusal && <p className="entry-refusal">{entry.refusal}</p>}
            {entry.proxyRejection && (
              <p className="entry-refusal">
                {entry.proxyRejection} It is still being retried{entry.action && ", and later edits there wait for it"}.
              </p>
            )}
          </div>
          {entry.refusal && <IconButton icon={RotateCw} label="Retry" onPress={() => retryEntry(entry)} />}
          <IconButton
            icon={entry.refusal ? X : Trash2}
            label={entry.refusal ? "Dismiss" : "Discard"}
            onPress={() => outbox.discardEntry(entry)}
          />
        </li>
      ))}
    </ul>
  );
}
