/** The results of a whole case: its pairs with the weakest first, its aligned series, and its exports. */

import "./results.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Waypoints } from "lucide-react";
import { Link } from "react-router";
import { api, unwrapResponse } from "../../../api/client";
import { DOWNLOAD_OPTIONS } from "../../../api/download";
import type { Schemas } from "../../../api/types";
import { useCase } from "../../../cases/context";
import { formatCount } from "../../../ui/format";
import { EmptyState, QueryFallback } from "../../../ui/states";
import { ExportMenu } from "./ExportMenu";
import { SeriesViewer } from "./SeriesViewer";

type PairResult = Schemas["PairResult"];

const EXPORT_LABELS = {
  "summary.csv": "A row for each pair (CSV)",
  "pairs.csv": "All paired points (CSV)",
  "transforms.zip": "All transforms (JSON)",
  "sections.zip": "The aligned sections (images)",
};

const getWeakness = ({ standard_error }: PairResult) => standard_error ?? Number.MAX_VALUE;
const compareByWeakness = (a: PairResult, b: PairResult) =>
  Number(a.aligned) - Number(b.aligned) || getWeakness(b) - getWeakness(a);
const formatLength = (length: number) => Number(length.toPrecision(2)).toLocaleString();

export default function ResultsPage() {
  const { record } = useCase();
  const path = { case_id: record.id };
  const query = useQuery({
    queryKey: ["matching results", record.id, record.revision],
    queryFn: () => unwrapResponse(api.GET("/api/cases/{case_id}/landmarks/", { params: { path } })),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!query.data) return <QueryFallback query={query} />;
  const { pairs, series } = query.data;
  if (!pairs.length) {
    return (
      <EmptyState icon={Waypoints} title="No results yet">
        <p>Each pair appears here as soon as it has been added.</p>
      </EmptyState>
    );
  }
  const sortedPairs = pairs.toSorted(compareByWeakness);
  const weakestLink = series.length > 0 && sortedPairs.find(({ status }) => status === "ready");
  const exports = Object.entries(EXPORT_LABELS).flatMap(([name, label]) => {
    if (name === "sections.zip" && !series.length) return [];
    const params = { path: { ...path, name: name as keyof typeof EXPORT_LABELS } };
    return {
      label,
      fetchFile: () => api.GET("/api/cases/{case_id}/landmarks/{name}", { params, ...DOWNLOAD_OPTIONS }),
    };
  });
  return (
    <div className="page stack pair-results">
      <div className="row">
        <p className="spacer">
          <strong>
            {pairs.filter(({ aligned }) => aligned).length} of {formatCount(pairs.length, "pair")} aligned
          </strong>
          <span className="muted"> · Weakest first</span>
        </p>
        <ExportMenu exports={exports} />
      </div>
      {weakestLink && (
        <p className={`notice row ${weakestLink.aligned ? "" : "warn"}`}>
          <span className="spacer">
            The weakest link of the series is <strong>{weakestLink.name}</strong>
            {weakestLink.aligned ? "." : ", which is not aligned."}
          </span>
          <Link className="button" to={`/cases/${record.id}/items/${weakestLink.id}`}>
            Check this pair
          </Link>
        </p>
      )}
      <div className="pair-results-body">
        <div className="card pair-results-table">
          <table className="table">
            <thead>
              <tr>
                {["Pair", "State", "Points", "Median error"].map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {sortedPairs.map((pair) => (
                <tr key={pair.id}>
                  <td>
                    <Link to={`/cases/${record.id}/items/${pair.id}`}>{pair.name}</Link>
                  </td>
                  <td>
                    <StateBadge pair={pair} />
                  </td>
                  <td>{pair.pair_count}</td>
                  <td>
                    {pair.error !== null && formatLength(pair.error)}
                    {pair.error_um !== null && ` px (${formatLength(pair.error_um)} µm)`}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
        {series.length > 0 && <SeriesViewer key={series[0]?.name} sections={series as Schemas["SeriesSection"][]} />}
      </div>
    </div>
  );
}

function StateBadge({ pair: { status, aligned, accepted, to_check } }: { pair: PairResult }) {
  if (status === "waiting") return <span className="badge">Analysing</span>;
  if (!aligned) return <span className="badge bad">{status === "failed" ? "Failed" : "Not aligned"}</span>;
  if (accepted) return <span className="badge good">Accepted</span>;
  return to_check ? <span className="badge warn">{to_check} to check</span> : <span className="badge">Aligned</span>;
}
