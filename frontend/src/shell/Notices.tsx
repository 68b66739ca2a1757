import { useConnection } from "../api/client";
import { getSignInUrl } from "../api/session";
import { outbox, useOutbox } from "../sync/actions";
import { dismissUpload, useUploads } from "../sync/uploads";
import { Button } from "../ui/Button";
import { formatCount } from "../ui/format";
import { InfoNotice, MessageNotices, Notice } from "../ui/Notices";
import { EntryList } from "./EntryList";
import { JobNotices } from "./JobNotices";

function Refusals() {
  const entries = useOutbox().filter((entry) => entry.refusal ?? entry.proxyRejection);
  if (!entries.length) return null;
  const refusedEntries = entries.filter((entry) => entry.refusal);
  function dismissAll() {
    for (const entry of refusedEntries) outbox.discardEntry(entry);
  }
  return (
    <div className="notice bad refusals" role="alert">
      <div className="row">
        <strong className="spacer">Not applied: {formatCount(entries.length, "change")}</strong>
        {refusedEntries.length > 1 && <Button onPress={dismissAll}>Dismiss all</Button>}
      </div>
      <EntryList entries={entries} />
    </div>
  );
}

/** All notices: an expired session, rejected actions, failed uploads and plain messages. */
export function Notices() {
  const [uploads, { state }] = [useUploads(), useConnection()];
  return (
    <div className="notices">
      <InfoNotice />
      {state === "signed out" && (
        <Notice>
          You are signed out. Your waiting changes are kept. <a href={getSignInUrl()}>Sign in again</a>
        </Notice>
      )}
      <Refusals />
      {uploads.map(
        ({ id, problems }) =>
          problems && (
            <Notice key={id} onDismiss={() => dismissUpload(id)}>
              {[...new Set(problems)].map((problem) => (
                <p key={problem}>{problem}</p>
              ))}
            </Notice>
          ),
      )}
      <JobNotices />
      <MessageNotices />
    </div>
  );
}
