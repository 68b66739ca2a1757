import { QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import { create } from "zustand";
import type { paths } from "./schema";
import { getCsrfToken, urlPrefix } from "./session";

const DEFAULT_ERROR_MESSAGES: Record<number, string> = {
  0: "The server cannot be reached.",
  404: "There is nothing at this address.",
};

export class ApiError extends Error {
  /** Whether StructIP sent the error. Its errors have a JSON `detail`, unlike a proxy's own error pages. */
  readonly isFromApi: boolean;

  /** `status` is the HTTP status, or 0 if no response arrived. */
  constructor(
    readonly status: number,
    body?: unknown,
  ) {
    const detail = (body as { detail?: unknown } | null | undefined)?.detail;
    const defaultMessage = DEFAULT_ERROR_MESSAGES[status] ?? `The server answered with error ${status}.`;
    super(typeof detail === "string" ? detail : defaultMessage);
    this.isFromApi = typeof detail === "string";
  }
}

/** Return whether the API is unreachable or unavailable. A proxy's 413 is about the request, so it is no outage. */
const isOutage = ({ status, isFromApi }: ApiError) => status === 0 || status > 500 || (!isFromApi && status !== 413);

/** Return whether retrying the request that raised `error` may succeed. */
export const isTransientError = (error: unknown): error is ApiError =>
  error instanceof ApiError && (isOutage(error) || [401, 408, 429].includes(error.status));

/** The number of consecutive failures of one request after which `findProxyRejection` is worth calling. */
export const MAX_PROXY_FAILURES = 3;

/**
 * Return a message if `error` is a proxy's response to one request in particular, or undefined in an outage.
 *
 * To tell them apart, this sends another request to the API.
 */
export async function findProxyRejection({ status, isFromApi }: ApiError) {
  if (!status || isFromApi) return undefined;
  const probe = unwrapResponse(api.GET("/api/me/", { signal: AbortSignal.timeout(5000) }));
  return probe.then(
    () => `A proxy between you and the server rejects it with error ${status}.`,
    () => undefined,
  );
}

/** The connection state, derived from the latest response. */
export const useConnection = create<{ state: "online" | "offline" | "signed out" }>(() => ({ state: "online" }));

/** Record the outcome of a request. `error` is undefined if it succeeded. */
export function updateConnectionState(error?: ApiError) {
  const state = error?.status === 401 ? "signed out" : error && isOutage(error) ? "offline" : "online";
  if (state !== useConnection.getState().state) useConnection.setState({ state });
}

export const api = createClient<paths>({ baseUrl: urlPrefix });
api.use({ onRequest: ({ request }) => request.headers.set("X-CSRFToken", getCsrfToken()) });

/** Return the response body of `request`, or throw an `ApiError` with a user-facing message. */
export async function unwrapResponse<T>(
  request: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const result = await request.catch(() => undefined);
  if (result?.response.ok) {
    updateConnectionState();
    return result.data as T;
  }
  const error = new ApiError(result?.response.status ?? 0, result?.error);
  // Django's own 404 for a malformed id in a link has no `detail` either, so it does not indicate an outage.
  if (error.isFromApi || error.status !== 404) updateConnectionState(error);
  throw error;
}

export const queryClient = new QueryClient({
  defaultOptions: {
    // `navigator.onLine` is false without a network, even if the server runs on localhost.
    queries: { networkMode: "always", retry: (failureCount, error) => isTransientError(error) && failureCount < 2 },
    mutations: { networkMode: "always" },
  },
});

export const getPictureUrl = (itemId: string, name: string) => `${urlPrefix}/api/items/${itemId}/pictures/${name}`;

/** Generate a version 4 UUID. `crypto.randomUUID` is unavailable on pages served without HTTPS. */
export const generateUuid = () =>
  "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () =>
    ((crypto.getRandomValues(new Uint8Array(1))[0] ?? 0) % 16).toString(16),
  );
