import { memo, useId } from "react";
import { isTelomere, type SegmentLayout, type Stain } from "../model/bands";

const LABEL_HEIGHT_PX = 11;
export const ORIGIN_BAR_WIDTH_PX = 15;
/** The number of `data-origin` colours in paper.css. */
const ORIGIN_COLOUR_COUNT = 4;

const getOriginColour = (origins: string[], label: string) =>
  label === "?" ? "unknown" : origins.indexOf(label) % ORIGIN_COLOUR_COUNT;

interface OriginBarProps {
  layout: SegmentLayout;
  height: number;
  /** The classes of origin. The index of each selects its colour. */
  origins: string[];
}

/** The segments of a derivative chromosome, coloured and labelled by their class of origin, as SVG content. */
export function OriginBar({ layout, height, origins }: OriginBarProps) {
  const scale = height / (layout.length || 1);
  return layout.segments.map(({ label, start_band, end_band, start, end }, index) => {
    const [y, size] = [start * scale, (end - start) * scale];
    return (
      <g key={index} className="cell-origin" data-origin={getOriginColour(origins, label)}>
        <title>{label === "?" ? "Unknown origin" : `${label}${start_band} to ${label}${end_band}`}</title>
        <rect y={y + 0.5} width={ORIGIN_BAR_WIDTH_PX} height={Math.max(size - 1, 1)} rx={2} />
        {size >= LABEL_HEIGHT_PX && (
          <text x={ORIGIN_BAR_WIDTH_PX / 2} y={y + size / 2}>
            {label}
          </text>
        )}
      </g>
    );
  });
}

/** Return a label for each broken end of a segment, on the segment's side of the break, moved apart to be legible. */
function placeBreakpointLabels({ segments }: SegmentLayout, scale: number) {
  const labels = segments
    .flatMap(({ label, start_band, end_band, start, end }) => [
      { label, band: start_band, y: start * scale + LABEL_HEIGHT_PX / 2 },
      { label, band: end_band, y: end * scale - LABEL_HEIGHT_PX / 2 },
    ])
    .filter(({ label, band }) => label !== "?" && !isTelomere(band));
  for (const [index, label] of labels.entries())
    label.y = Math.max(label.y, (labels[index - 1]?.y ?? Number.NEGATIVE_INFINITY) + LABEL_HEIGHT_PX);
  return labels;
}

interface Props {
  layout: SegmentLayout;
  width: number;
  height: number;
  /** Whether to invert the fills: Q bands are bright where G bands are dark. */
  isInverted: boolean;
  origins?: string[];
}

/** The ideogram of `layout`, as SVG content. It labels the breakpoints, then as many bands as fit, the largest first. */
export const Ideogram = memo(({ layout, width, height, isInverted, origins = [] }: Props) => {
  const id = useId();
  const scale = height / (layout.length || 1);
  const bands = layout.bands.map((band) => ({ ...band, y: (scale * (band.start + band.end)) / 2 }));
  const breakpointLabels = placeBreakpointLabels(layout, scale);
  const labelledBands: typeof bands = [];
  for (const band of bands.toSorted((a, b) => b.end - b.start - (a.end - a.start))) {
    if ([...breakpointLabels, ...labelledBands].every(({ y }) => Math.abs(y - band.y) >= LABEL_HEIGHT_PX))
      labelledBands.push(band);
  }
  const arms = [...layout.centromeres, layout.length].map((end, index, ends) => {
    const start = ends[index - 1] ?? 0;
    return <rect key={index} y={start * scale} width={width} height={(end - start) * scale} rx={0.4 * width} />;
  });
  function getFill(stain: Stain) {
    if (stain === "acen" || stain === "gvar") return `url(#${id}hatch)`;
    const darkness = stain === "stalk" ? 0 : 0.9 * stain;
    return `hsl(0 0% ${isInverted ? 10 + darkness : 100 - darkness}%)`;
  }
  return (
    <g className="cell-ideogram">
      <pattern id={`${id}hatch`} width="3" height="3" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
        <rect width="1.2" height="3" fill="currentColor" />
      </pattern>
      <clipPath id={id}>{arms}</clipPath>
      <g clipPath={`url(#${id})`}>
        {bands.map(({ label, name, stain, start, end }, index) => (
          <rect key={index} y={start * scale} width={width} height={(end - start) * scale} fill={getFill(stain)}>
            <title>{label + name}</title>
          </rect>
        ))}
      </g>
      <g fill="none" stroke="currentColor">
        {arms}
      </g>
      {layout.breakpoints.map((position) => (
        <path key={position} className="cell-breakpoint" d={`M-2 ${position * scale}h${width + 5}`} />
      ))}
      {labelledBands.map(({ name, y }) => (
        <text key={y} x={width + 4} y={y}>
          {name}
        </text>
      ))}
      {breakpointLabels.map(({ label, band, y }) => (
        <text key={y} x={width + 4} y={y} data-origin={getOriginColour(origins, label)}>
          {label + band}
        </text>
      ))}
    </g>
  );
});
