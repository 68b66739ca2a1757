/** Keyboard equivalents of the pointer: select a landmark, move it, pan, zoom and click. */

import { useEffect } from "react";
import { containsPoint } from "../../../canvas/boxes";
import { toImage, toScreen } from "../../../canvas/view";
import { ARROW_BINDINGS, ARROW_DIRECTIONS, type Shortcut, useShortcuts } from "../../../ui/keys";
import type { SpecimenScene } from "./SpecimenScene";
import type { SpecimenState } from "./useSpecimenState";

const [PAN_STEP_PX, VISIBLE_MARGIN_PX, ZOOM_STEP] = [20, 16, 1.4];

export function useSpecimenShortcuts(state: SpecimenState, scene?: SpecimenScene) {
  const { rows, selectedId, selectedLandmark, preview } = state;
  const [surface, selectedPosition] = [scene?.surface, selectedLandmark && state.getPosition(selectedLandmark)];

  function selectAdjacentRow(offset: number) {
    const index = rows.findIndex(({ id }) => id === selectedId);
    state.selectEntity(rows.at(index < 0 ? Math.min(offset, 0) : (index + offset) % rows.length)?.id ?? null);
  }

  function handleArrowKey({ key, shiftKey }: KeyboardEvent) {
    if (!surface) return;
    const [dx = 0, dy = 0] = (ARROW_DIRECTIONS[key] ?? []).map((offset) => offset * (shiftKey ? 10 : 1));
    if (selectedId && selectedPosition) {
      const [x, y] = toScreen(surface.view, selectedPosition);
      state.setPreview({ id: selectedId, position: toImage(surface.view, [x + dx, y + dy]) });
    } else {
      surface.zoom(1, surface.centre, [surface.centre[0] - PAN_STEP_PX * dx, surface.centre[1] - PAN_STEP_PX * dy]);
    }
  }

  // Holding an arrow key sends one action, on key release.
  useEffect(() => {
    if (!preview) return;
    const abortController = new AbortController();
    const commitMove = () => state.moveLandmark(preview.id, preview.position);
    addEventListener("keyup", ({ key }) => key in ARROW_DIRECTIONS && commitMove(), abortController);
    addEventListener("blur", commitMove, abortController);
    return () => abortController.abort();
  });

  // Pan to a newly selected landmark that is out of view.
  useEffect(() => {
    if (!surface || !selectedPosition || surface.view.scale <= surface.fittedView.scale) return;
    const [position, { clientWidth, clientHeight }] = [toScreen(surface.view, selectedPosition), surface.canvas];
    if (!containsPoint([0, 0, clientWidth, clientHeight], position, VISIBLE_MARGIN_PX))
      surface.zoom(1, position, surface.centre);
  }, [selectedId]);

  const zoomView = (factor: number) =>
    surface?.zoom(factor, selectedPosition && toScreen(surface.view, selectedPosition));
  const simulateClick = () => scene?.onTap(scene.pointer ?? toImage(scene.surface.view, scene.surface.centre));
  const cancelOrDeselect = () => (state.isAdding ? state.setAdding(false) : state.selectEntity(null));
  const editingShortcuts: Shortcut[] = [
    { keys: ARROW_BINDINGS, displayKeys: "← ↑ ↓ →", label: "Nudge, or pan; further with Shift", run: handleArrowKey },
    { keys: ["Space"], label: "Click at the pointer, or mid-pane", run: simulateClick },
  ];
  useShortcuts("Moving among landmarks", [
    { keys: ["j"], label: "Next row", run: () => selectAdjacentRow(1) },
    { keys: ["k"], label: "Previous row", run: () => selectAdjacentRow(-1) },
    { keys: ["Escape"], label: "Stop adding, or deselect", run: cancelOrDeselect },
    { keys: ["+", "="], displayKeys: "+", label: "Zoom in", run: () => zoomView(ZOOM_STEP) },
    { keys: ["-"], label: "Zoom out", run: () => zoomView(1 / ZOOM_STEP) },
    ...(state.dispatchAction ? editingShortcuts : []), // replay binds these keys itself
  ]);
}
