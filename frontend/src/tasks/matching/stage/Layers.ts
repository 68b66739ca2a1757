import { containsPoint } from "../../../canvas/boxes";
import { getClearedContext, getClearedCssContext } from "../../../canvas/Surface";
import { type Box, clamp, type Point } from "../../../canvas/view";
import { applyMatrix, createMapping } from "../model/transform";
import type { WorkspaceState } from "../useWorkspaceState";
import { buildCrosshair, strokeWithOutline, WHITE } from "./marks";
import { addCanvas, type Pane } from "./Pane";
import type { Pyramid } from "./Pyramid";
import { drawWarped } from "./warping";

/** Return the magnifier's zoom. It decreases once single pixels are visible, because more would only blur. */
const getMagnification = (scale: number) => clamp(4 / scale, 2, 5);

const toDevicePixels = (matrix: DOMMatrix) => new DOMMatrix().scale(devicePixelRatio).multiply(matrix);
const getCanvasBox = ({ width, height }: HTMLCanvasElement): Box => [0, 0, width, height];

/** A pane's image layers. Each has its own canvas, so that the browser's compositor applies contrast and blending. */
export class Layers {
  readonly imageCanvas: HTMLCanvasElement;
  private readonly warpedCanvas: HTMLCanvasElement;
  private readonly magnifierElement: HTMLElement;
  private readonly magnifierCanvas: HTMLCanvasElement;
  private readonly crosshairCanvas: HTMLCanvasElement;
  private paintedState: unknown[] = [];

  constructor(
    host: HTMLElement,
    readonly pyramid?: Pyramid,
  ) {
    this.imageCanvas = addCanvas(host, "pair-picture");
    this.warpedCanvas = addCanvas(host, "pair-warped");
    this.magnifierElement = host.appendChild(Object.assign(document.createElement("div"), { className: "pair-loupe" }));
    this.magnifierCanvas = addCanvas(this.magnifierElement, "pair-picture");
    this.crosshairCanvas = addCanvas(this.magnifierElement, "");
  }

  /** Force the next `paint` to redraw, after a tile has loaded. */
  invalidate() {
    this.paintedState = [];
  }

  /** Draw the image, with `overlayPyramid` warped over it. Do nothing if the view and the transform are unchanged. */
  paint(pane: Pane, workspace: WorkspaceState, overlayPyramid?: Pyramid) {
    const matrix = toDevicePixels(pane.matrix);
    const state = [`${matrix} ${pane.viewport}`, overlayPyramid && workspace.transform];
    if (state.every((part, index) => part === this.paintedState[index])) return;
    this.paintedState = state;
    this.pyramid?.draw(getClearedContext(this.imageCanvas), matrix, getCanvasBox(this.imageCanvas));

    this.warpedCanvas.hidden = !overlayPyramid;
    if (!overlayPyramid || !workspace.transform) return;
    const [toFixed, toMoving] = [createMapping(matrix.inverse()), workspace.transform.fixed];
    drawWarped(
      getClearedContext(this.warpedCanvas),
      overlayPyramid,
      (position) => toMoving(toFixed(position)),
      getCanvasBox(this.warpedCanvas),
    );
  }

  /** Draw `position` magnified, in a corner that does not cover it. */
  drawMagnifier(pane: Pane, position?: Point) {
    this.magnifierElement.hidden = !position || !this.pyramid;
    if (!position || !this.pyramid) return;
    const [size, [x, y], [, , width, height]] = [
      this.magnifierElement.clientWidth,
      applyMatrix(pane.matrix, position),
      pane.viewport,
    ];
    this.magnifierElement.toggleAttribute(
      "data-aside",
      containsPoint([width - size, height - size, width, height], [x, y], -40),
    );
    const matrix = new DOMMatrix()
      .translate(size / 2, size / 2)
      .scale(getMagnification(pane.scale))
      .translate(-x, -y)
      .multiply(pane.matrix);
    this.pyramid.draw(
      getClearedContext(this.magnifierCanvas),
      toDevicePixels(matrix),
      getCanvasBox(this.magnifierCanvas),
    );
    strokeWithOutline(
      getClearedCssContext(this.crosshairCanvas),
      buildCrosshair([size / 2, size / 2], 4, 14),
      WHITE,
      1,
    );
  }
}
