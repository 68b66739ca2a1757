import type { Schemas } from "../../../api/types";
import { Field, Options } from "../../../ui/Field";

const UNIT_LABELS: Record<NonNullable<Schemas["PointsToMapRequest"]["unit"]>, string> = {
  auto: "From the format and the image",
  px: "Pixels",
  nm: "Nanometres",
  um: "Micrometres",
  mm: "Millimetres",
};

export function UnitField() {
  return (
    <Field label="Unit" help="A unit that the file states takes precedence.">
      <select name="unit">
        <Options options={UNIT_LABELS} />
      </select>
    </Field>
  );
}
