import { Check, CloudOff, LoaderCircle, PencilLine, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { useConnection } from "../api/client";
import { useOutbox } from "../sync/actions";
import { isPending } from "../sync/entries";
import { Dialog } from "../ui/Dialog";
import { EntryList } from "./EntryList";

function useSaveStatus() {
  const entries = useOutbox();
  const { state } = useConnection();
  const pendingCount = entries.filter(isPending).length;
  const refusedCount = entries.filter((entry) => entry.refusal).length;
  // Checked first, because each retry of such an entry briefly looks like an outage.
  if (state !== "signed out" && entries.some((entry) => entry.proxyRejection))
    return { Icon: TriangleAlert, tone: "bad", text: `Blocked, ${pendingCount} waiting` };
  if (state !== "online") {
    const text = `${state === "offline" ? "Offline" : "Signed out"}${pendingCount ? `, ${pendingCount} waiting` : ""}`;
    return { Icon: CloudOff, tone: "warn", text };
  }
  if (pendingCount) return { Icon: LoaderCircle, tone: "", text: "Saving" };
  if (refusedCount) return { Icon: TriangleAlert, tone: "bad", text: `${refusedCount} refused` };
  if (entries.length) return { Icon: PencilLine, tone: "warn", text: `${entries.length} unsaved` };
  return { Icon: Check, tone: "", text: "Saved" };
}

/** The state of the outbox. While there are drafts, it is a button that lists them. */
export function SaveState() {
  const { Icon, tone, text } = useSaveStatus();
  const drafts = useOutbox().filter((entry) => entry.isDraft);
  const [isListOpen, setIsListOpen] = useState(false);
  if (isListOpen && !drafts.length) setIsListOpen(false);
  const content = (
    <>
      <Icon /> {text}
    </>
  );
  return (
    <>
      <span className="row" role="status">
        {drafts.length ? (
          <button type="button" className={`badge save-state ${tone}`} onClick={() => setIsListOpen(true)}>
            {content}
          </button>
        ) : (
          <span className={`badge save-state ${tone}`}>{content}</span>
        )}
      </span>
      {isListOpen && (
        <Dialog title="Unsaved text" onClose={() => setIsListOpen(false)}>
          <EntryList entries={drafts} onNavigate={() => setIsListOpen(false)} />
        </Dialog>
      )}
    </>
  );
}
