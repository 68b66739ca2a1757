import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Flag } from "lucide-react";
import { Link } from "react-router";
import { api, unwrapResponse } from "../../api/client";
import { isRoleAtLeast } from "../../api/session";
import type { Case } from "../../api/types";

/** Links a supervisor to the review flags of a submitted or signed case. */
export function ReviewFlagLink({ record }: { record: Case }) {
  const isVisible = isRoleAtLeast(record.role, "supervisor") && ["submitted", "signed"].includes(record.status);
  const { data } = useQuery({
    queryKey: ["review", "pointer count", record.id, record.revision],
    queryFn: () => unwrapResponse(api.GET("/api/review/pointers/", { params: { query: { case: record.id } } })),
    enabled: isVisible,
    placeholderData: keepPreviousData,
  });
  if (!isVisible || !data?.results.length) return null;
  return (
    <Link className="button" to={`/review/pointers?case=${record.id}`}>
      <Flag /> {`${data.results.length}${data.next ? "+" : ""} to look at`}
    </Link>
  );
}
