import { cancelJob, useJobs } from "../api/jobs";
import { Button } from "../ui/Button";
import { showErrorNotice } from "../ui/Notices";

/** The progress of each job that this page is waiting for. */
export function JobNotices() {
  return Object.values(useJobs()).map(({ id, description, status, progress }) => (
    <div key={id} className="notice row job-notice" role="status">
      <span className="spacer">
        {description}
        {status === "waiting" && <span className="muted"> · queued</span>}
      </span>
      <progress value={progress ?? undefined} aria-label={description} />
      <Button onPress={() => cancelJob(id).catch(({ message }) => showErrorNotice(`Not cancelled. ${message}`))}>
        Cancel
      </Button>
    </div>
  ));
}
