import "../paper.css";
import { useLayoutEffect, useRef } from "react";
import type { Chromosome } from "../model/cell";
import { type CellImage, renderCutout } from "../model/pixels";
import type { Pose } from "../model/pose";

interface Props {
  cellImage: CellImage;
  chromosome: Chromosome;
  pose: Pose;
  /** The displayed height, in CSS pixels. */
  height: number;
}

/** A canvas with a chromosome's pixels, which fills its parent element. */
export function Cutout({ cellImage, chromosome, pose, height }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  // Rounded up to a power of two, so that a small change of scale causes no new rendering.
  const rowCount = 2 ** Math.ceil(Math.log2(Math.max(height * devicePixelRatio, 16)));
  const { contrast, brightness } = chromosome;
  // `chromosome` is not a dependency: a new label or confidence changes no pixel.
  useLayoutEffect(() => {
    if (!canvas.current) return;
    const imageData = renderCutout(cellImage, chromosome, pose, rowCount);
    Object.assign(canvas.current, { width: imageData.width, height: imageData.height });
    canvas.current.getContext("2d")?.putImageData(imageData, 0, 0);
  }, [cellImage, rowCount, pose, contrast, brightness]);
  return <canvas ref={canvas} className="cell-cutout" />;
}
