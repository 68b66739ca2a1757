/** Keyboard equivalents of the pointer: select a point, move it, pan, zoom and click. */

import { useEffect } from "react";
import type { Point } from "../../../canvas/view";
import { ARROW_BINDINGS, ARROW_DIRECTIONS, type Shortcut, useShortcuts } from "../../../ui/keys";
import { getOppositeSide, getPartner, getSide } from "../model/pair";
import type { WorkspaceState } from "../useWorkspaceState";
import { handleTap, isPlacing } from "./gestures";
import type { Stage } from "./Stage";

const PAN_STEP_PX = 20; // screen pixels per key press; a selected point moves by one

export function useStageShortcuts(workspace: WorkspaceState, stage?: Stage) {
  const { rows, selectedMark, selectedMovingMark, draft, dragPosition, marksById } = workspace;

  function selectAdjacentRow(offset: number) {
    const index = rows.findIndex(({ id }) => id === (selectedMovingMark ?? selectedMark)?.id);
    workspace.selectMark(rows.at(index < 0 ? Math.min(offset, 0) : (index + offset) % rows.length));
  }

  function handleArrowKey({ key, shiftKey }: KeyboardEvent) {
    if (!stage) return;
    const [[dx, dy] = [0, 0], stepSize] = [ARROW_DIRECTIONS[key], shiftKey ? 10 : 1];
    const offset: Point = [dx * stepSize, dy * stepSize];
    const endpoint = draft?.[draft.activeSide];
    if (draft && endpoint && !endpoint.id) {
      stage.cursor = undefined;
      workspace.setDraft({
        ...draft,
        [draft.activeSide]: { position: stage.panes[draft.activeSide].offsetByScreenPixels(endpoint.position, offset) },
      });
    } else if (selectedMark && !draft) {
      workspace.setDragPosition({
        id: selectedMark.id,
        position: stage.offsetByScreenPixels(getSide(selectedMark.id), workspace.getPosition(selectedMark), offset),
      });
    } else {
      const { surface } = stage.panes[draft && !stage.cursor ? getOppositeSide(draft.startSide) : stage.side];
      surface.zoom(1, surface.centre, [
        surface.centre[0] - PAN_STEP_PX * offset[0],
        surface.centre[1] - PAN_STEP_PX * offset[1],
      ]);
    }
  }

  // Holding an arrow key sends one move action, on key release.
  useEffect(() => {
    const mark = marksById.get(dragPosition?.id ?? "");
    if (!mark || !dragPosition) return;
    const abortController = new AbortController();
    const commitMove = () => workspace.moveMark(mark, dragPosition.position);
    addEventListener("keyup", ({ key }) => key in ARROW_DIRECTIONS && commitMove(), abortController);
    addEventListener("blur", commitMove, abortController);
    return () => abortController.abort();
  });

  function simulateClick() {
    if (!stage) return;
    const side = stage.cursor?.side ?? (draft ? getOppositeSide(draft.startSide) : stage.side);
    if (stage.cursor || !isPlacing(workspace) || !workspace.hasImages)
      handleTap(stage, side, stage.cursor?.position ?? stage.panes[side].centre);
    else if (draft) workspace.setDraft({ ...draft, activeSide: side, [side]: { position: stage.panes[side].centre } });
    else workspace.beginDraft(side, { position: stage.panes[side].centre });
  }

  function selectOtherEndpoint() {
    if (draft) workspace.setDraft({ ...draft, activeSide: getOppositeSide(draft.activeSide) });
    else workspace.selectMark(getPartner(marksById, selectedMark) ?? selectedMark);
  }

  function cancelOrDeselect() {
    if (draft) workspace.setDraft(undefined);
    else if (workspace.tool !== "select") workspace.switchTool("select");
    else workspace.selectMark();
  }

  const zoomActivePane = (factor: number) => stage?.panes[stage.side].surface.zoom(factor);
  const editingShortcuts: Shortcut[] = [
    { keys: ARROW_BINDINGS, displayKeys: "← ↑ ↓ →", label: "Nudge, or pan; further with Shift", run: handleArrowKey },
    { keys: ["Space"], label: "Click at the pointer, or mid-pane", run: simulateClick },
  ];
  useShortcuts("Moving among points", [
    { keys: ["j"], label: "Next row", run: () => selectAdjacentRow(1) },
    { keys: ["k"], label: "Previous row", run: () => selectAdjacentRow(-1) },
    { keys: ["e"], label: "The pair's other end", run: selectOtherEndpoint },
    { keys: ["Escape"], label: "Cancel, or deselect", run: cancelOrDeselect },
    { keys: ["+", "="], displayKeys: "+", label: "Zoom in", run: () => zoomActivePane(1.4) },
    { keys: ["-"], label: "Zoom out", run: () => zoomActivePane(1 / 1.4) },
    ...(workspace.dispatchAction ? editingShortcuts : []), // replay binds these keys itself
  ]);
}
