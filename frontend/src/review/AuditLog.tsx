import { Download, ScrollText } from "lucide-react";
import { Link } from "react-router";
import { api, unwrapResponse } from "../api/client";
import { urlPrefix } from "../api/session";
import type { Schemas } from "../api/types";
import { EmptyState } from "../ui/states";
import {
  CaseFilter,
  DateFilter,
  ScopeFilters,
  SearchFilter,
  SelectFilter,
  useListQuery,
  useSupervisedClinics,
} from "./filters";
import { buildEventPath, PagedTable, usePages } from "./lists";

type AuditEntry = Schemas["AuditEntry"];

const TOPIC_LABELS: Record<AuditEntry["topic"], string> = {
  edit: "Edit",
  case: "Case",
  view: "View",
  export: "Export",
  account: "Sign-in, account",
  failure: "Failure",
  people: "People, roles",
};
const EXPORT_FORMATS = { csv: "CSV", jsonl: "JSON Lines" };
const timestampFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

const VISIBLE_CHANGE_COUNT = 4;
const SUBJECT_LABELS: Record<string, string> = { iscn: "ISCN string" };

function ChangeList({ details: { changes, change_count: changeCount } }: { details: AuditEntry["details"] }) {
  const omittedCount = changeCount - VISIBLE_CHANGE_COUNT;
  return (
    <ul className="value-changes">
      {changes.slice(0, VISIBLE_CHANGE_COUNT).map(({ subject, before, after, by_solver: isBySolver }) => (
        <li key={subject}>
          {SUBJECT_LABELS[subject] ?? subject}: {before && `${before} → `}
          {after ?? "removed"}
          {isBySolver && " (solver)"}
        </li>
      ))}
      {omittedCount > 0 && <li>and {omittedCount.toLocaleString()} more</li>}
    </ul>
  );
}

function AuditRow({ entry, showsClinic }: { entry: AuditEntry; showsClinic: boolean }) {
  const { item_name: itemName, reader_name: readerName, change_count: changeCount } = entry.details;
  const actorName = entry.actor?.name ?? (entry.case && "StructIP");
  return (
    <tr>
      <td className="muted">{timestampFormat.format(new Date(entry.created))}</td>
      <td>
        <span className={`badge ${entry.topic === "failure" ? "bad" : ""}`}>{TOPIC_LABELS[entry.topic]}</span>
      </td>
      <td className="sentence">
        <strong>{actorName}</strong> {entry.text || <span className="muted">{entry.kind} (purged)</span>}
        {changeCount > 0 && <ChangeList details={entry.details} />}
      </td>
      <td>
        {entry.case_name ? <Link to={buildEventPath(entry)}>{entry.case_name}</Link> : entry.case && "Purged"}
        {itemName && <p className="entry-location">{itemName}</p>}
        {readerName && <p className="entry-location">Blind reading of {readerName}</p>}
      </td>
      {showsClinic && <td>{entry.clinic}</td>}
      <td className="muted">{entry.address}</td>
    </tr>
  );
}

export function AuditLog() {
  const filters = useListQuery();
  const showsClinic = useSupervisedClinics().length > 1;
  const pages = usePages(["log", filters], (before) =>
    unwrapResponse(api.GET("/api/review/log/", { params: { query: { ...filters, before } } })),
  );
  const searchParams = new URLSearchParams(
    Object.entries(filters).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  return (
    <>
      <div className="row filters">
        <SearchFilter name="name" label="Case name, now or earlier" />
        <ScopeFilters />
        <SelectFilter name="topic" label="Topic" defaultLabel="All topics" options={TOPIC_LABELS} />
        <DateFilter name="from" label="from" />
        <DateFilter name="to" label="to" />
        <CaseFilter name={pages.rows?.[0]?.case_name} />
        <span className="spacer" />
        <div className="row">
          {Object.entries(EXPORT_FORMATS).map(([suffix, name]) => (
            <a key={suffix} className="button" href={`${urlPrefix}/api/review/log.${suffix}?${searchParams}`} download>
              <Download /> {name}
            </a>
          ))}
        </div>
      </div>
      <PagedTable
        pages={pages}
        columns={["When", "Topic", "What", "Case", ...(showsClinic ? ["Clinic"] : []), "Address"]}
        emptyState={<EmptyState icon={ScrollText} title="No entry passes these filters" />}
      >
        {(entry) => <AuditRow key={entry.id} entry={entry} showsClinic={showsClinic} />}
      </PagedTable>
    </>
  );
}
