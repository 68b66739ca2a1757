import "./report.css";
import { FileText } from "lucide-react";
import { useRef } from "react";
import { Link, useSearchParams } from "react-router";
import { useCase } from "../../../cases/context";
import { Button } from "../../../ui/Button";
import { formatCount } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import { EmptyState, QueryFallback } from "../../../ui/states";
import { PooledBar } from "../rearrangement/PooledBar";
import { useUndecidedRearrangements } from "../rearrangement/queries";
import { Compare } from "./Compare";
import { CaseExports } from "./Exports";
import { buildRows, CLASSES, Grid } from "./Grid";
import { type Report, useReport } from "./queries";
import { Interpretation, IscnField } from "./TextFields";

export default function ReportPage() {
  const { record } = useCase();
  const query = useReport(record);
  const report = query.data;
  const undecidedEntries = useUndecidedRearrangements(true);
  if (!report) return <QueryFallback query={query} />;
  if (!report.items.length) {
    return (
      <EmptyState icon={FileText} title="Nothing to report yet">
        <p>The result appears here as soon as the first cell has been analysed.</p>
        <Link className="button" to="..">
          Go to the cells
        </Link>
      </EmptyState>
    );
  }
  const { counted = 0, analysed, karyotyped, excluded, failed } = report.tally;
  return (
    <div className="page stack report" data-revision={report.revision}>
      <div className="row">
        <p className="spacer">
          <strong>{formatCount(counted, "cell")} counted</strong>, {analysed} analysed, {karyotyped} karyotyped,{" "}
          {excluded} excluded{failed ? `, ${failed} failed to analyse` : ""}
          <span className="muted">
            {" · "}
            {record.acquired_in ? `Acquired, in ${record.acquired_in}` : "Constitutional"}
          </span>
        </p>
        <CaseExports record={record} />
      </div>
      <PooledBar entries={undecidedEntries ?? []} />
      <div className="report-top">
        <section className="card report-card" aria-label="Result">
          <IscnField report={report} />
          {report.provisional.length > 0 && (
            <p className="notice warn">
              <strong>Provisional.</strong> {report.provisional.join(" ")}
            </p>
          )}
          <dl className="report-facts">
            {report.lines.length > 1 && <CellGroups title="Cell lines" groups={report.lines} />}
            <CellGroups title="Not clonal" groups={report.other_findings} />
            <CellGroups title="Unconfirmed" groups={report.unconfirmed} />
            {report.banding && (
              <>
                <dt>Banding</dt>
                <dd>{report.banding}</dd>
              </>
            )}
            <dt>Mosaicism</dt>
            <dd>{report.mosaicism_note}</dd>
          </dl>
        </section>
        <Interpretation report={report} />
      </div>
      <CellsSection report={report} />
    </div>
  );
}

function CellGroups({ title, groups }: { title: string; groups: Report["lines"] }) {
  if (!groups.length) return null;
  return (
    <>
      <dt>{title}</dt>
      <dd className="groups">
        {groups.map(({ text, cells }) => (
          <span key={text}>
            <strong>{text}</strong>{" "}
            <span className="muted">{`in cell${cells.length > 1 ? "s" : ""} ${cells.join(", ")}`}</span>
          </span>
        ))}
      </dd>
    </>
  );
}

function CellsSection({ report }: { report: Report }) {
  const rows = buildRows(report, useCase().record.items);
  const [searchParams, setSearchParams] = useSearchParams();
  const section = useRef<HTMLElement>(null);
  const classLabel = CLASSES.find((label) => label === searchParams.get("class"));
  function showClass(label?: string) {
    setSearchParams(label ? { class: label } : {}, { replace: true });
    requestAnimationFrame(() => section.current?.scrollIntoView());
  }
  useShortcuts("Cells", [
    { keys: ["g"], label: "Counts by class", run: () => showClass() },
    { keys: ["c"], label: "Compare a class", run: () => showClass(classLabel ?? "1") },
  ]);
  return (
    <section ref={section} className="card report-card report-cells" aria-label="Cells">
      <div className="row">
        <Button variant="quiet" aria-pressed={!classLabel} onPress={() => showClass()}>
          Counts by class
        </Button>
        <Button variant="quiet" aria-pressed={Boolean(classLabel)} onPress={() => showClass(classLabel ?? "1")}>
          Compare a class
        </Button>
      </div>
      {classLabel ? (
        <Compare {...{ rows, classLabel }} onSelect={showClass} />
      ) : (
        <Grid rows={rows} onCompare={showClass} />
      )}
    </section>
  );
}
