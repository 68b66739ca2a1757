import { Check } from "lucide-react";
import { Link } from "react-router";
import type { Item } from "../../../api/types";
import { useCase } from "../../../cases/context";
import { KARYOGRAM_ROWS } from "../model/cell";
import { KaryogramExport } from "./Exports";
import type { CellResult, Report } from "./queries";
import { UseMenu } from "./UseMenu";

export const CLASSES = KARYOGRAM_ROWS.flat(2);
const GROUP_START_LABELS = KARYOGRAM_ROWS.flat().map(([firstLabel]) => firstLabel);
const getColumnClassName = (label: string) => (GROUP_START_LABELS.includes(label) ? "count group" : "count");

export interface Row {
  number: number;
  item: Item;
  /** Undefined until the cell has been analysed. */
  cell?: CellResult;
}

export function buildRows(report: Report, items: Item[]): Row[] {
  return report.items.flatMap((id, index) => {
    const item = items.find((candidate) => candidate.id === id);
    return item
      ? [{ number: index + 1, item, cell: report.cells.find(({ number: cellNumber }) => cellNumber === index + 1) }]
      : [];
  });
}

export function CountChange({ delta }: { delta: number }) {
  return <b className={`report-change ${delta > 0 ? "gain" : "loss"}`}>{delta > 0 ? `+${delta}` : `−${-delta}`}</b>;
}

const findRearrangements = ({ rearrangements }: CellResult, label: string) =>
  rearrangements.filter(({ labels }) => labels.includes(label));

function ClassCount({ cell, label }: { cell: CellResult; label: string }) {
  const [change, rearrangements] = [cell.changes[label], findRearrangements(cell, label)];
  const isConfirmed = rearrangements.every(({ confirmed }) => confirmed);
  const title = rearrangements.map(({ iscn, confirmed }) => (confirmed ? iscn : `?${iscn}`)).join(", ");
  return (
    <td className={getColumnClassName(label)}>
      {change && <CountChange delta={change} />}
      {title ? (
        <b className={`report-change ${isConfirmed ? "rearranged" : "suggested"}`} title={title}>
          {change ? "" : cell.counts[label] || ""}
          {isConfirmed ? "*" : "?"}
        </b>
      ) : (
        !change && (cell.counts[label] || "")
      )}
    </td>
  );
}

const TOTAL_ROWS: Record<string, (cell: CellResult, label: string) => boolean> = {
  "a gain": ({ changes }, label) => (changes[label] ?? 0) > 0,
  "a loss": ({ changes }, label) => (changes[label] ?? 0) < 0,
  "a rearrangement (*)": (cell, label) => findRearrangements(cell, label).some(({ confirmed }) => confirmed),
};

function CellRow({ number: cellNumber, item, cell }: Row) {
  const { record } = useCase();
  const origin = [item.culture && `Culture ${item.culture}`, item.slide && `Slide ${item.slide}`]
    .filter(Boolean)
    .join(" · ");
  return (
    <tr data-included={cell?.included}>
      <th scope="row">
        <Link className="clip" to={`../items/${item.id}`} title={item.name}>
          <span className="number">{cellNumber}</span> <bdi className="wide">{item.name}</bdi>
        </Link>
        {origin && (
          <small className="clip muted wide" title={origin} dir="auto">
            {origin}
          </small>
        )}
      </th>
      {cell ? (
        <>
          <td className="string">
            {/* Lines break only after a comma: "-2" wrapped above "2" would be misread. */}
            <div>
              {cell.iscn.split(/(?<=,)/).map((part, index) => (
                <span key={index}>{part}</span>
              ))}
            </div>
            {item.use_reason && (
              <small className="clip" title={item.use_reason} dir="auto">
                {item.use_reason}
              </small>
            )}
          </td>
          {CLASSES.map((label) => (
            <ClassCount key={label} {...{ cell, label }} />
          ))}
          <td className="group wide" title={cell.band_resolution_estimated ? "Estimated" : undefined}>
            {cell.total > 0 && `${cell.band_resolution_estimated ? "~" : ""}${cell.band_resolution}`}
          </td>
          <td className="group">
            {cell.checked ? (
              <Check role="img" aria-label="Accepted" color="var(--good)" />
            ) : (
              <span className={`badge ${cell.to_check ? "warn" : ""}`}>
                {cell.to_check || "No"} <span className="wide">{cell.to_check ? "to check" : ""}</span>
              </span>
            )}
          </td>
          <td>
            <div className="row">
              <UseMenu {...{ record, item }} />
              <KaryogramExport
                item={item.id}
                label={`Export the karyogram of cell ${cellNumber}`}
                hasRearrangement={cell.rearrangements.length > 0}
              />
            </div>
          </td>
        </>
      ) : (
        <td colSpan={CLASSES.length + 4} className="muted">
          {item.status === "failed" ? "Could not be analysed, and is not counted" : "Being analysed"}
        </td>
      )}
    </tr>
  );
}

export function Grid({ rows, onCompare }: { rows: Row[]; onCompare(label: string): void }) {
  const includedCells = rows.flatMap(({ cell }) => (cell?.included ? [cell] : []));
  return (
    <table className="report-grid" aria-label="Copies of each class, by cell">
      <thead>
        <tr>
          <th scope="col">Cell</th>
          <th scope="col">Karyotype</th>
          {CLASSES.map((label) => (
            <th key={label} scope="col" className={getColumnClassName(label)}>
              <button type="button" aria-label={`Compare ${label}`} onClick={() => onCompare(label)}>
                {label}
              </button>
            </th>
          ))}
          <th scope="col" className="group wide">
            Bands
          </th>
          <th scope="col" className="group">
            Checked
          </th>
          <th scope="col">Use</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <CellRow key={row.item.id} {...row} />
        ))}
      </tbody>
      <tfoot>
        {Object.entries(TOTAL_ROWS).map(([name, hasChange]) => (
          <tr key={name}>
            <th scope="row" colSpan={2}>
              Cells with {name}
            </th>
            {CLASSES.map((label) => (
              <td key={label} className={getColumnClassName(label)}>
                {includedCells.filter((cell) => hasChange(cell, label)).length || ""}
              </td>
            ))}
            <td className="group wide" />
            <td colSpan={2} className="group" />
          </tr>
        ))}
      </tfoot>
    </table>
  );
}
