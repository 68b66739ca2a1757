/** Extracts a chromosome's pixels from its cell's image. */

import { computeBoundingBox } from "../../../canvas/boxes";
import { clamp } from "../../../canvas/view";
import type { Cell, Chromosome } from "./cell";
import { computePathLength, computeSum, projectOntoPath } from "./geometry";
import { createStraightenedPose, type Pose } from "./pose";

export interface CellImage extends Pick<Cell, "size" | "levels" | "banding"> {
  image: HTMLImageElement;
}

type Sampler = (x: number, y: number) => number;
type Samplers = [sampleGrey: Sampler, sampleMask: Sampler];

let scratchCanvas: OffscreenCanvas | undefined;

/** Create samplers of the grey value (0 to 1, between the image's levels) and of the mask near `chromosome`. */
function createSamplers({ image, size, levels: [black, white] }: CellImage, chromosome: Chromosome): Samplers {
  const scale = image.naturalWidth / size[0];
  const [left, top, right, bottom] = computeBoundingBox(chromosome.outline, 0.5 * chromosome.width + 3 / scale);
  const [x0, y0] = [Math.floor(left * scale), Math.floor(top * scale)];
  const [width, height] = [Math.ceil(right * scale) - x0, Math.ceil(bottom * scale) - y0];
  scratchCanvas ??= new OffscreenCanvas(0, 0);
  const context = Object.assign(scratchCanvas, { width, height }).getContext("2d", { willReadFrequently: true });
  if (!context) return [() => 0, () => 0];
  const toColumn = (x: number) => (x + 0.5) * scale - x0;
  const toRow = (y: number) => (y + 0.5) * scale - y0;

  context.drawImage(image, -x0, -y0);
  const pixels = context.getImageData(0, 0, width, height).data;
  context.reset();
  for (const [x, y] of chromosome.outline) context.lineTo(toColumn(x), toRow(y));
  context.closePath();
  context.lineWidth = 0.1 * chromosome.width * scale;
  context.lineJoin = "round";
  context.fill();
  context.stroke();
  context.filter = `blur(${0.035 * chromosome.width * scale}px)`;
  context.globalCompositeOperation = "copy";
  context.drawImage(scratchCanvas, 0, 0);
  const maskPixels = context.getImageData(0, 0, width, height).data;
  for (let alphaIndex = 3; alphaIndex < pixels.length; alphaIndex += 4)
    pixels[alphaIndex] = Math.min(pixels[alphaIndex] ?? 0, maskPixels[alphaIndex] ?? 0);

  // This runs for every pixel of every tile, so it allocates no arrays and no closures.
  function sampleBilinear(channel: number, x: number, y: number) {
    const u = clamp(toColumn(x) - 0.5, 0, width - 1.001);
    const v = clamp(toRow(y) - 0.5, 0, height - 1.001);
    const s = u - Math.floor(u);
    const index = 4 * (Math.floor(v) * width + Math.floor(u)) + channel;
    const upperValue = (pixels[index] ?? 0) * (1 - s) + (pixels[index + 4] ?? 0) * s;
    const lowerValue = (pixels[index + 4 * width] ?? 0) * (1 - s) + (pixels[index + 4 * width + 4] ?? 0) * s;
    return upperValue + (lowerValue - upperValue) * (v - Math.floor(v));
  }
  return [
    (x, y) => clamp((sampleBilinear(1, x, y) - black) / (white - black), 0, 1),
    (x, y) => sampleBilinear(3, x, y),
  ];
}

const samplerCache = new WeakMap<Chromosome["outline"], Samplers>();

function getSamplers(cellImage: CellImage, chromosome: Chromosome) {
  const samplers = samplerCache.get(chromosome.outline) ?? createSamplers(cellImage, chromosome);
  samplerCache.set(chromosome.outline, samplers);
  return samplers;
}

/** Render `chromosome` in `pose` on a transparent background. The result covers `pose.box` with `height` rows. */
export function renderCutout(cellImage: CellImage, chromosome: Chromosome, pose: Pose, height: number) {
  const [x0, y0, x1, y1] = pose.box;
  const imageData = new ImageData(Math.ceil((height * (x1 - x0)) / (y1 - y0)), height);
  const { data, width } = imageData;
  const [sampleGrey, sampleMask] = getSamplers(cellImage, chromosome);
  const [contrast, brightness] = [chromosome.contrast ?? 1, chromosome.brightness ?? 0];
  for (let row = 0, index = 0; row < height; row++) {
    const [centre, right] = pose.getRow(y0 + ((row + 0.5) * (y1 - y0)) / height);
    for (let column = 0; column < width; column++, index += 4) {
      const offset = x0 + ((column + 0.5) * (x1 - x0)) / width;
      const x = centre[0] + offset * right[0];
      const y = centre[1] + offset * right[1];
      data[index + 3] = sampleMask(x, y);
      if (!data[index + 3]) continue;
      data[index] = data[index + 1] = data[index + 2] = 255 * (0.5 + (sampleGrey(x, y) - 0.5) * contrast + brightness);
    }
  }
  return imageData;
}

/** Return the stain intensity, from 0 to 1, at equal steps from the tip of the p arm to the tip of the q arm. */
export function computeBandProfile(cellImage: CellImage, chromosome: Chromosome, stepCount = 120) {
  const [sampleGrey] = getSamplers(cellImage, chromosome);
  const [pose, length] = [createStraightenedPose(chromosome), computePathLength(chromosome.axis)];
  const centromereArcLength = projectOntoPath(chromosome.axis, chromosome.centromere).arcLength;
  const offsets = [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3].map((fraction) => fraction * chromosome.width);
  return Array.from({ length: stepCount + 1 }, (_, step) => {
    const [[x, y], [dx, dy]] = pose.getRow((length * step) / stepCount - centromereArcLength);
    const greyValues = offsets.map((offset) => sampleGrey(x + offset * dx, y + offset * dy));
    return cellImage.banding === "Q"
      ? computeSum(greyValues) / greyValues.length
      : 1 - computeSum(greyValues) / greyValues.length;
  });
}
