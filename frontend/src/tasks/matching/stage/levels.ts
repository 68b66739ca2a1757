/** The display contrast of an image. It affects nothing that is saved, matched or exported. */

export interface Levels {
  /** The values, from 0 to 255, that are displayed as black and as white. */
  black: number;
  white: number;
  inverted: boolean;
}

export const DEFAULT_LEVELS: Levels = { black: 0, white: 255, inverted: false };

/** Build a CSS filter that stretches the range from `black` to `white` over the full display range. */
export function buildCssFilter({ black, white, inverted }: Levels) {
  if (black === 0 && white === 255 && !inverted) return "none"; // even an identity filter is slow
  const whiteLevel = Math.max(white, black + 1);
  return `brightness(${255 / (whiteLevel + black)}) contrast(${(whiteLevel + black) / (whiteLevel - black)}) invert(${Number(inverted)})`;
}

/** Return the 0.5% and 99.5% quantiles of RGBA `pixels`, ignoring padding in pure black or white. */
export function estimateLevels(pixels: Uint8ClampedArray) {
  const values = pixels.filter((value, index) => index % 4 < 3 && value > 0 && value < 255).sort();
  const getQuantile = (fraction: number) => values[Math.floor(values.length * fraction)];
  return { black: getQuantile(0.005) ?? 0, white: getQuantile(0.995) ?? 255 };
}
