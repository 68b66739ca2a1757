import { useQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { api, unwrapResponse } from "../../api/client";
import { currentUser } from "../../api/session";
import { type OptionSource, Options } from "../../ui/Field";
import { useShortcuts } from "../../ui/keys";
import { useTasks } from "../taskRegistry";
import { PRIORITIES, STATUSES } from "./badges";
import type { Filters, WorklistView } from "./views";

/** A search input with a debounced `onChange`. */
function SearchBox({ searchText, onChange }: { searchText: string; onChange(searchText: string): void }) {
  const [draftText, setDraftText] = useState<string>();
  const inputRef = useRef<HTMLInputElement>(null);
  const submitSearch = useEffectEvent(onChange);
  if (draftText === searchText) setDraftText(undefined);
  useEffect(() => {
    if (draftText === undefined) return;
    const timer = setTimeout(() => submitSearch(draftText), 200);
    return () => clearTimeout(timer);
  }, [draftText]);
  useShortcuts("Finding", [{ keys: ["/"], label: "Search", run: () => inputRef.current?.select() }]);
  return (
    <label className="worklist-search">
      <Search />
      <input
        ref={inputRef}
        type="search"
        aria-label="Search cases"
        placeholder="Search accession, specimen or indication"
        maxLength={200}
        value={draftText ?? searchText}
        onChange={({ target }) => setDraftText(target.value)}
      />
    </label>
  );
}

interface Props {
  view: WorklistView;
  filters: Filters;
  onChange(name: string, value: string): void;
}

export function WorklistFilters({ view, filters, onChange }: Props) {
  const tasks = useTasks();
  const assignees = useQuery({
    queryKey: ["assignees"],
    queryFn: () => unwrapResponse(api.GET("/api/cases/assignees/")),
  }).data;
  const otherAssignees = assignees?.filter(({ id }) => id !== currentUser.id) ?? [];
  const optionsByFilter: Record<string, OptionSource> = {
    status: { unsigned: "Not signed", ...STATUSES },
    assignee: [{ id: "me", name: "Me" }, { id: "nobody", name: "Nobody" }, ...otherAssignees],
    priority: PRIORITIES,
    task: tasks,
    ...(currentUser.clinics.length > 1 && { clinic: currentUser.clinics }),
  };
  return (
    <search className="row worklist-filters">
      <SearchBox searchText={filters.q ?? ""} onChange={(searchText) => onChange("q", searchText)} />
      {Object.entries(optionsByFilter)
        .filter(([name]) => !(name in view.filters))
        .map(([name, options]) => (
          <select
            key={name}
            aria-label={`Filter by ${name}`}
            data-set={name in filters || undefined}
            value={filters[name] ?? ""}
            onChange={({ target }) => onChange(name, target.value)}
          >
            <option value="">Any {name}</option>
            <Options options={options} />
          </select>
        ))}
      <select
        aria-label="Order"
        value={filters.order ?? "latest"}
        onChange={(event) => onChange("order", event.target.value)}
      >
        <option value="latest">Latest change first</option>
        <option value="priority">Most urgent first</option>
      </select>
    </search>
  );
}
