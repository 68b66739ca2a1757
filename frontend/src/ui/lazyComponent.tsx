import { queryOptions, useQuery } from "@tanstack/react-query";
import { type ComponentType, memo } from "react";
import { api, queryClient, unwrapResponse } from "../api/client";
import { QueryFallback } from "./states";

const LOAD_ERROR_MESSAGE = "This page could not be downloaded from the server. Your changes are kept.";

/**
 * Return a component that calls `loadModule` when first rendered. `React.lazy` delays loaded content by up to 300 ms.
 */
export function createLazyComponent<Props extends object>(
  name: string,
  loadModule: () => Promise<{ default: ComponentType<Props> }>,
) {
  const lifetimeMs = Number.POSITIVE_INFINITY;
  const moduleQuery = queryOptions({
    queryKey: ["code", name],
    queryFn: () => loadModule().catch((cause) => Promise.reject(new Error(LOAD_ERROR_MESSAGE, { cause }))),
    staleTime: lifetimeMs,
    gcTime: lifetimeMs,
  });
  function LazyComponent(props: Props) {
    const query = useQuery(moduleQuery);
    async function retryImport() {
      if ((await query.refetch()).isSuccess) return;
      // A browser may cache a failed import until the page is reloaded. Offline, a reload would lose the whole app.
      await unwrapResponse(api.GET("/api/me/")).then(
        () => location.reload(),
        () => undefined,
      );
    }
    const Component = query.data?.default;
    return Component ? (
      <Component {...props} />
    ) : (
      <QueryFallback query={{ error: query.error, refetch: retryImport }} />
    );
  }
  return Object.assign(memo(LazyComponent), { prefetch: () => queryClient.prefetchQuery(moduleQuery) });
}

export type LazyComponent<Props extends object> = ReturnType<typeof createLazyComponent<Props>>;
