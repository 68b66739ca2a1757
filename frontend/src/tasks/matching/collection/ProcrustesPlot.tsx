import type { Schemas } from "../../../api/types";
import type { Point } from "../../../canvas/view";
import { formatLandmark } from "./landmarks";

type Results = Schemas["CollectionResults"];
type Shape = Results["mean"];

const [PLOT_WIDTH, MARGIN, MAX_ASPECT_RATIO] = [720, 40, 0.8];

interface Props extends Pick<Results, "mean" | "labels" | "specimens"> {
  highlightedId?: string;
}

/** The superimposed shapes. An outlier's landmarks are rings, joined to the mean. */
export function ProcrustesPlot({ mean, labels, specimens, highlightedId }: Props) {
  const points = specimens.flatMap(({ shape }) => shape.filter((point) => point !== null));
  const getRange = (axis: 0 | 1) =>
    points.reduce<Point>(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [0, 0]);
  const [[left, right], [top, bottom]] = [getRange(0), getRange(1)];
  const scale = (PLOT_WIDTH - 2 * MARGIN) / Math.max(right - left, (bottom - top) / MAX_ASPECT_RATIO);
  const toPlot = ([x, y]: Point): Point => [
    PLOT_WIDTH / 2 + (x - (left + right) / 2) * scale,
    MARGIN + (y - top) * scale,
  ];
  const buildDots = (shape: Shape) => shape.map((point) => (point ? `M${toPlot(point)}h0` : "")).join("");

  function renderResiduals({ id, name, shape, worst_landmark }: Results["specimens"][number], className: string) {
    return (
      <g key={id} className={className}>
        {shape.map((point, index) => {
          const meanPoint = mean[index];
          if (!point || !meanPoint) return null;
          const [x, y] = toPlot(point);
          return (
            <g key={index}>
              <path d={`M${toPlot(meanPoint)}L${x},${y}`} />
              <circle cx={x} cy={y} r={4} />
              {index + 1 === worst_landmark && (
                <text x={x} y={y + 20} textAnchor={x > PLOT_WIDTH / 2 ? "end" : "start"}>
                  {name}
                </text>
              )}
            </g>
          );
        })}
      </g>
    );
  }

  const highlightedSpecimen = specimens.find(({ id }) => id === highlightedId);
  return (
    <figure className="card stack procrustes">
      <svg viewBox={`0 0 ${PLOT_WIDTH} ${(bottom - top) * scale + 2 * MARGIN}`} role="img">
        <title>Procrustes superimposition of the specimens</title>
        {specimens.map(({ id, shape }) => (
          <path key={id} className="procrustes-shape" d={buildDots(shape)} />
        ))}
        <path className="procrustes-mean" d={buildDots(mean)} />
        {specimens.map((specimen) => specimen.outlier && renderResiduals(specimen, "procrustes-outlier"))}
        {highlightedSpecimen && renderResiduals(highlightedSpecimen, "procrustes-highlight")}
        {mean.map((point, index) => {
          const [x, y] = toPlot(point ?? [0, 0]);
          return (
            point && (
              <text key={index} x={x} y={y - 14} textAnchor="middle">
                {formatLandmark({ id: `l${index + 1}`, label: labels[index] })}
              </text>
            )
          );
        })}
      </svg>
      <figcaption className="muted">
        The shapes without their position, size, rotation and handedness. The large dots are the mean, and lines lead to
        the landmarks of outliers.
      </figcaption>
    </figure>
  );
}
