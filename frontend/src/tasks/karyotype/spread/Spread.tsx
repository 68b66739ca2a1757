import "./spread.css";
import { Eye, Maximize2, ScanSearch, X } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { computeBoundingBox, containsPoint, getBoxCentre, getBoxCorners, getBoxDiagonal } from "../../../canvas/boxes";
import { Surface } from "../../../canvas/Surface";
import {
  type Box,
  createAnchoredView,
  createFittedView,
  type Point,
  toImage,
  toScreen,
  type View,
} from "../../../canvas/view";
import { Commands } from "../../../ui/Commands";
import { useShortcuts } from "../../../ui/keys";
import type { Path } from "../model/geometry";
import { useElementSize } from "../model/hooks";
import { toggleEnlargedPane, usePreferences, type WorkspaceState } from "../useWorkspaceState";
import { drawSpread } from "./drawSpread";
import { computeMedianWidth, countOutlines, findChromosomeAt } from "./strokes";
import { useDrawingTools } from "./tools";

/** Return the bounding box of the chromosomes and unexplained objects, without the empty background. */
function computeBounds({ chromosomes, hypothesis, cellImage }: WorkspaceState): Box {
  const points = Object.values(chromosomes).flatMap(({ axis }): Path => axis);
  if (!points.length) return [0, 0, ...cellImage.size];
  return computeBoundingBox(
    [...points, ...hypothesis.unexplained.flatMap(getBoxCorners)],
    computeMedianWidth(chromosomes),
  );
}

/** The height that the counting hint and badge can cover. A chromosome under them would be missed. */
const COUNT_HINT_HEIGHT_PX = 52;

const BAND_WARNING_LABELS: Record<string, string> = { reversed: "R-banded", unknown: "Bands unknown" };

/** The count by clicking. While its tool is active, it hides the number of outlines, which would bias the user. */
function CountBadge({ workspace: { countMarks, chromosomes, tool, dispatchAction } }: { workspace: WorkspaceState }) {
  if (!countMarks.length) return null;
  const outlineCount = countOutlines(chromosomes);
  const isMismatch = tool !== "count" && countMarks.length !== outlineCount;
  return (
    <span className={`badge cell-count ${isMismatch ? "bad" : "accent"}`}>
      Counted {countMarks.length}
      {isMismatch && `, outlined ${outlineCount}`}
      {dispatchAction && (
        <button type="button" aria-label="Clear the count" onClick={() => dispatchAction({ type: "count", marks: [] })}>
          <X />
        </button>
      )}
    </span>
  );
}

export function Spread({ workspace }: { workspace: WorkspaceState }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [surface, setSurface] = useState<Surface>();
  const bounds = useMemo(() => computeBounds(workspace), [String(workspace.hypothesis.region)]);
  const { showOutlines, enlargedPane } = usePreferences();
  const { chromosomes, chromosome, selectedId: selected, hypothesis } = workspace;
  const container = useElementSize();
  const unexplainedIndex = useRef(-1);

  useEffect(() => {
    const newSurface = canvas.current ? new Surface(canvas.current, bounds, { draw() {} }) : undefined;
    setSurface(newSurface);
    return () => newSurface?.destroy();
  }, [bounds]);

  function revealPoint(point?: Point) {
    if (!surface) return;
    const { view, centre } = surface;
    const isOutOfView = point && !containsPoint([0, 0, 2 * centre[0], 2 * centre[1]], toScreen(view, point));
    if (isOutOfView) surface.setView(createAnchoredView(point, centre, view.scale));
    surface.redraw();
  }
  // The small view zooms to a chromosome selected in another pane, because its neighbours often resolve a doubt.
  const tappedId = useRef<string>(undefined);
  const autoZoomView = useRef<View>(undefined);
  useEffect(() => {
    const shouldAutoZoom =
      !enlargedPane && !workspace.tool && hypothesis.kind === "spread" && tappedId.current !== selected;
    tappedId.current = undefined;
    if (chromosome && shouldAutoZoom) zoomTo(chromosome.outline);
    else if (!selected && autoZoomView.current === surface?.view) surface?.fitToBounds();
    else revealPoint(chromosome?.centromere);
    if (chromosome && shouldAutoZoom) autoZoomView.current = surface?.view;
  }, [selected, container.width, container.height]);
  useEffect(() => surface?.fitToBounds(), [enlargedPane]);

  const tools = useDrawingTools(
    workspace,
    () => (surface ? toImage(surface.view, surface.centre) : [0, 0]),
    revealPoint,
  );
  useEffect(() => {
    if (!surface) return;
    const findIdAt = (position: Point) => findChromosomeAt(chromosomes, position, 4 / surface.view.scale);
    surface.scene = {
      draw: (context, view) => drawSpread(context, view, workspace, tools.drawingState, showOutlines),
      onPress: tools.press,
      onTap(position) {
        if (tools.tap) return tools.tap(position);
        tappedId.current = findIdAt(position);
        workspace.selectChromosome(tappedId.current ?? null);
      },
      onHover(position) {
        workspace.setHoveredId(position && findIdAt(position));
        tools.drawingState.cursor = position ?? tools.drawingState.cursor;
        if (workspace.tool) surface.redraw();
      },
    };
    surface.redraw();
  });

  function fitView(box: Box, bottomInset = 0) {
    const { clientWidth = 0, clientHeight = 0 } = canvas.current ?? {};
    surface?.setView(createFittedView(box, clientWidth, clientHeight - bottomInset));
  }
  function zoomTo(points: Path) {
    const width = computeMedianWidth(chromosomes);
    const margin = Math.max(6 * width - getBoxDiagonal(computeBoundingBox(points)) / 2, 2 * width);
    fitView(computeBoundingBox(points, margin));
  }
  const isZoomedOut = () => surface && surface.view.scale < 1.05 * surface.fittedView.scale;
  function toggleZoom() {
    if (chromosome && isZoomedOut()) zoomTo(chromosome.outline);
    else surface?.fitToBounds();
  }
  // Activating a tool zooms to the selected object, so that it is large enough to draw on, or out to the whole cell.
  useEffect(() => {
    if (workspace.tool === "region") fitView([0, 0, ...workspace.cellImage.size]);
    else if (workspace.tool === "count") fitView(bounds, COUNT_HINT_HEIGHT_PX);
    else if (workspace.tool && workspace.tool !== "add" && chromosome && isZoomedOut()) zoomTo(chromosome.outline);
  }, [workspace.tool]);
  function showNextUnexplained() {
    const box = hypothesis.unexplained[++unexplainedIndex.current % hypothesis.unexplained.length];
    if (!box) return;
    workspace.selectEntity(null);
    zoomTo(getBoxCorners(box));
    tools.drawingState.cursor = tools.drawingState.initialCursor = getBoxCentre(box);
  }
  useShortcuts("Looking at the spread", [
    { keys: ["+", "="], displayKeys: "+", label: "Zoom in", run: () => surface?.zoom(1.4) },
    { keys: ["-"], label: "Zoom out", run: () => surface?.zoom(1 / 1.4) },
    { keys: ["u"], label: "Next unexplained object", run: showNextUnexplained },
  ]);

  const imageKindLabel = hypothesis.kind === "spread" ? "spread" : "cut-outs";
  return (
    <section className="cell-spread" aria-label={`The ${imageKindLabel}`}>
      <div className="toolbar cell-bar">
        <Commands group="Editing the spread" commands={tools.commands} />
        <span className="spacer" />
        <Commands
          group="The spread's view"
          commands={[
            { icon: ScanSearch, label: "Zoom to the selected, or out", keys: ["z"], run: toggleZoom },
            {
              icon: Eye,
              label: "Show outlines",
              keys: ["h"],
              pressed: showOutlines,
              run: () => usePreferences.setState({ showOutlines: !showOutlines }),
            },
            {
              icon: Maximize2,
              label: `Enlarge the ${imageKindLabel}`,
              keys: ["w"],
              pressed: enlargedPane === "spread",
              run: () => toggleEnlargedPane("spread"),
            },
          ]}
        />
      </div>
      <div ref={container.ref} className="cell-stage cell-paper">
        <canvas
          ref={canvas}
          data-tool={workspace.tool}
          role="img"
          aria-label={`The ${imageKindLabel}, with outlines`}
        />
        <div className="cell-stage-foot">
          {tools.hint ? (
            <p className="notice" role="status">
              {tools.hint}{" "}
              <span className="muted for-keyboard">
                Or: arrows, {workspace.tool === "count" ? "then Enter" : "Space to start, Enter to end"}.
              </span>
            </p>
          ) : (
            <span className="badge">
              {BAND_WARNING_LABELS[hypothesis.band_warning ?? ""] ?? `${hypothesis.banding}-banded`}
            </span>
          )}
          <CountBadge workspace={workspace} />
          {!tools.hint && hypothesis.unexplained.length > 0 && (
            <button type="button" className="badge bad" onClick={showNextUnexplained}>
              {hypothesis.unexplained.length} unexplained
            </button>
          )}
        </div>
      </div>
    </section>
  );
}
