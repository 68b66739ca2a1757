/** The transform from image to canvas coordinates. The centre of the image's top left pixel is (0, 0). */

export type Point = readonly [x: number, y: number];
export type Box = readonly [x0: number, y0: number, x1: number, y1: number];

/** screen = image * scale + (x, y), in CSS pixels. */
export interface View {
  readonly scale: number;
  readonly x: number;
  readonly y: number;
}

export const toScreen = (view: View, [x, y]: Point): Point => [x * view.scale + view.x, y * view.scale + view.y];

export const toImage = (view: View, [x, y]: Point): Point => [(x - view.x) / view.scale, (y - view.y) / view.scale];

export const clamp = (value: number, minimum: number, maximum: number) => Math.min(Math.max(value, minimum), maximum);

export const computeDistance = (a: Point, b: Point) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export const computeMidpoint = (a: Point, b: Point): Point => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

/** Return the view with `scale` that maps `imagePoint` to `screenPoint`. */
export const createAnchoredView = (imagePoint: Point, screenPoint: Point, scale: number): View => ({
  scale,
  x: screenPoint[0] - imagePoint[0] * scale,
  y: screenPoint[1] - imagePoint[1] * scale,
});

export function createFittedView([x0, y0, x1, y1]: Box, width: number, height: number, margin = 8): View {
  const getAvailableSize = (size: number) => Math.max(size - 2 * margin, 1);
  const scale = Math.min(getAvailableSize(width) / (x1 - x0 || 1), getAvailableSize(height) / (y1 - y0 || 1));
  return createAnchoredView(computeMidpoint([x0, y0], [x1, y1]), [width / 2, height / 2], scale);
}
