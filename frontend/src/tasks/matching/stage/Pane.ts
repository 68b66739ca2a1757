import { transformBox } from "../../../canvas/boxes";
import { type Gesture, Surface } from "../../../canvas/Surface";
import { type Box, createAnchoredView, type Point, toImage } from "../../../canvas/view";
import { applyMatrix, createMapping } from "../model/transform";

/** Like `Scene`, but with positions in image coordinates whatever the pane's orientation. */
export interface PaneScene {
  draw(context: CanvasRenderingContext2D): void;
  press(position: Point, event: PointerEvent): Gesture | undefined;
  tap(position: Point, event: PointerEvent): void;
  hover(position?: Point): void;
  moved(): void;
}

export function addCanvas(parent: Element, className: string) {
  return parent.appendChild(Object.assign(document.createElement("canvas"), { className }));
}

/** One side's zoomable view, which may be rotated and mirrored. The images are on separate canvases beneath it. */
export class Pane {
  orientation = new DOMMatrix();
  surface: Surface;
  isFitted = true;
  private readonly canvas: HTMLCanvasElement;
  private size: Point;
  private readonly resizeObserver = new ResizeObserver(() => this.handleResize());

  constructor(
    readonly host: HTMLElement,
    private readonly box: Box,
    private readonly scene: PaneScene,
  ) {
    this.canvas = addCanvas(host, "pair-marks");
    this.size = [host.clientWidth, host.clientHeight];
    this.surface = this.createSurface();
    this.resizeObserver.observe(this.canvas);
  }

  destroy() {
    this.surface.destroy();
    this.resizeObserver.disconnect();
  }

  /** The matrix from image coordinates to the pane's CSS pixels. */
  get matrix() {
    const { scale, x, y } = this.surface.view;
    return new DOMMatrix([scale, 0, 0, scale, x, y]).multiply(this.orientation);
  }

  get viewport(): Box {
    return [0, 0, ...this.size];
  }

  get scale() {
    return this.surface.view.scale;
  }

  get centre() {
    return this.removeOrientation(toImage(this.surface.view, [this.size[0] / 2, this.size[1] / 2]));
  }

  fit() {
    this.surface.fitToBounds();
    this.isFitted = true;
  }

  centreOn(centre: Point, scale = this.scale) {
    this.isFitted = false;
    this.surface.setView(
      createAnchoredView(applyMatrix(this.orientation, centre), [this.size[0] / 2, this.size[1] / 2], scale),
    );
  }

  setOrientation(orientation: DOMMatrix) {
    const { centre, scale, isFitted } = this;
    this.surface.destroy();
    this.orientation = orientation;
    this.surface = this.createSurface();
    if (!isFitted) this.centreOn(centre, scale);
  }

  /** Return `position`, in image coordinates, offset by (dx, dy) screen pixels. */
  offsetByScreenPixels(position: Point, [dx, dy]: Point) {
    const [x, y] = applyMatrix(this.matrix, position);
    return applyMatrix(this.matrix.inverse(), [x + dx, y + dy]);
  }

  private removeOrientation(position: Point) {
    return applyMatrix(this.orientation.inverse(), position);
  }

  private createSurface() {
    const { scene } = this;
    const surface = new Surface(this.canvas, transformBox(createMapping(this.orientation), this.box), {
      draw: (context) => scene.draw(context),
      onTap: (position, event) => scene.tap(this.removeOrientation(position), event),
      onHover: (position) => scene.hover(position && this.removeOrientation(position)),
      onViewChange: () => {
        this.isFitted = false;
        scene.moved();
      },
      onPress: (pressPosition, event) => {
        const gesture = scene.press(this.removeOrientation(pressPosition), event);
        return (
          gesture && {
            move: (position) => gesture.move?.(this.removeOrientation(position)),
            end: (position, dragged) => gesture.end(this.removeOrientation(position), dragged),
            cancel: gesture.cancel,
          }
        );
      },
    });
    surface.fitToBounds();
    return surface;
  }

  private handleResize() {
    const { centre } = this;
    this.size = [this.canvas.clientWidth, this.canvas.clientHeight];
    if (this.isFitted) this.surface.fitToBounds();
    else this.centreOn(centre);
  }
}
