import { ChevronRight, MoveLeft } from "lucide-react";
import { type KeyboardEvent, type PointerEvent, type ReactNode, useState } from "react";
import { clamp, type Point } from "../../../canvas/view";
import type { Chromosome } from "../model/cell";
import { computePathLength, getPointAlongPath, projectOntoPath, roundPoint } from "../model/geometry";
import { getPose, toImagePoint } from "../model/pose";
import type { WorkspaceState } from "../useWorkspaceState";

/** Project `position` onto the axis, and move it along the axis by `fraction` of its length. */
export function moveAlongAxis({ axis }: Chromosome, position: Point, fraction: number) {
  const length = computePathLength(axis);
  return roundPoint(
    getPointAlongPath(axis, clamp(projectOntoPath(axis, position).arcLength + fraction * length, 0, length)),
  );
}

interface HandleProps {
  label: string;
  chromosome: Chromosome;
  position: Point;
  toScreen(point: Point): Point;
  toImage(point: Point): Point;
  onMove?(position: [number, number]): void;
  children: ReactNode;
}

/** A marker that the user moves along the chromosome by dragging or with the arrow keys. */
function Handle({ label, chromosome, position, toScreen, toImage, onMove, children }: HandleProps) {
  const [dragPosition, setDragPosition] = useState<[number, number]>();
  const [x, y] = toScreen(dragPosition ?? position);
  function handlePointerMove({ clientX, clientY, currentTarget, pointerId }: PointerEvent) {
    if (!currentTarget.hasPointerCapture(pointerId)) return;
    const { left = 0, top = 0 } = currentTarget.parentElement?.getBoundingClientRect() ?? {};
    setDragPosition(moveAlongAxis(chromosome, toImage([clamp(clientX - left, x - 8, x + 8), clientY - top]), 0));
  }
  function handleKeyDown(event: KeyboardEvent) {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    onMove?.(moveAlongAxis(chromosome, position, event.key === "ArrowUp" ? -0.02 : 0.02));
  }
  return (
    <span
      className="cell-handle"
      style={{ left: x, top: y }}
      role="slider"
      tabIndex={onMove ? 0 : -1}
      aria-label={label}
      aria-disabled={!onMove}
      aria-orientation="vertical"
      aria-valuenow={Math.round(
        (100 * projectOntoPath(chromosome.axis, position).arcLength) / computePathLength(chromosome.axis),
      )}
      onPointerDown={(event) => onMove && event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={handlePointerMove}
      onPointerUp={() => dragPosition && onMove?.(dragPosition)}
      onLostPointerCapture={() => setDragPosition(undefined)}
      onKeyDown={handleKeyDown}
    >
      {children}
    </span>
  );
}

/** Where a figure draws a chromosome. */
export interface Placement {
  /** The position of the centromere in the figure, in CSS pixels. */
  origin: Point;
  /** CSS pixels per image pixel. */
  scale: number;
}

interface Props extends Placement {
  workspace: WorkspaceState;
  id: string;
  chromosome: Chromosome;
}

/** The handles of the centromere and the arrows of chromosome `id`. Render them as direct children of the figure. */
export function Handles({ workspace, id, chromosome, origin: [centromereX, centromereY], scale }: Props) {
  const [act, pose] = [workspace.dispatchAction, getPose(chromosome)];
  const handleProps = {
    chromosome,
    toImage: ([x, y]: Point) => toImagePoint(pose, [(x - centromereX) / scale, (y - centromereY) / scale]),
    toScreen(point: Point): Point {
      const [x, y] = pose.toUpright(point);
      return [centromereX + x * scale, centromereY + y * scale];
    },
  };
  const notes = chromosome.notes ?? [];
  const handleStyle = { padding: `0 ${0.55 * chromosome.width * scale}px` };
  return (
    <>
      <Handle
        {...handleProps}
        label="Centromere"
        position={chromosome.centromere}
        onMove={act && ((centromere) => workspace.adjustDisplay({ centromere }))}
      >
        <span className="centromere" style={handleStyle}>
          <ChevronRight />
        </span>
      </Handle>
      {notes.map((note, index) => {
        const moveArrow = (position: [number, number]) =>
          act?.({ type: "annotate", chromosome: id, notes: notes.with(index, { ...note, at: position }) });
        const ariaLabel = `Arrow ${index + 1}`;
        return (
          note.at && (
            <Handle key={ariaLabel} {...handleProps} label={ariaLabel} position={note.at} onMove={act && moveArrow}>
              <span className="arrow" style={handleStyle}>
                <MoveLeft />
              </span>
            </Handle>
          )
        );
      })}
    </>
  );
}
