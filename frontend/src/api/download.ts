import { api, unwrapResponse } from "./client";
import { watchJob } from "./jobs";
import { urlPrefix } from "./session";
import type { Schemas } from "./types";

const MAX_BLOB_BYTES = 100_000_000;

/** The options of a request for `downloadFile`. An export that takes over a second responds with its job. */
export const DOWNLOAD_OPTIONS = { parseAs: "blob", headers: { Prefer: "respond-async, wait=1" } } as const;

export type FileRequest = Promise<{ data?: Blob; error?: unknown; response: Response }>;

const clickLink = (href: string, download = "") =>
  Object.assign(document.createElement("a"), { href, download }).click();

/** Save `blob` under the Content-Disposition file name of `response`, and return the server's notes on it. */
function saveBlob(blob: Blob, { headers }: Response) {
  const href = URL.createObjectURL(blob);
  const disposition = headers.get("Content-Disposition") ?? "";
  const [, encodedName, quotedName] = /filename\*=utf-8''(.*)|filename="(.*)"/i.exec(disposition) ?? [];
  clickLink(href, encodedName ? decodeURIComponent(encodedName) : quotedName?.replaceAll("\\", ""));
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return decodeURIComponent(headers.get("StructIP-Notes") ?? "");
}

async function saveJobResult(id: string) {
  const path = { job_id: id };
  const job = await unwrapResponse(api.GET("/api/jobs/{job_id}/", { params: { path } }));
  if ((job.file_size ?? 0) > MAX_BLOB_BYTES) {
    clickLink(`${urlPrefix}/api/jobs/${id}/result/?delete=true`); // the browser streams it to disk
    return job.notes;
  }
  const request = api.GET("/api/jobs/{job_id}/result/", { params: { path, query: { delete: true } }, parseAs: "blob" });
  return saveBlob(await unwrapResponse(request), (await request).response);
}

/**
 * Save the file that `request` returns, and return the server's notes on it. Unlike a link, this reports errors.
 *
 * If the response is a job, call `onJobStart`, and show the job's progress under `description` until it ends.
 */
export async function downloadFile(request: FileRequest, description = "Exporting", onJobStart?: () => void) {
  const blob = await unwrapResponse(request);
  const { response } = await request;
  if (response.status !== 202) return saveBlob(blob, response);
  const { id }: Schemas["Job"] = JSON.parse(await blob.text());
  onJobStart?.();
  return (await watchJob(id, description)) ? saveJobResult(id) : "";
}
