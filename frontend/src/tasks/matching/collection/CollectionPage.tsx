/** The results of a collection: its specimens with the doubtful ones first, their shapes, and its exports. */

import "../results/results.css";
import "./collection.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Shapes } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, unwrapResponse } from "../../../api/client";
import { DOWNLOAD_OPTIONS } from "../../../api/download";
import type { Schemas } from "../../../api/types";
import { useCase } from "../../../cases/context";
import { formatCount } from "../../../ui/format";
import { EmptyState, QueryFallback } from "../../../ui/states";
import { ExportMenu } from "../results/ExportMenu";
import { formatLandmark } from "./landmarks";
import { ProcrustesPlot } from "./ProcrustesPlot";

type SpecimenResult = Schemas["SpecimenResult"];

/** A refresh that changes nothing has no event, so the page polls while any is pending. */
const PENDING_POLL_INTERVAL_MS = 2000;
const EXPORTS = [
  ["All specimens (TPS)", "landmarks.tps", false],
  ["All specimens (CSV)", "landmarks.csv", false],
  ["Accepted specimens (TPS)", "landmarks.tps", true],
  ["Accepted specimens (CSV)", "landmarks.csv", true],
] as const;

const compareByDoubt = (a: SpecimenResult, b: SpecimenResult) =>
  Number(b.outlier) - Number(a.outlier) || b.to_check - a.to_check || (b.distance ?? 0) - (a.distance ?? 0);

export default function CollectionPage() {
  const { record } = useCase();
  const [highlightedId, setHighlightedId] = useState<string>();
  const path = { case_id: record.id };
  const query = useQuery({
    queryKey: ["collection results", record.id, record.revision],
    queryFn: () => unwrapResponse(api.GET("/api/cases/{case_id}/collection/", { params: { path } })),
    refetchInterval: ({ state }) => (state.data?.pending_count ? PENDING_POLL_INTERVAL_MS : false),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!query.data) return <QueryFallback query={query} />;
  const { labels, mean, specimens, pending_count: pendingCount } = query.data as Schemas["CollectionResults"];
  if (!labels.length) {
    return (
      <EmptyState icon={Shapes} title="No landmarks yet">
        <p>Landmark one specimen and accept it. The same landmarks are then proposed on the others.</p>
      </EmptyState>
    );
  }
  const acceptedCount = specimens.filter(({ status }) => status === "accepted").length;
  const exports = EXPORTS.map(([label, name, accepted]) => {
    const params = { path: { ...path, name }, query: { accepted } };
    return {
      label,
      fetchFile: () => api.GET("/api/cases/{case_id}/collection/{name}", { params, ...DOWNLOAD_OPTIONS }),
    };
  });
  return (
    <div className="page stack pair-results">
      <div className="row">
        <p className="spacer">
          <strong>
            {acceptedCount} of {formatCount(specimens.length, "specimen")} accepted
          </strong>
          <span className="muted">
            {pendingCount ? ` · Updating ${formatCount(pendingCount, "specimen")}` : " · Outliers are first"}
          </span>
        </p>
        <ExportMenu exports={exports} />
      </div>
      <div className="pair-results-body collection-results">
        <div className="card pair-results-table">
          <table className="table" onPointerLeave={() => setHighlightedId(undefined)}>
            <thead>
              <tr>
                {["Specimen", "State", "Distance", "Furthest landmark"].map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {specimens.toSorted(compareByDoubt).map((specimen) => {
                const { id, name, distance, outlier, worst_landmark: number } = specimen;
                return (
                  <tr key={id} onPointerEnter={() => setHighlightedId(id)} onFocus={() => setHighlightedId(id)}>
                    <td>
                      <Link to={`/cases/${record.id}/items/${id}`}>{name}</Link>
                    </td>
                    <td>
                      <StateBadge specimen={specimen} />
                    </td>
                    <td>
                      {distance?.toFixed(3)} {outlier && <span className="badge bad">Outlier</span>}
                    </td>
                    <td>{number && distance ? formatLandmark({ id: `l${number}`, label: labels[number - 1] }) : ""}</td>
                  </tr>
                );
              })}
            </tbody>
          </table>
        </div>
        {mean.some(Boolean) && <ProcrustesPlot {...{ mean, labels, specimens, highlightedId }} />}
      </div>
    </div>
  );
}

function StateBadge({ specimen: { status, to_check } }: { specimen: SpecimenResult }) {
  if (status === "not aligned") return <span className="badge bad">Not aligned</span>;
  if (status === "accepted") return <span className="badge good">Accepted</span>;
  return to_check ? (
    <span className="badge warn">{to_check} to check</span>
  ) : (
    <span className="badge">Provisional</span>
  );
}
