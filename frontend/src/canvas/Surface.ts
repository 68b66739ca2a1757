import {
  type Box,
  clamp,
  computeDistance,
  computeMidpoint,
  createAnchoredView,
  createFittedView,
  type Point,
  toImage,
  type View,
} from "./view";

/** One drag or click, in image coordinates. `move` previews it and `end` commits it. */
export interface Gesture {
  move?(position: Point): void;
  end(position: Point, hasDragged: boolean): void;
  cancel?(): void;
}

export interface Scene {
  /** Draw the scene. `context` is scaled to CSS pixels. */
  draw(context: CanvasRenderingContext2D, view: View): void;
  /** Return the gesture that starts at `position`. If there is none, a drag pans and a click is a tap. */
  onPress?(position: Point, event: PointerEvent): Gesture | undefined;
  onTap?(position: Point, event: PointerEvent): void;
  onHover?(position: Point | undefined): void;
  /** Called after the user has panned or zoomed. */
  onViewChange?(view: View): void;
}

const DRAG_THRESHOLD_PIXELS = 4;

/** Resize `canvas` to its size in device pixels and return its cleared context. */
export function getClearedContext(canvas: HTMLCanvasElement) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.reset();
  return context;
}

/** Return the cleared context of `canvas`, scaled to CSS pixels. */
export function getClearedCssContext(canvas: HTMLCanvasElement) {
  const context = getClearedContext(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** A canvas with pan, zoom and pinch gestures. It delegates drawing to `scene`. */
export class Surface {
  view: View = { scale: 1, x: 0, y: 0 };
  private isFitted = true;
  private animationFrameId = 0;
  private drag?: { origin: Point; hasDragged: boolean; gesture?: Gesture };
  private readonly pointers = new Map<number, Point>();
  private readonly listenerController = new AbortController();
  private readonly resizeObserver = new ResizeObserver(() => (this.isFitted ? this.fitToBounds() : this.redraw()));

  constructor(
    readonly canvas: HTMLCanvasElement,
    private readonly bounds: Box,
    public scene: Scene,
  ) {
    const options = { signal: this.listenerController.signal, passive: false };
    canvas.style.touchAction = "none";
    canvas.addEventListener("pointerdown", (event) => this.handlePointerDown(event), options);
    canvas.addEventListener("pointermove", (event) => this.handlePointerMove(event), options);
    canvas.addEventListener("pointerup", (event) => this.handlePointerUp(event), options);
    canvas.addEventListener("pointercancel", (event) => this.handlePointerUp(event), options);
    canvas.addEventListener("pointerleave", () => this.scene.onHover?.(undefined), options);
    canvas.addEventListener("wheel", (event) => this.handleWheel(event), options);
    this.resizeObserver.observe(canvas);
  }

  destroy() {
    this.listenerController.abort();
    this.resizeObserver.disconnect();
    cancelAnimationFrame(this.animationFrameId);
  }

  get centre(): Point {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  /** The view that fits `bounds` into the canvas. */
  get fittedView(): View {
    return createFittedView(this.bounds, this.canvas.clientWidth, this.canvas.clientHeight);
  }

  fitToBounds() {
    this.setView(this.fittedView);
    this.isFitted = true;
  }

  setView(view: View) {
    this.view = view;
    this.isFitted = false;
    this.redraw();
  }

  /** Zoom by `factor` about the screen point `source`, and move that point to `target`. */
  zoom(factor: number, source = this.centre, target = source) {
    const { scale } = this.fittedView;
    const clampedScale = clamp(this.view.scale * factor, scale / 2, Math.max(32, scale * 32));
    this.setView(createAnchoredView(toImage(this.view, source), target, clampedScale));
    this.scene.onViewChange?.(this.view);
  }

  redraw() {
    this.animationFrameId ||= requestAnimationFrame(() => {
      this.animationFrameId = 0;
      this.scene.draw(getClearedCssContext(this.canvas), this.view);
    });
  }

  private getPointerPosition({ clientX, clientY }: MouseEvent): Point {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  private handlePointerDown(event: PointerEvent) {
    if (event.button === 2) return;
    const origin = this.getPointerPosition(event);
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, origin);
    this.drag?.gesture?.cancel?.();
    const isPanning = this.pointers.size > 1 || event.button === 1;
    this.drag = {
      origin,
      hasDragged: isPanning,
      gesture: isPanning ? undefined : this.scene.onPress?.(toImage(this.view, origin), event),
    };
  }

  private handlePointerMove(event: PointerEvent) {
    const [previousPosition, position] = [this.pointers.get(event.pointerId), this.getPointerPosition(event)];
    if (!previousPosition || !this.drag) return this.scene.onHover?.(toImage(this.view, position));
    this.drag.hasDragged ||= computeDistance(this.drag.origin, position) > DRAG_THRESHOLD_PIXELS;
    if (!this.drag.hasDragged) return;
    this.pointers.set(event.pointerId, position);
    const otherPosition = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (this.drag.gesture) this.drag.gesture.move?.(toImage(this.view, position));
    else if (!otherPosition) this.zoom(1, previousPosition, position);
    else
      this.zoom(
        computeDistance(position, otherPosition) / (computeDistance(previousPosition, otherPosition) || 1),
        computeMidpoint(previousPosition, otherPosition),
        computeMidpoint(position, otherPosition),
      );
    this.redraw();
  }

  private handlePointerUp(event: PointerEvent) {
    if (!this.pointers.delete(event.pointerId) || this.pointers.size || !this.drag) return;
    const [{ gesture, hasDragged }, position] = [this.drag, toImage(this.view, this.getPointerPosition(event))];
    this.drag = undefined;
    if (event.type === "pointercancel") gesture?.cancel?.();
    else if (gesture) gesture.end(position, hasDragged);
    else if (!hasDragged) this.scene.onTap?.(position, event);
    this.redraw();
  }

  private handleWheel(event: WheelEvent) {
    event.preventDefault();
    const deltaPixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-deltaPixels / (event.ctrlKey ? 100 : 500)), this.getPointerPosition(event)); // a trackpad's pinch sets ctrlKey
  }
}
