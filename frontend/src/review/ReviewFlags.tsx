import { useMutation } from "@tanstack/react-query";
import { CheckCheck } from "lucide-react";
import { Link } from "react-router";
import { api, unwrapResponse } from "../api/client";
import { formatTime } from "../ui/format";
import { showErrorNotice } from "../ui/Notices";
import { EmptyState } from "../ui/states";
import { CaseFilter, DateFilter, ScopeFilters, SelectFilter, useListQuery } from "./filters";
import { FlagKindBadge, type ReviewFlag, useFlagKinds } from "./flagKinds";
import { buildEventPath, PagedTable, usePages } from "./lists";

/** A checked row stays until the list is reloaded, so that an accidental check can be reverted. */
function FlagRow({ flag }: { flag: ReviewFlag }) {
  const checkMutation = useMutation({
    mutationFn: (checked: boolean) =>
      unwrapResponse(
        api.POST("/api/review/pointers/{pointer_id}/", {
          params: { path: { pointer_id: flag.id } },
          body: { checked },
        }),
      ),
    onError: ({ message }) => showErrorNotice(message),
  });
  const { checker } = checkMutation.data ?? flag;
  return (
    <tr>
      <td>
        <FlagKindBadge kind={flag.kind} />
      </td>
      <td className="sentence">
        <strong>{flag.actor.name}</strong> {flag.text}
      </td>
      <td>
        <Link to={buildEventPath(flag)}>{[flag.case_name, flag.item_name].filter(Boolean).join(" / ")}</Link>
      </td>
      <td className="muted">{formatTime(flag.created)}</td>
      <td>
        <label className="row">
          <input
            type="checkbox"
            aria-label="Checked"
            checked={checkMutation.isPending ? checkMutation.variables : !!checker}
            onChange={({ target }) => checkMutation.mutate(target.checked)}
          />
          <small className="muted clip">{checker?.name}</small>
        </label>
      </td>
    </tr>
  );
}

const emptyState = (
  <EmptyState icon={CheckCheck} title="Nothing to look at">
    <p>
      This lists overrides of a sure model, doubts accepted unseen, very quick sign-offs, and changes that alter an ISCN
      string.
    </p>
  </EmptyState>
);

export function ReviewFlags() {
  const flagKinds = useFlagKinds();
  const filters = useListQuery();
  const pages = usePages(["pointers", filters], (before) =>
    unwrapResponse(api.GET("/api/review/pointers/", { params: { query: { ...filters, before } } })),
  );
  return (
    <>
      <div className="row filters">
        <ScopeFilters />
        <SelectFilter name="kind" label="Kind" defaultLabel="All kinds" options={flagKinds} />
        <SelectFilter name="checked" label="State" defaultLabel="Not yet checked" options={{ true: "Checked too" }} />
        <DateFilter name="from" label="from" />
        <DateFilter name="to" label="to" />
        <CaseFilter name={pages.rows?.[0]?.case_name} />
      </div>
      <PagedTable pages={pages} columns={["Kind", "What", "Where", "When", "Checked"]} emptyState={emptyState}>
        {(flag) => <FlagRow key={flag.id} flag={flag} />}
      </PagedTable>
    </>
  );
}
