/** SVG plots. Their coordinates are percentages, so they fit any width without scaling their text. */

import type { ReactNode } from "react";
import { computeTicks, formatDecimal } from "./measures";

type Scale = (value: number) => number;

const toPercentage = (fraction: number) => `${100 * fraction}%`;
const MAX_AXIS_LABELS = 8;

interface PlotFrameProps {
  summary: string;
  labels: string[];
  values: number[];
  unitSuffix?: string;
  children(scaleX: Scale, scaleY: Scale): ReactNode;
}

function PlotFrame({ summary, labels, values, unitSuffix = "", children }: PlotFrameProps) {
  const ticks = computeTicks(values);
  const [minimum, maximum] = [Math.min(...ticks), Math.max(...ticks)];
  const scaleX: Scale = (index) => (index + 0.5) / labels.length;
  const scaleY: Scale = (value) => (maximum - value) / (maximum - minimum);
  const stride = Math.ceil(labels.length / MAX_AXIS_LABELS);
  return (
    <svg className="plot" role="img" aria-label={summary}>
      {ticks.map((tick) => (
        <g key={tick}>
          <line className="rule" x2="100%" y1={toPercentage(scaleY(tick))} y2={toPercentage(scaleY(tick))} />
          <text x={-8} y={toPercentage(scaleY(tick))} dy={4} textAnchor="end">
            {formatDecimal(tick) + unitSuffix}
          </text>
        </g>
      ))}
      {labels.map(
        (label, index) =>
          index % stride === 0 && (
            <text key={label} x={toPercentage(scaleX(index))} y="100%" dy={18} textAnchor="middle">
              {label}
            </text>
          ),
      )}
      {children(scaleX, scaleY)}
    </svg>
  );
}

export interface Column {
  label: string;
  value: number | null;
  text: string;
}

export function ColumnChart({ title, columns, unitSuffix }: { title: string; columns: Column[]; unitSuffix: string }) {
  const nonEmptyColumns = columns.filter(({ value }) => value !== null);
  const summary = `${title}. ${nonEmptyColumns.map(({ label, text }) => `${label}: ${text}`).join("; ")}`;
  const width = 0.66 / columns.length;
  return (
    <PlotFrame
      {...{ summary, unitSuffix }}
      labels={columns.map(({ label }) => label)}
      values={nonEmptyColumns.map(({ value }) => value ?? 0)}
    >
      {(scaleX, scaleY) =>
        columns.map(
          ({ label, value, text }, index) =>
            value !== null && (
              <rect
                key={label}
                x={toPercentage(scaleX(index) - width / 2)}
                y={toPercentage(Math.min(scaleY(value), scaleY(0) - 0.005))}
                width={toPercentage(width)}
                height={toPercentage(Math.max(Math.abs(scaleY(value) - scaleY(0)), 0.005))}
                rx={2}
              >
                <title>{`${label}: ${text}`}</title>
              </rect>
            ),
        )
      }
    </PlotFrame>
  );
}

export interface Line {
  name: string;
  values: number[];
  dashed?: boolean;
}

/** Plots the `values` of each line against their indices. */
export function LineChart({ title, lines }: { title: string; lines: Line[] }) {
  const summary = `${title}. ${lines.map(({ name, values }) => `${name}: ${values.map(formatDecimal).join(", ")}`).join(". ")}`;
  const labels = lines[0]?.values.map((_, index) => `${index}`) ?? [];
  return (
    <>
      <PlotFrame {...{ summary, labels }} values={lines.flatMap(({ values }) => values)}>
        {(scaleX, scaleY) =>
          lines.map(({ name, values, dashed }) =>
            values.map((value, index) => (
              <g key={`${name} ${labels[index]}`} className="series" data-dashed={dashed}>
                {index > 0 && (
                  <line
                    x1={toPercentage(scaleX(index - 1))}
                    y1={toPercentage(scaleY(values[index - 1] ?? 0))}
                    x2={toPercentage(scaleX(index))}
                    y2={toPercentage(scaleY(value))}
                  />
                )}
                <circle cx={toPercentage(scaleX(index))} cy={toPercentage(scaleY(value))} r={3.5}>
                  <title>{`${name}, after ${index}: ${formatDecimal(value)}`}</title>
                </circle>
              </g>
            )),
          )
        }
      </PlotFrame>
      <div className="row legend">
        {lines.map(({ name, dashed }) => (
          <span key={name} data-dashed={dashed}>
            {name}
          </span>
        ))}
      </div>
    </>
  );
}

/** Shows `children` beside a bar of length `value / maximum`. */
export function Bar({ value, maximum, children }: { value: number | null; maximum: number; children: ReactNode }) {
  return (
    <div className="bar">
      <span>{children}</span>
      <div>
        <i style={{ width: toPercentage(maximum > 0 ? Math.max(value ?? 0, 0) / maximum : 0) }} />
      </div>
    </div>
  );
}
