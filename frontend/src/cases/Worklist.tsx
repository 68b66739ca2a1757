import "./workflow/workflow.css";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { Plus, SearchX } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "react-router";
import { currentUser, isRoleAtLeast, useCurrentUser } from "../api/session";
import { Button } from "../ui/Button";
import { useShortcuts } from "../ui/keys";
import { EmptyState, QueryFallback } from "../ui/states";
import { CaseDialog, getWritableClinics } from "./CaseDialog";
import { NextCaseButton } from "./workflow/NextCaseButton";
import { ALL_CASES_VIEW, createWorklistQuery, VIEWS, type WorklistView } from "./workflow/views";
import { WorklistFilters } from "./workflow/WorklistFilters";
import { WorklistTable } from "./workflow/WorklistTable";

function CaseCountBadge({ view }: { view: WorklistView }) {
  const page = useInfiniteQuery(createWorklistQuery(view.filters)).data?.pages[0];
  return page?.results.length ? <span className="badge">{`${page.results.length}${page.next ? "+" : ""}`}</span> : null;
}

function ViewTabs({ currentView }: { currentView: WorklistView }) {
  const views = VIEWS.filter((view) => currentUser.clinics.some(({ role }) => isRoleAtLeast(role, view.minimumRole)));
  return (
    <nav className="worklist-tabs" aria-label="Views">
      {views.map((view) => (
        <Link key={view.id} to={view.id ? `/?view=${view.id}` : "/"} aria-current={view === currentView || undefined}>
          {view.name} {view.showsCount && <CaseCountBadge view={view} />}
        </Link>
      ))}
    </nav>
  );
}

export function Worklist() {
  useCurrentUser();
  const [searchParams, setSearchParams] = useSearchParams();
  const { view: viewId, ...userFilters } = Object.fromEntries(searchParams);
  const view = VIEWS.find(({ id }) => id === viewId) ?? ALL_CASES_VIEW;
  const filters = { ...view.filters, ...userFilters };
  const query = useInfiniteQuery({ ...createWorklistQuery(filters), placeholderData: keepPreviousData });
  // Deduplicate by id: a case that changes between two page requests can be in both pages.
  const rowsById =
    query.data && new Map(query.data.pages.flatMap(({ results }) => results.map((row) => [row.id, row])));
  const [isCreating, setIsCreating] = useState(false);
  const canCreateCases = getWritableClinics().length > 0;
  useShortcuts("Cases", canCreateCases ? [{ keys: ["c"], label: "New case", run: () => setIsCreating(true) }] : []);

  function setFilter(name: string, value: string) {
    const nextParams = Object.entries({ ...Object.fromEntries(searchParams), [name]: value }).filter(
      ([, paramValue]) => paramValue,
    );
    setSearchParams(nextParams, { replace: true });
  }

  function renderEmptyState() {
    if (Object.keys(userFilters).some((name) => name !== "order")) {
      return (
        <EmptyState icon={SearchX} title="No case matches">
          <p>Try fewer words, or another view.</p>
          <Button onPress={() => setSearchParams(view.id ? { view: view.id } : {})}>Clear the filters</Button>
        </EmptyState>
      );
    }
    const [icon, title, text] = view.emptyState;
    return (
      <EmptyState icon={icon} title={title}>
        <p>{currentUser.clinics.length ? text : "You belong to no clinic. Ask an administrator for an invitation."}</p>
        {canCreateCases && view === ALL_CASES_VIEW && (
          <Button onPress={() => setIsCreating(true)}>Make the first case</Button>
        )}
      </EmptyState>
    );
  }

  return (
    <>
      <title>Cases · StructIP</title>
      <main className="page stack worklist">
        <div className="row">
          <h1>Cases</h1>
          <span className="muted clip spacer">{currentUser.clinics.map(({ name }) => name).join(" · ")}</span>
          {canCreateCases && (
            <>
              <Button onPress={() => setIsCreating(true)}>
                <Plus /> New case
              </Button>
              <NextCaseButton variant="primary" />
            </>
          )}
        </div>
        <div className="card worklist-card">
          <ViewTabs currentView={view} />
          <WorklistFilters view={view} filters={filters} onChange={setFilter} />
          {query.error && !rowsById ? (
            <QueryFallback query={query} />
          ) : rowsById?.size === 0 && !query.isPlaceholderData ? (
            renderEmptyState()
          ) : (
            <WorklistTable
              rows={rowsById?.size ? [...rowsById.values()] : undefined}
              isStale={query.isPlaceholderData}
            />
          )}
        </div>
        {query.error && rowsById && (
          <p className="notice warn" role="alert">
            This list may be out of date. {query.error.message}
          </p>
        )}
        {query.hasNextPage && (
          <Button isPending={query.isFetchingNextPage} onPress={() => query.fetchNextPage()}>
            Show more
          </Button>
        )}
      </main>
      {isCreating && <CaseDialog onClose={() => setIsCreating(false)} />}
    </>
  );
}
