/** The review pages' filters. They are stored in the URL, so that a view can be bookmarked and shared. */

import { useQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useSearchParams } from "react-router";
import { api, unwrapResponse } from "../api/client";
import { isRoleAtLeast, useCurrentUser } from "../api/session";
import { Button } from "../ui/Button";
import { type OptionSource, Options } from "../ui/Field";

export const useSupervisedClinics = () =>
  useCurrentUser().clinics.filter(({ role }) => isRoleAtLeast(role, "supervisor"));

export function useFilters() {
  const [params, setParams] = useSearchParams();
  const filters: Partial<Record<string, string>> = Object.fromEntries(params);
  function setFilter(name: string, value: string) {
    const nextParams = new URLSearchParams(params);
    if (value) nextParams.set(name, value);
    else nextParams.delete(name);
    setParams(nextParams, { replace: true });
  }
  return { filters, setFilter };
}

/** Return local midnight `dayOffset` days after `day` as an ISO timestamp, or undefined if `day` is invalid. */
function getDayStart(day: string | undefined, dayOffset = 0) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + dayOffset);
  return Number.isNaN(time.getTime()) ? undefined : time.toISOString();
}

/** Return the filters as API query parameters. The server validates values that were typed into the URL. */
export function useListQuery() {
  const { from, to, ...otherFilters } = useFilters().filters;
  return { ...otherFilters, since: getDayStart(from), until: getDayStart(to, 1) };
}

/** A select for the filter `name`. `defaultLabel` labels the empty value. */
export function SelectFilter({
  name,
  label,
  defaultLabel,
  options,
}: {
  name: string;
  label: string;
  defaultLabel: string;
  options: OptionSource;
}) {
  const { filters, setFilter } = useFilters();
  return (
    <select aria-label={label} value={filters[name] ?? ""} onChange={({ target }) => setFilter(name, target.value)}>
      <option value="">{defaultLabel}</option>
      <Options options={options} />
    </select>
  );
}

export function ScopeFilters() {
  const supervisedClinics = useSupervisedClinics();
  const usersQuery = useQuery({
    queryKey: ["review", "people"],
    queryFn: () => unwrapResponse(api.GET("/api/review/people/")),
  });
  return (
    <>
      {supervisedClinics.length > 1 && (
        <SelectFilter name="clinic" label="Clinic" defaultLabel="All clinics" options={supervisedClinics} />
      )}
      <SelectFilter name="person" label="Person" defaultLabel="Everyone" options={usersQuery.data ?? []} />
    </>
  );
}

export function DateFilter({ name, label }: { name: string; label: string }) {
  const { filters, setFilter } = useFilters();
  return (
    <label className="row muted">
      {label}
      <input
        type="date"
        max="9999-12-30"
        defaultValue={filters[name]}
        onChange={({ target }) => (!target.value || target.value >= "2000") && setFilter(name, target.value)}
      />
    </label>
  );
}

export function SearchFilter({ name, label }: { name: string; label: string }) {
  const { filters, setFilter } = useFilters();
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={200}
      defaultValue={filters[name]}
      onChange={({ target }) => setFilter(name, target.value.trim())}
    />
  );
}

/** Shows the active case filter, as a button that clears it. */
export function CaseFilter({ name }: { name?: string | null }) {
  const { filters, setFilter } = useFilters();
  const text = `Only ${name || "one case"}`;
  return (
    filters.case && (
      <Button aria-label={`${text}: show all cases`} onPress={() => setFilter("case", "")}>
        {text} <X />
      </Button>
    )
  );
}
