import "./dashboard.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, unwrapResponse } from "../api/client";
import type { Schemas } from "../api/types";
import { useTasks } from "../cases/taskRegistry";
import { Button } from "../ui/Button";
import { EmptyState, QueryFallback } from "../ui/states";
import { DateFilter, ScopeFilters, SelectFilter, useFilters } from "./filters";
import { ALL_MEASURES, formatMeasure, MEASURES, type Measure } from "./measures";
import { Bar, ColumnChart, LineChart } from "./plots";

type DashboardContent = Schemas["Dashboard"];

const BREAKDOWNS = { person: "people", clinic: "clinics", task: "tasks" } as const;

function Card({ title, description, children }: { title: string; description: string; children: ReactNode }) {
  return (
    <section className="card" aria-label={title}>
      <h2>{title}</h2>
      <p className="muted">{description}</p>
      {children}
    </section>
  );
}

function TrendCard({
  periods,
  measure,
  granularity,
}: {
  periods: DashboardContent["periods"];
  measure: Measure;
  granularity: string;
}) {
  const { name, description: meaning, selectUnit: unit } = MEASURES[measure];
  const [unitSize, unitSuffix] = unit(Math.max(...periods.map((period) => period[measure] ?? 0)));
  const dateOptions = granularity === "month" ? { year: "2-digit" as const } : { day: "numeric" as const };
  const dateFormat = new Intl.DateTimeFormat(undefined, { month: "short", timeZone: "UTC", ...dateOptions });
  const columns = periods.map(({ key, [measure]: value }) => ({
    label: dateFormat.format(new Date(key)),
    value: value === null ? null : value / unitSize,
    text: formatMeasure(measure, value),
  }));
  const title = `${name}, by ${granularity}`;
  return (
    <Card title={title} description={meaning}>
      <ColumnChart {...{ title, columns, unitSuffix }} />
    </Card>
  );
}

function ErrorCurveCard({ curve }: { curve: DashboardContent["curve"] }) {
  const points = curve.slice(0, Math.max(4, curve.findLastIndex(({ wrong, unaided }) => wrong || unaided) + 2));
  const lines = [
    { name: "Without re-solving", values: points.map(({ unaided }) => unaided), dashed: true },
    { name: "With re-solving", values: points.map(({ wrong }) => wrong) },
  ];
  const title = "Errors against corrections";
  return (
    <Card title={title} description="Wrong answers left in an item after 0, 1, 2… corrections">
      <LineChart {...{ title, lines }} />
    </Card>
  );
}

function Breakdown({ data }: { data: DashboardContent }) {
  const tasks = useTasks();
  const { setFilter } = useFilters();
  const [groupBy, setGroupBy] = useState<keyof typeof BREAKDOWNS>("person");
  const groups = data[BREAKDOWNS[groupBy]].filter(({ items, reviews }) => items || reviews);
  return (
    <section className="card breakdown" aria-label={`By ${groupBy}`}>
      <div className="row">
        {(Object.keys(BREAKDOWNS) as (typeof groupBy)[]).map((dimension) => (
          <Button
            key={dimension}
            variant="quiet"
            aria-pressed={dimension === groupBy}
            onPress={() => setGroupBy(dimension)}
          >
            By {dimension}
          </Button>
        ))}
      </div>
      <table className="table">
        <thead>
          <tr>
            <th>Name</th>
            {ALL_MEASURES.map((measure) => (
              <th key={measure}>{MEASURES[measure].name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {groups.map((group) => (
            <tr key={group.key}>
              <td>
                <Button variant="quiet" onPress={() => setFilter(groupBy, group.key)}>
                  <span className="clip">{groupBy === "task" ? tasks[group.key]?.name : group.name}</span>
                </Button>
              </td>
              {ALL_MEASURES.map((measure) => (
                <td key={measure}>
                  <Bar
                    value={group[measure]}
                    maximum={Math.max(...groups.map((otherGroup) => otherGroup[measure] ?? 0))}
                  >
                    {formatMeasure(measure, group[measure])}
                  </Bar>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function ConfusionsCard({ confusions }: { confusions: DashboardContent["confusions"] }) {
  return (
    <Card title="Most confused classes" description="What was proposed, and what was accepted">
      {!confusions.length && <p>No chromosome changed its class.</p>}
      <dl className="confusions">
        {confusions.map(({ proposed, accepted, count }) => (
          <div key={`${proposed} ${accepted}`}>
            <dt>
              {proposed} → {accepted}
            </dt>
            <dd>
              <Bar value={count} maximum={confusions[0]?.count ?? 0}>
                {count.toLocaleString()}
              </Bar>
            </dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

function DashboardContent({ data, granularity }: { data: DashboardContent; granularity: string }) {
  const [measure, setMeasure] = useState<Measure>("corrections");
  if (!data.total.items && !data.total.reviews) {
    return (
      <EmptyState icon={ChartColumn} title="Nothing to measure here yet">
        <p>Figures appear once a cell or a pair has been accepted, within this period and these filters.</p>
      </EmptyState>
    );
  }
  return (
    <div className="dashboard">
      <div className="totals">
        {ALL_MEASURES.map((option) => (
          <button
            key={option}
            type="button"
            className="card"
            aria-pressed={option === measure}
            onClick={() => setMeasure(option)}
          >
            <span className="muted">{MEASURES[option].name}</span>
            <span>
              <strong>{formatMeasure(option, data.total[option])}</strong>
              {["corrections", "saved", "seconds"].includes(option) && <small className="muted"> an item</small>}
            </span>
          </button>
        ))}
      </div>
      <TrendCard periods={data.periods} {...{ measure, granularity }} />
      <ErrorCurveCard curve={data.curve} />
      <ConfusionsCard confusions={data.confusions} />
      <Breakdown data={data} />
    </div>
  );
}

export function Dashboard() {
  const tasks = useTasks();
  const { filters } = useFilters();
  const query = useQuery({
    queryKey: ["review", "dashboard", filters],
    queryFn: async () => ({
      data: await unwrapResponse(api.GET("/api/review/dashboard/", { params: { query: filters } })),
      granularity: filters.grain ?? "week",
    }),
    placeholderData: keepPreviousData,
  });
  return (
    <>
      <div className="row filters">
        <ScopeFilters />
        <SelectFilter name="task" label="Task" defaultLabel="All tasks" options={tasks} />
        <SelectFilter
          name="grain"
          label="Period"
          defaultLabel="12 weeks"
          options={{ day: "30 days", month: "12 months" }}
        />
        <DateFilter name="until" label="up to" />
      </div>
      {query.data ? <DashboardContent {...query.data} /> : <QueryFallback query={query} />}
    </>
  );
}
