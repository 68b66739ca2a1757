/** The upload queue. Uploads are sent sequentially and retried under the same id until the server responds. */

import { create } from "zustand";
import {
  ApiError,
  findProxyRejection,
  generateUuid,
  isTransientError,
  MAX_PROXY_FAILURES,
  queryClient,
  updateConnectionState,
} from "../api/client";
import { getCsrfToken, urlPrefix } from "../api/session";
import type { Schemas } from "../api/types";
import { createCaseQuery } from "./cache";

export interface Upload {
  id: string;
  case: string;
  name: string;
  body: FormData;
  /** The fraction of `body` that has been sent, from 0 to 1. */
  progress: number;
  /** Error messages. Set only if the upload has finished and the server rejected some of its files. */
  problems?: string[];
}

const STALL_TIMEOUT_MS = 120_000;

export const useUploads = create<Upload[]>(() => []);

function updateUpload(id: string, changes: Partial<Upload>) {
  useUploads.setState((uploads) => uploads.map((entry) => (entry.id === id ? { ...entry, ...changes } : entry)), true);
}

export const dismissUpload = (id: string) =>
  useUploads.setState((uploads) => uploads.filter((entry) => entry.id !== id), true);

let queue = Promise.resolve();

/** Queue one request with `files`, whose form fields are their roles. Resolves to the created items. */
export function enqueueUpload(caseId: string, name: string, files: [role: string, file: File][], options = {}) {
  const entry: Upload = { id: generateUuid(), case: caseId, name, body: new FormData(), progress: 0 };
  entry.body.set("id", entry.id);
  entry.body.set("options", JSON.stringify(options));
  for (const [role, file] of files) entry.body.append(role, file, file.name);
  useUploads.setState((uploads) => [...uploads, entry], true);
  const items = queue.then(() => deliverUpload(entry));
  queue = items.then(() => undefined);
  return items;
}

async function deliverUpload(entry: Upload): Promise<Schemas["Item"][]> {
  let result: Schemas["Receipt"] | undefined;
  for (let attempt = 1; !result && useUploads.getState().some(({ id }) => id === entry.id); attempt++) {
    try {
      result = await postUpload(entry);
    } catch (error) {
      const problem = isTransientError(error)
        ? attempt >= MAX_PROXY_FAILURES && (await findProxyRejection(error))
        : (error as Error).message;
      if (problem) result = { items: [], problems: [`${entry.name}: ${problem}`] };
      else await new Promise((resolve) => setTimeout(resolve, 2000));
    }
  }
  await queryClient.invalidateQueries(createCaseQuery(entry.case));
  if (result?.problems.length) updateUpload(entry.id, { problems: result.problems });
  else dismissUpload(entry.id);
  return result?.items ?? [];
}

/** Send one request with XMLHttpRequest, because `fetch` cannot report upload progress. */
function postUpload({ id, case: caseId, body }: Upload) {
  return new Promise<Schemas["Receipt"]>((resolve, reject) => {
    const request = new XMLHttpRequest();
    let stallTimer = setTimeout(() => request.abort(), STALL_TIMEOUT_MS);
    request.upload.onprogress = ({ loaded, total }) => {
      clearTimeout(stallTimer);
      stallTimer = setTimeout(() => request.abort(), STALL_TIMEOUT_MS);
      updateUpload(id, { progress: loaded / total });
    };
    request.onloadend = () => {
      clearTimeout(stallTimer);
      const isSuccess = request.status === 200 && request.response;
      const error = isSuccess ? undefined : new ApiError(request.status === 200 ? 0 : request.status, request.response);
      updateConnectionState(error);
      if (error) reject(error);
      else resolve(request.response);
    };
    request.open("POST", `${urlPrefix}/api/cases/${caseId}/items/`);
    request.setRequestHeader("X-CSRFToken", getCsrfToken());
    request.responseType = "json";
    request.send(body);
  });
}

addEventListener("beforeunload", (event) => {
  if (useUploads.getState().some((entry) => !entry.problems)) event.preventDefault();
});
