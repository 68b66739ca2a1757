/** The drawing tools of the spread, used by dragging or by moving a crosshair with the arrow keys. */

import { Brush, Eraser, Lasso, PenLine, Plus, Scissors, Shuffle, Tally5 } from "lucide-react";
import { useRef, useState } from "react";
import type { Gesture } from "../../../canvas/Surface";
import { clamp, type Point } from "../../../canvas/view";
import type { Command } from "../../../ui/Commands";
import { ARROW_BINDINGS, ARROW_DIRECTIONS, useShortcuts } from "../../../ui/keys";
import type { Tool, WorkspaceState } from "../useWorkspaceState";
import type { DrawingState } from "./drawSpread";
import { buildStrokeAction, computeMedianWidth, findChromosomeAt, toggleMark } from "./strokes";

const TOOLS = {
  split: { icon: Scissors, key: "k", label: "Split a cluster", hint: "Draw across where it should part." },
  separate: { icon: Shuffle, key: "p", label: "Separate a crossing", hint: "Draw along one of the two, tip to tip." },
  add: { icon: Plus, key: "d", label: "Add a chromosome", hint: "Click it, or draw along it." },
  redraw: { icon: PenLine, key: "Shift+d", label: "Redraw a wrong outline", hint: "Draw along it, tip to tip." },
  paint: { icon: Brush, key: "q", label: "Paint the mask", hint: "Paint what the selected one lacks." },
  erase: { icon: Eraser, key: "Shift+q", label: "Erase from the mask", hint: "Paint over what does not belong." },
  region: {
    icon: Lasso,
    key: "Shift+g",
    label: "Analyse a region again",
    hint: "Draw around the whole cell, or drag across it. The rest is left out.",
  },
  count: {
    icon: Tally5,
    key: "Shift+n",
    label: "Count by clicking",
    hint: "Click each chromosome. Click a mark to remove it.",
  },
};

/**
 * `getViewCentre` returns the image point at the centre of the view. `revealPoint` redraws, and pans to its argument if
 * that is out of view.
 */
export function useDrawingTools(
  workspace: WorkspaceState,
  getViewCentre: () => Point,
  revealPoint: (point?: Point) => void,
) {
  const { tool, chromosomes, chromosome, selectedId: selected, cellImage, hypothesis } = workspace;
  const width = computeMedianWidth(chromosomes);
  const drawingState = useRef<DrawingState>({ stroke: [], radius: 0.3 * width }).current;
  const [hasMissed, setHasMissed] = useState(false);
  const isBrush = tool === "paint" || tool === "erase";

  function activateTool(nextTool?: Tool) {
    const cursor = chromosome?.centromere ?? drawingState.initialCursor ?? getViewCentre();
    Object.assign(drawingState, { stroke: [], cursor, initialCursor: undefined });
    setHasMissed(false);
    workspace.setPendingPair(undefined);
    workspace.setTool(nextTool);
  }

  function finishStroke(position?: Point) {
    const path = position ? [...drawingState.stroke, position] : drawingState.stroke;
    drawingState.stroke = [];
    if (tool === "count") {
      const marks = toggleMark(workspace.countMarks, position ?? getCursor(), 0.4 * width);
      return workspace.dispatchAction?.({ type: "count", marks });
    }
    const action = tool && buildStrokeAction({ tool, chromosomes, selected }, path, drawingState.radius);
    setHasMissed(!action);
    if (!action) return revealPoint();
    if (tool === "region") workspace.dispatchAction?.(action);
    else workspace.editOutline(action, "chromosome" in action ? action.chromosome : null);
    if (!isBrush) workspace.setTool(undefined);
  }

  const handlePress = (pressPosition: Point): Gesture => ({
    move(position) {
      if (!drawingState.stroke.length) drawingState.stroke.push(pressPosition);
      drawingState.stroke.push(position);
      drawingState.cursor = position;
    },
    end(position, dragged) {
      if (dragged || isBrush || tool === "add") finishStroke(position);
      else workspace.selectEntity(findChromosomeAt(chromosomes, position) ?? null);
    },
    cancel: () => drawingState.stroke.splice(0),
  });

  function moveCursor({ key, shiftKey }: KeyboardEvent) {
    const [[x, y], [dx, dy]] = [drawingState.cursor ?? getViewCentre(), ARROW_DIRECTIONS[key] ?? [0, 0]];
    const step = width * (shiftKey ? 1 : 0.25);
    drawingState.cursor = [clamp(x + dx * step, 0, cellImage.size[0]), clamp(y + dy * step, 0, cellImage.size[1])];
    revealPoint(drawingState.cursor);
  }
  function resizeBrush({ key }: KeyboardEvent) {
    drawingState.radius = clamp(drawingState.radius * (key === "(" ? 0.8 : 1.25), 0.08 * width, 2 * width);
    revealPoint();
  }
  const getCursor = () => drawingState.cursor ?? getViewCentre();
  useShortcuts(
    "With a tool in hand",
    tool
      ? [
          {
            keys: ARROW_BINDINGS,
            displayKeys: "Arrows",
            label: "Move the crosshair; faster with Shift",
            run: moveCursor,
          },
          { keys: ["Space"], label: "Start or bend the stroke here", run: () => drawingState.stroke.push(getCursor()) },
          { keys: ["Enter"], label: "End the stroke here", run: () => finishStroke(getCursor()) },
          { keys: ["(", ")"], label: "Smaller or larger brush", run: resizeBrush },
          { keys: ["Escape"], label: "Put the tool down", run: () => activateTool() },
        ]
      : [],
  );

  const toolNames = (Object.keys(TOOLS) as Tool[]).filter((name) => name !== "region" || hypothesis.kind === "spread");
  const commands = toolNames.map((name): Command => {
    const { icon, key, label } = TOOLS[name];
    return {
      icon,
      label,
      keys: [key],
      pressed: tool === name,
      run: () => activateTool(tool === name ? undefined : name),
    };
  });
  const hint = tool && `${hasMissed ? "That touched no outline. " : ""}${TOOLS[tool].hint}`;
  return {
    drawingState,
    hint,
    commands: workspace.dispatchAction ? commands : [],
    // A drag pans the view while counting.
    press: tool && tool !== "count" ? handlePress : undefined,
    tap: tool === "count" ? finishStroke : undefined,
  };
}
