/** Return a suffix such as " (0.35 µm)" for a length in pixels, or "" unless `pixelSize` is that of a square. */
export function formatPhysicalLength(pixelCount: number, pixelSize?: readonly number[] | null) {
  const [width, height] = pixelSize ?? [];
  if (!width || !height || Math.abs(width / height - 1) > 0.01) return "";
  return ` (${Number((pixelCount * width).toPrecision(2))} µm)`;
}
