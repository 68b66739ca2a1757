import "./table.css";
import { ArrowDown, Circle, Diamond, MessageSquare, Square, Triangle, WandSparkles, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { Button } from "react-aria-components";
import { Avatar } from "../../../ui/Avatar";
import { formatPercent } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import { getPartner, getSide, type Mark, type SortOrder } from "../model/pair";
import type { WorkspaceState } from "../useWorkspaceState";

/** The table is virtualized: only the rows in view are rendered, so that thousands of pairs stay fast. */
const [ROW_HEIGHT_PX, RENDERED_ROW_COUNT] = [32, 56];
const COLUMNS: Record<SortOrder, [name: string, description: string]> = {
  name: ["Pair", "The moving point and its fixed partner"],
  doubt: ["Sure", "The probability that this answer is right"],
  error: ["Error", "How far the other pairs put the point from its partner"],
};
const SORT_ORDERS = Object.keys(COLUMNS) as SortOrder[];
const STATUS_ICONS = {
  alone: [X, "No partner"],
  proposed: [Circle, "Proposed"],
  confirmed: [Square, "Confirmed"],
  doubtful: [Diamond, "Doubtful"],
  suspect: [Triangle, "Suspect"],
} as const;

const ERROR_FORMATS = {
  tiny: new Intl.NumberFormat(undefined, { maximumSignificantDigits: 2, notation: "scientific" }),
  small: new Intl.NumberFormat(undefined, { maximumSignificantDigits: 2 }),
  large: new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3, notation: "compact" }),
};

export const formatError = (error: number) =>
  ERROR_FORMATS[error >= 10 ? "large" : error > 0 && error < 0.01 ? "tiny" : "small"].format(error);

/** An icon with the shape that `mark` has in the panes. */
export function StatusIcon({ mark, label }: { mark: Pick<Mark, "status" | "warning">; label?: string | false }) {
  const [Icon, statusName] = STATUS_ICONS[mark.status];
  const name = label || statusName;
  return (
    <span className="pair-standing" data-look={mark.status} role="img" aria-label={name} title={mark.warning ?? name}>
      <Icon />
    </span>
  );
}

export function NoteList({ notes }: { notes: string[] }) {
  return notes.map((note) => (
    <p key={note} className="muted">
      {note}
    </p>
  ));
}

function Row({
  workspace,
  mark,
  index,
  isSelected,
}: {
  workspace: WorkspaceState;
  mark: Mark;
  index: number;
  isSelected: boolean;
}) {
  const labels = [mark.label, getPartner(workspace.marksById, mark)?.label ?? "–"];
  if (getSide(mark.id) === "fixed") labels.reverse();
  const selectingPeer = workspace.peers.find(({ holding: selectedId }) => selectedId === mark.id);
  return (
    <tr
      aria-rowindex={index + 2}
      aria-current={isSelected}
      data-point={mark.id}
      onClick={() => workspace.selectMark(mark)}
    >
      <td>
        <span className="row">
          <StatusIcon mark={mark} />
          <span className="clip">{labels.join(" → ")}</span>
          {getSide(mark.id) === "moving" && workspace.solverChangedIds.has(mark.id) && (
            <WandSparkles role="img" aria-label="Re-solved" />
          )}
          {workspace.commentedIds?.includes(mark.id) && <MessageSquare role="img" aria-label="Has a comment" />}
          {selectingPeer && <Avatar user={selectingPeer} />}
        </span>
      </td>
      <td>{mark.locked ? "Set" : mark.confidence !== undefined && formatPercent(mark.confidence)}</td>
      <td>{typeof mark.error === "number" && formatError(mark.error)}</td>
    </tr>
  );
}

export function PairTable({ workspace }: { workspace: WorkspaceState }) {
  const { rows, sortOrder, setSortOrder, hypothesis } = workspace;
  const scrollContainer = useRef<HTMLDivElement>(null);
  const [firstRowIndex, setFirstRowIndex] = useState(0);
  const selectedId = (workspace.selectedMovingMark ?? workspace.selectedMark)?.id;
  const isSelectedSuspect = workspace.selectedMovingMark?.status === "suspect";
  useShortcuts("Table", [
    {
      keys: ["Shift+d"],
      label: "Sort by doubt, error or name",
      run: () => setSortOrder(SORT_ORDERS[SORT_ORDERS.indexOf(sortOrder) + 1] ?? "name"),
    },
  ]);

  // `rows` is not a dependency: an answered row moves down in the sort order, and the table must not scroll after it.
  // It does follow a row that becomes a suspect.
  useEffect(() => {
    const [container, index] = [scrollContainer.current, rows.findIndex(({ id }) => id === selectedId)];
    if (container && index >= 0)
      container.scrollTop = Math.min(
        Math.max(container.scrollTop, (index + 2) * ROW_HEIGHT_PX - container.clientHeight),
        index * ROW_HEIGHT_PX,
      );
  }, [selectedId, sortOrder, isSelectedSuspect]);

  const startIndex = Math.min(firstRowIndex, Math.max(rows.length - RENDERED_ROW_COUNT, 0));
  const renderedRows = rows.slice(startIndex, startIndex + RENDERED_ROW_COUNT);
  const padding = {
    paddingTop: startIndex * ROW_HEIGHT_PX,
    paddingBottom: (rows.length - startIndex - renderedRows.length) * ROW_HEIGHT_PX,
  };
  return (
    <section className="pair-table" aria-label="Pairs">
      <div
        ref={scrollContainer}
        onScroll={({ currentTarget }) =>
          setFirstRowIndex(Math.max(Math.floor(currentTarget.scrollTop / ROW_HEIGHT_PX) - 6, 0))
        }
      >
        <div style={padding}>
          <table className="table" aria-rowcount={rows.length + 1}>
            <thead>
              <tr>
                {SORT_ORDERS.map((column) => (
                  <th
                    key={column}
                    title={COLUMNS[column][1]}
                    aria-sort={column === sortOrder ? (column === "error" ? "descending" : "ascending") : undefined}
                  >
                    <Button preventFocusOnPress onPress={() => setSortOrder(column)}>
                      {COLUMNS[column][0]} {column === sortOrder && <ArrowDown />}
                    </Button>
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {renderedRows.map((mark, index) => (
                <Row
                  key={mark.id}
                  workspace={workspace}
                  mark={mark}
                  index={startIndex + index}
                  isSelected={mark.id === selectedId}
                />
              ))}
            </tbody>
          </table>
        </div>
        {!rows.length && <p className="muted">No points yet.</p>}
      </div>
      <NoteList notes={hypothesis.notes} />
    </section>
  );
}
