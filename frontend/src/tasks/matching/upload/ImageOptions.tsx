/** The upload options that replace what is read from each image. */

import { Field } from "../../../ui/Field";
import { SIDES } from "../model/pair";

const SIDE_LABELS = { moving: "Moving", fixed: "Fixed" };

/** Return the upload options for the fields of `ImageOptions` that have a value in `values`. */
export function parseImageOptions(values: Record<string, string>) {
  return Object.fromEntries(
    SIDES.flatMap((side) => [
      [`${side}_pixel_size`, Number(values[`${side}_pixel_size`]) || undefined],
      [`${side}_channel`, values[`${side}_channel`]?.trim() || undefined],
    ]),
  );
}

export function ImageOptions() {
  return (
    <details className="pair-image-options">
      <summary>Pixel sizes and channels</summary>
      <div>
        {SIDES.map((side) => (
          <Field key={side} label={`${SIDE_LABELS[side]} pixel size, µm`}>
            <input name={`${side}_pixel_size`} type="number" min="0.000001" step="any" placeholder="From the image" />
          </Field>
        ))}
        {SIDES.map((side) => (
          <Field key={side} label={`${SIDE_LABELS[side]} channel`}>
            <input name={`${side}_channel`} placeholder="Name or number" />
          </Field>
        ))}
      </div>
    </details>
  );
}
