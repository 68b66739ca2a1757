/** The image of a specimen with its landmarks, and the pointer gestures on them. */

import { containsPoint } from "../../../canvas/boxes";
import { type Gesture, type Scene, Surface } from "../../../canvas/Surface";
import { type Box, computeDistance, type Point, toScreen, type View } from "../../../canvas/view";
import { getUserColour } from "../../../ui/Avatar";
import {
  addCircle,
  addPolyline,
  drawBadge,
  drawLabel,
  LABEL_FONT,
  SOLVER_COLOUR,
  STATUS_COLOURS,
  STATUS_SHAPES,
  strokeWithOutline,
  WHITE,
} from "../stage/marks";
import { Pyramid } from "../stage/Pyramid";
import { formatLandmark, getStatus, isCurvePoint } from "./landmarks";
import type { SpecimenState } from "./useSpecimenState";

const HIT_RADIUS_PX = { mouse: 9, touch: 20 };
const CURVE_POINT_RADIUS_PX = 2.5;

export class SpecimenScene implements Scene {
  readonly surface: Surface;
  /** The position of the pointer in the image, while it is over the canvas. */
  pointer?: Point;
  private readonly box: Box;
  private readonly pyramid: Pyramid;

  constructor(
    canvas: HTMLCanvasElement,
    public state: SpecimenState,
  ) {
    const { image } = state.hypothesis;
    this.box = [-0.5, -0.5, image.width - 0.5, image.height - 0.5];
    this.surface = new Surface(canvas, this.box, this);
    this.pyramid = new Pyramid(state.item, "specimen", image, () => this.surface.redraw());
  }

  draw(context: CanvasRenderingContext2D, view: View) {
    const { canvas } = context;
    context.save();
    const matrix = context.getTransform().translate(view.x, view.y).scale(view.scale);
    this.pyramid.draw(context, matrix, [0, 0, canvas.width, canvas.height]);
    context.restore();
    this.drawLandmarks(context, view);
    canvas.toggleAttribute("data-loaded", !this.pyramid.isLoading);
  }

  onPress(pressPosition: Point, { pointerType }: PointerEvent): Gesture | undefined {
    const radius = HIT_RADIUS_PX[pointerType === "touch" ? "touch" : "mouse"] / this.surface.view.scale;
    const [hit] = this.listPlacedLandmarks()
      .map((landmark) => ({ ...landmark, distance: computeDistance(landmark.position, pressPosition) }))
      .filter(({ distance }) => distance <= radius)
      .sort((a, b) => a.distance - b.distance);
    if (!hit) return undefined;
    this.state.selectEntity(hit.id);
    if (!this.state.dispatchAction) return { end() {} };
    // The landmark keeps its offset from the pointer, so that a finger need not cover it.
    const addOffset = ([x, y]: Point): Point => [
      x + hit.position[0] - pressPosition[0],
      y + hit.position[1] - pressPosition[1],
    ];
    return {
      move: (position) => this.state.setPreview({ id: hit.id, position: addOffset(position) }),
      end: (position, hasDragged) => hasDragged && this.state.moveLandmark(hit.id, addOffset(position)),
      cancel: () => this.state.setPreview(undefined),
    };
  }

  onTap(position: Point) {
    if (this.state.target && containsPoint(this.box, position)) this.state.placeTarget(position);
    else this.state.selectEntity(null);
  }

  onHover(position?: Point) {
    this.pointer = position;
  }

  private listPlacedLandmarks() {
    return this.state.landmarks.flatMap((landmark) => {
      const position = this.state.getPosition(landmark);
      return position ? { ...landmark, position } : [];
    });
  }

  private drawLandmarks(context: CanvasRenderingContext2D, view: View) {
    const { selectedId, solverChangedIds, peers } = this.state;
    const marks = this.listPlacedLandmarks().map((mark) => ({ ...mark, position: toScreen(view, mark.position) }));
    const curveLines = new Path2D();
    for (const curve of Map.groupBy(marks.filter(isCurvePoint), ({ id }) => id.split(".")[0]).values())
      addPolyline(
        curveLines,
        curve.map(({ position }) => position),
      );
    strokeWithOutline(context, curveLines, STATUS_COLOURS.alone, 1);

    context.font = LABEL_FONT;
    for (const mark of marks.toReversed()) {
      const [{ id, position }, status, shape] = [mark, getStatus(mark), new Path2D()];
      const drawRing = (radius: number, colour: string, width: number, dashPattern?: number[]) =>
        strokeWithOutline(context, addCircle(new Path2D(), position, radius), colour, width, dashPattern);
      if (isCurvePoint(mark)) addCircle(shape, position, CURVE_POINT_RADIUS_PX);
      else STATUS_SHAPES[status](shape, position);
      strokeWithOutline(context, shape, STATUS_COLOURS[status]);
      if (!isCurvePoint(mark) && solverChangedIds.has(id) && !mark.locked) drawRing(10, SOLVER_COLOUR, 1.5, [3, 3]);
      if (id === selectedId) drawRing(12, WHITE, 2.5);
      if (id === selectedId || !isCurvePoint(mark))
        drawLabel(context, formatLandmark(mark), position, id === selectedId ? WHITE : STATUS_COLOURS[status]);
      for (const peer of peers.filter(({ holding }) => holding === id)) {
        drawRing(15, getUserColour(peer.id), 3);
        drawBadge(context, peer.name, position, getUserColour(peer.id), WHITE);
      }
    }
  }
}
