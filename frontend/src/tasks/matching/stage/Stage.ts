import { containsPoint, getBoxCentre } from "../../../canvas/boxes";
import { getClearedCssContext } from "../../../canvas/Surface";
import type { Point } from "../../../canvas/view";
import { getOppositeSide, getPartner, getSide, type Mark, mapSides, SIDES, type Side } from "../model/pair";
import { applyMatrix, createMapping, extractRotation, getScale, linearizeMapping } from "../model/transform";
import type { WorkspaceState } from "../useWorkspaceState";
import { findMarkAt, handlePress, handleTap, isPlacing } from "./gestures";
import { Layers } from "./Layers";
import { type Cursor, drawLinks } from "./links";
import { addPolyline, drawMappedPoints, drawMarks, strokeWithOutline, WHITE } from "./marks";
import { addCanvas, Pane } from "./Pane";
import { Pyramid } from "./Pyramid";
import { buildDeformationGrid } from "./warping";

/** The two panes and the links between them. It draws the workspace state that was last passed to `update`. */
export class Stage {
  readonly panes: Record<Side, Pane>;
  readonly layers: Record<Side, Layers>;
  readonly isDense = mapSides(() => false);
  cursor?: Cursor;
  /** The pane in which the user just made the selection. It must not pan. */
  interactedSide?: Side;
  private readonly linksCanvas: HTMLCanvasElement;
  private animationFrameId = 0;
  private revealedKey = "";
  private overlayGeometry?: { mappedPoints: [Mark, Point][]; gridLines: Point[][] };

  constructor(
    root: HTMLElement,
    public workspace: WorkspaceState,
  ) {
    const hosts = mapSides((side) => root.querySelector(`[data-side=${side}]`) as HTMLElement);
    this.layers = mapSides((side) => {
      const { image } = workspace.hypothesis[side];
      return new Layers(
        hosts[side],
        image ? new Pyramid(workspace.item, side, image, () => this.repaintImages()) : undefined,
      );
    });
    this.panes = mapSides(
      (side) =>
        new Pane(hosts[side], workspace.hypothesis[side].box, {
          draw: (context) => this.draw(side, context),
          press: (position, event) => handlePress(this, side, position, event),
          tap: (position, event) => handleTap(this, side, position, event),
          hover: (position) => this.handleHover(side, position),
          moved: () => this.syncLinkedPane(side),
        }),
    );
    this.linksCanvas = addCanvas(root, "pair-links");
  }

  destroy() {
    this.repaintImages = () => {}; // tile requests may still be pending
    cancelAnimationFrame(this.animationFrameId);
    this.linksCanvas.remove();
    for (const pane of Object.values(this.panes)) {
      pane.destroy();
      pane.host.replaceChildren();
    }
  }

  update(workspace: WorkspaceState) {
    const previous = this.workspace;
    this.workspace = workspace;
    if (workspace.marksById !== previous.marksById) this.overlayGeometry = undefined;
    if (this.cursor && workspace.marksById !== previous.marksById)
      this.handleHover(this.cursor.side, this.cursor.position);
    if (workspace.linkPanes && !previous.linkPanes && !this.panes.moving.isFitted) this.syncLinkedPane("moving");
    this.updateOrientation();
    for (const side of SIDES) this.layers[side].pyramid?.setChannel(workspace.hypothesis[side].image?.channel);

    const { tool, selectedMark, draft } = workspace;
    const draftStart = draft?.[draft.startSide]?.position;
    const selectionKey = `${tool === "guide"} ${selectedMark?.id} ${selectedMark?.partner} ${draftStart}`;
    if (selectionKey !== this.revealedKey) this.revealSelection(tool === "guide" && !this.interactedSide);
    this.revealedKey = selectionKey;
    this.interactedSide = undefined;
    this.redraw();
  }

  /** The side that keyboard shortcuts act on. */
  get side(): Side {
    const { showOverlay, draft, selectedMark } = this.workspace;
    return showOverlay
      ? "fixed"
      : (this.cursor?.side ?? draft?.activeSide ?? (selectedMark ? getSide(selectedMark.id) : "moving"));
  }

  fit() {
    for (const side of SIDES) this.panes[side].fit();
  }

  /** Return `position` on `side`, moved by `offset` pixels in the pane that displays it. */
  offsetByScreenPixels(side: Side, position: Point, offset: Point) {
    const { showOverlay, transform } = this.workspace;
    // The overlay hides the moving pane, and draws the moving points in the fixed one.
    return showOverlay && transform && side === "moving"
      ? transform.fixed(this.panes.fixed.offsetByScreenPixels(transform.moving(position), offset))
      : this.panes[side].offsetByScreenPixels(position, offset);
  }

  /** Pan the selected pair into view. With `zoomIn`, centre it and zoom until a few dozen points are visible. */
  revealSelection(zoomIn: boolean) {
    const { showOverlay, marksById } = this.workspace;
    const leadSide = showOverlay ? "fixed" : "moving";
    const centre = zoomIn && this.getFocusPoint(leadSide);
    if (centre) {
      const pane = this.panes[leadSide];
      const minScale = pane.surface.fittedView.scale * Math.max(2.5, Math.sqrt(marksById.size / 2) / 6);
      pane.centreOn(centre, Math.max(pane.scale, minScale));
      this.syncLinkedPane(leadSide);
    }
    for (const side of SIDES) {
      const [pane, position] = [this.panes[side], this.getFocusPoint(side)];
      if (!position || side === this.interactedSide || pane.isFitted) continue;
      if (zoomIn || !containsPoint(pane.viewport, applyMatrix(pane.matrix, position), 12)) pane.centreOn(position);
    }
  }

  /** Return the actual or predicted position of the draft or the selected pair on `side`. */
  private getFocusPoint(side: Side) {
    const { draft, selectedMark, marksById, getPosition } = this.workspace;
    const getActualPosition = (side: Side) => {
      if (draft) return draft[side]?.position;
      const mark =
        selectedMark && getSide(selectedMark.id) === side ? selectedMark : getPartner(marksById, selectedMark);
      return mark && getSide(mark.id) === side ? getPosition(mark) : undefined;
    };
    const oppositePosition = getActualPosition(getOppositeSide(side));
    return (
      getActualPosition(side) ??
      (oppositePosition && this.workspace.transform?.[getOppositeSide(side)](oppositePosition))
    );
  }

  private syncLinkedPane(side: Side) {
    const [pane, mapping] = [this.panes[side], this.workspace.transform?.[side]];
    if (mapping && this.workspace.linkPanes) {
      const [otherPane, localAffine] = [
        this.panes[getOppositeSide(side)],
        linearizeMapping(mapping, pane.centre, 100 / pane.scale),
      ];
      if (getScale(localAffine) > 0) otherPane.centreOn(mapping(pane.centre), pane.scale / getScale(localAffine));
    }
    this.redrawLinks();
  }

  /** Rotate the moving pane to match the fixed one, ignoring small changes of the transform. */
  private updateOrientation() {
    const [{ rotateMovingPane, transform, hypothesis }, { orientation }] = [this.workspace, this.panes.moving];
    const { box } = hypothesis.moving;
    const targetOrientation =
      rotateMovingPane && transform
        ? extractRotation(linearizeMapping(transform.moving, getBoxCentre(box), (box[2] - box[0]) / 4))
        : new DOMMatrix();
    const difference = Math.hypot(
      targetOrientation.a - orientation.a,
      targetOrientation.b - orientation.b,
      targetOrientation.c - orientation.c,
      targetOrientation.d - orientation.d,
    );
    if (difference > (rotateMovingPane && !orientation.isIdentity ? 0.2 : 0))
      this.panes.moving.setOrientation(targetOrientation);
  }

  private handleHover(side: Side, position?: Point) {
    this.cursor = position && { side, position, hoveredMark: findMarkAt(this, side, position) };
    this.panes[side].host.style.cursor = this.cursor?.hoveredMark ? "pointer" : "";
    this.redrawLinks();
  }

  private repaintImages() {
    for (const side of SIDES) this.layers[side].invalidate();
    this.redraw();
  }

  private redraw() {
    for (const side of SIDES) this.panes[side].surface.redraw();
    this.redrawLinks();
  }

  private draw(side: Side, context: CanvasRenderingContext2D) {
    const [{ workspace }, pane] = [this, this.panes[side]];
    if (!pane.viewport[2]) return;
    const toScreen = createMapping(pane.matrix);
    this.layers[side].paint(pane, workspace, workspace.showOverlay ? this.layers.moving.pyramid : undefined);
    pane.host.dataset.matrix = `${pane.matrix}`;
    pane.host.ariaBusy = `${SIDES.some((layerSide) => this.layers[layerSide].pyramid?.isLoading)}`;

    const forwardMapping = workspace.showOverlay ? workspace.transform?.moving : undefined;
    if (forwardMapping) {
      this.overlayGeometry ??= {
        mappedPoints: workspace.marksBySide.moving.map((mark) => [mark, forwardMapping(mark.position)]),
        gridLines: buildDeformationGrid(forwardMapping, workspace.hypothesis.moving.box),
      };
    }
    if (forwardMapping && this.overlayGeometry && workspace.showGrid) {
      const path = this.overlayGeometry.gridLines.reduce(
        (path, points) => addPolyline(path, points.map(toScreen)),
        new Path2D(),
      );
      strokeWithOutline(context, path, `${WHITE}b0`, 0.75);
    }
    if (!forwardMapping || workspace.showLines)
      this.isDense[side] = drawMarks(context, workspace, side, toScreen, pane.viewport);
    if (forwardMapping && this.overlayGeometry && workspace.showLines)
      drawMappedPoints(context, workspace, this.overlayGeometry.mappedPoints, toScreen, pane.viewport);
    this.redrawLinks();
  }

  private redrawLinks() {
    this.animationFrameId ||= requestAnimationFrame(() => {
      this.animationFrameId = 0;
      const [{ workspace, cursor }, context] = [this, getClearedCssContext(this.linksCanvas)];
      for (const side of SIDES) {
        this.layers[side].drawMagnifier(
          this.panes[side],
          workspace.showMagnifier && !workspace.showOverlay ? this.getMagnifierCentre(side) : undefined,
        );
      }
      if (workspace.showOverlay) return;
      const origin = this.linksCanvas.getBoundingClientRect();
      const locators = mapSides((side) => {
        const { host, viewport, matrix } = this.panes[side];
        const [{ left, top }, toScreen] = [host.getBoundingClientRect(), createMapping(matrix)];
        return (position: Point): Point | undefined => {
          const [x, y] = toScreen(position);
          return containsPoint(viewport, [x, y]) ? [x + left - origin.left, y + top - origin.top] : undefined;
        };
      });
      drawLinks(context, workspace, (side, position) => locators[side](position), cursor);
    });
  }

  /**
   * Return the point to magnify on `side`: the selected pair, unless the cursor is on another mark or is placing one.
   */
  private getMagnifierCentre(side: Side) {
    const { cursor, workspace } = this;
    if (!cursor || workspace.dragPosition) return this.getFocusPoint(side);
    if (workspace.draft)
      return side === cursor.side && side !== workspace.draft.startSide ? cursor.position : this.getFocusPoint(side);
    if (workspace.selectedMark && !cursor.hoveredMark && !isPlacing(workspace)) return this.getFocusPoint(side);
    const position = cursor.hoveredMark?.position ?? cursor.position;
    return side === cursor.side
      ? position
      : (getPartner(workspace.marksById, cursor.hoveredMark)?.position ?? workspace.transform?.[cursor.side](position));
  }
}
