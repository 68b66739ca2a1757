/** The server's jobs that this page is waiting for. */

import { create } from "zustand";
import { api, unwrapResponse } from "./client";
import type { Schemas } from "./types";

const POLL_INTERVAL_MS = 500;
const ACTION_DELAY_MS = 1000;

export type WatchedJob = Schemas["Job"] & { description: string };

/** The jobs that are waiting or running, by id. */
export const useJobs = create<Record<string, WatchedJob>>(() => ({}));

const cancelledIds = new Set<string>();
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

function removeJob(id: string) {
  useJobs.setState(({ [id]: _, ...otherJobs }) => otherJobs, true);
}

/** Show the job's progress until it ends or `signal` aborts. Return false if the user cancelled it. */
export async function watchJob(id: string, description: string, signal?: AbortSignal) {
  while (!signal?.aborted && !cancelledIds.has(id)) {
    const result = await api.GET("/api/jobs/", { signal }).catch(() => undefined);
    const job = result?.data?.find((candidate) => candidate.id === id);
    if (job) useJobs.setState({ [id]: { ...job, description } });
    else if (result && result.response.status < 500) break; // an outage does not end a job
    await sleep(POLL_INTERVAL_MS);
  }
  removeJob(id);
  return !cancelledIds.delete(id);
}

/** While `request` is pending, show the progress of the job that action `id` may have started. */
export function watchActionJob(id: string, request: Promise<unknown>) {
  const controller = new AbortController();
  const timer = setTimeout(() => watchJob(id, "Solving again", controller.signal), ACTION_DELAY_MS);
  function stopWatching() {
    clearTimeout(timer);
    controller.abort();
    removeJob(id);
  }
  request.then(stopWatching, stopWatching);
}

export async function cancelJob(id: string) {
  cancelledIds.add(id); // first, so that a concurrent poll does not report the cancellation as a failure
  await unwrapResponse(api.DELETE("/api/jobs/{job_id}/", { params: { path: { job_id: id } } }));
}
