import { type KeyboardEvent, type PointerEvent, useMemo, useRef } from "react";
import { Options } from "../../../ui/Field";
import { Ideogram } from "../close-up/Ideogram";
import { type BandLevel, getNormalSegments, layOutSegments, locateBand } from "../model/bands";
import { useElementSize } from "../model/hooks";
import { findBandAt, ISCN_CLASSES, type Site } from "./draft";

const [MARGIN_PX, IDEOGRAM_X_PX, IDEOGRAM_WIDTH_PX] = [14, 66, 22];
const CLASS_OPTIONS = ISCN_CLASSES.map((label) => ({ id: label, name: label }));
const BAND_OFFSETS: Record<string, number> = { ArrowUp: -1, ArrowDown: 1, PageUp: -5, PageDown: 5, Home: -99, End: 99 };

interface Props {
  /** The name of the class field, such as "Donor". */
  title: string;

  bandLevel: BandLevel;
  site: Site;
  breakCount: number;
  isInverted: boolean;
  onChange(site: Site): void;
}

/** A class and its ideogram. A click sets the next breakpoint or moves the nearest one. Each is also a slider. */
export function BreakpointPicker({ title, bandLevel, site, breakCount, isInverted, onChange }: Props) {
  const { ref, width, height } = useElementSize();
  const { label, bands } = site;
  const layout = useMemo(() => layOutSegments(bandLevel, getNormalSegments(label)), [bandLevel, label]);
  const scale = Math.max(height - 2 * MARGIN_PX, 1) / layout.length;
  const positions = bands.map((band) => locateBand(bandLevel, label, band));
  const draggedIndex = useRef<number>(undefined);

  function setBreakpoint(index: number, position: number, offset = 0) {
    const band = findBandAt(bandLevel, label, position, offset);
    if (band !== bands[index]) onChange({ label, bands: bands.toSpliced(index, 1, band) });
  }
  const getPointerPosition = ({ clientY, currentTarget }: PointerEvent) =>
    (clientY - currentTarget.getBoundingClientRect().top - MARGIN_PX) / scale;
  function handlePointerDown(event: PointerEvent) {
    if (event.button || !label || !breakCount) return;
    const position = getPointerPosition(event);
    const distances = positions.map((other) => Math.abs(other - position));
    const isOnHandle = (event.target as Element).closest("[role=slider][data-set]");
    const isAdding = bands.length < breakCount && !isOnHandle;
    draggedIndex.current = isAdding ? bands.length : distances.indexOf(Math.min(...distances));
    event.currentTarget.setPointerCapture(event.pointerId);
    if (!isOnHandle) setBreakpoint(draggedIndex.current, position);
  }
  function handleKeyDown(event: KeyboardEvent, index: number) {
    const offset = BAND_OFFSETS[event.key];
    if (!offset) return;
    event.preventDefault();
    // A new breakpoint starts from the previous one or the centromere. Down from there gives the first band of q.
    const position = positions[index] ?? positions.at(-1) ?? (layout.centromeres[0] ?? 0) - +(offset > 0);
    setBreakpoint(index, position, offset);
  }

  return (
    <div className="cell-picker">
      <label className="row">
        {title}
        <select value={label} onChange={({ target }) => onChange({ label: target.value, bands: [] })}>
          {!label && <option value="">…</option>}
          <Options options={CLASS_OPTIONS} />
        </select>
      </label>
      <div
        ref={ref}
        className="cell-figure cell-paper"
        data-editable={(label && breakCount > 0) || undefined}
        onPointerDown={handlePointerDown}
        onPointerMove={(event) =>
          draggedIndex.current !== undefined && setBreakpoint(draggedIndex.current, getPointerPosition(event))
        }
        onLostPointerCapture={() => {
          draggedIndex.current = undefined;
        }}
      >
        {!label && <p>Choose a class</p>}
        {label && (
          <svg {...{ width, height }} role="img" aria-label={`Ideogram of ${label}`}>
            <g transform={`translate(${IDEOGRAM_X_PX} ${MARGIN_PX})`}>
              <Ideogram {...{ layout, isInverted }} width={IDEOGRAM_WIDTH_PX} height={scale * layout.length} />
            </g>
          </svg>
        )}
        {Array.from({ length: label ? Math.min(bands.length + 1, breakCount) : 0 }, (_, index) => {
          const [band, position] = [bands[index], positions[index] ?? layout.centromeres[0] ?? 0];
          return (
            <span
              key={index}
              className="cell-breakpoint-handle"
              style={{ top: MARGIN_PX + scale * position, width: IDEOGRAM_X_PX + IDEOGRAM_WIDTH_PX }}
              role="slider"
              tabIndex={0}
              data-set={band && true}
              aria-label={`Breakpoint ${index + 1} of ${label}`}
              aria-orientation="vertical"
              aria-valuenow={Math.round((100 * position) / layout.length)}
              aria-valuetext={band ?? "Not set"}
              onKeyDown={(event) => handleKeyDown(event, index)}
            >
              <b>{band ?? "not set"}</b>
            </span>
          );
        })}
      </div>
    </div>
  );
}
