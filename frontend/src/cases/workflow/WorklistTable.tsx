import { useRef } from "react";
import { Link } from "react-router";
import { currentUser } from "../../api/session";
import type { Schemas } from "../../api/types";
import { Avatar } from "../../ui/Avatar";
import { formatCount, formatTime } from "../../ui/format";
import { useShortcuts } from "../../ui/keys";
import { useTask } from "../taskRegistry";
import { PriorityBadge, StatusBadge } from "./badges";
import { RowMenu } from "./CaseMenu";
import { isMember } from "./transitions";

type Row = Schemas["WorklistRow"];

const relativeTimeFormat = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

function formatAge(isoTimestamp: string) {
  const minutes = (Date.now() - Date.parse(isoTimestamp)) / 60_000;
  if (minutes < 1) return "just now";
  if (minutes < 60) return relativeTimeFormat.format(-Math.floor(minutes), "minute");
  return minutes < 24 * 60
    ? relativeTimeFormat.format(-Math.floor(minutes / 60), "hour")
    : dateFormat.format(new Date(isoTimestamp));
}

function CaseRow({ row }: { row: Row }) {
  const { name: taskName, Icon, itemNoun } = useTask(row.task);
  const details = [
    row.size ? formatCount(row.size, itemNoun) : `No ${itemNoun}s yet`,
    row.specimen,
    row.indication,
  ].filter(Boolean);
  if (currentUser.clinics.length > 1 && isMember(row)) details.unshift(row.clinic_name);
  return (
    <tr>
      <td>
        <div className="row worklist-case">
          <span className="worklist-task" role="img" aria-label={taskName} title={taskName}>
            <Icon />
          </span>
          <div className="clip">
            <div className="row">
              <Link className="clip" to={`/cases/${row.id}`}>
                {row.name}
              </Link>
              <PriorityBadge record={row} />
              {row.original && <span className="badge accent">Blind reading</span>}
              {!isMember(row) && <span className="badge accent">From {row.clinic_name}</span>}
              {row.synthetic && <span className="badge">Synthetic</span>}
            </div>
            <p className="muted clip">{details.join(" · ")}</p>
          </div>
        </div>
      </td>
      <td>
        <StatusBadge record={row} />
      </td>
      <td>
        {row.assignee ? (
          <span className="row">
            <Avatar user={row.assignee} />
            <span className="clip">{row.assignee.name}</span>
          </span>
        ) : (
          <span className="muted">Nobody</span>
        )}
      </td>
      <td className="muted">
        <time dateTime={row.updated} title={formatTime(row.updated)}>
          {formatAge(row.updated)}
        </time>
      </td>
      <td>
        <RowMenu row={row} />
      </td>
    </tr>
  );
}

const skeletonRows = Array.from({ length: 6 }, (_, row) => row).map((row) => (
  <tr key={row} className="worklist-skeleton">
    {["case", "status", "assignee", "changed"].map((column) => (
      <td key={column}>
        <span />
      </td>
    ))}
    <td />
  </tr>
));

/** Shows a skeleton if `rows` is undefined. If `isStale`, `rows` are the results of the previous search. */
export function WorklistTable({ rows, isStale }: { rows?: Row[]; isStale: boolean }) {
  const bodyRef = useRef<HTMLTableSectionElement>(null);

  function moveFocus(offset: number) {
    const links = [...(bodyRef.current?.querySelectorAll("a") ?? [])];
    links[Math.max(links.findIndex((link) => link.closest("tr:focus-within")) + offset, 0)]?.focus();
  }

  useShortcuts("The list", [
    { keys: ["j", "ArrowDown"], label: "Case below; Enter opens it", run: () => moveFocus(1) },
    { keys: ["k", "ArrowUp"], label: "Case above", run: () => moveFocus(-1) },
  ]);
  return (
    <table className="table worklist-table" aria-label="Cases" aria-busy={!rows || isStale}>
      <thead>
        <tr>
          <th>Case</th>
          <th>Status</th>
          <th>Assigned to</th>
          <th>Changed</th>
          <td />
        </tr>
      </thead>
      <tbody ref={bodyRef}>{rows?.map((row) => <CaseRow key={row.id} row={row} />) ?? skeletonRows}</tbody>
    </table>
  );
}
