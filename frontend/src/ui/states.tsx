/** The empty, loading and error states of a page. */

import { CircleAlert, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./Button";

export function EmptyState({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="state">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export const LoadingState = ({ title = "Loading" }: { title?: string }) => (
  <EmptyState icon={LoaderCircle} title={title} />
);

/** The loading or error state of a `query` that has no data yet. */
export function QueryFallback({ query }: { query: { error: Error | null; refetch(): unknown } }) {
  if (!query.error) return <LoadingState />;
  return (
    <EmptyState icon={CircleAlert} title="This could not be loaded">
      <p role="alert">{query.error.message}</p>
      <Button onPress={() => query.refetch()}>Try again</Button>
    </EmptyState>
  );
}
