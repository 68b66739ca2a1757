import "./report.css";
import { useState } from "react";
import type { Case } from "../../../api/types";
import { Field } from "../../../ui/Field";

/** The case dialog's fields for the dates and the type of study. An empty `acquired_in` means a constitutional study. */
export function StudyFields({ record }: { record?: Case }) {
  const [isAcquired, setIsAcquired] = useState(Boolean(record?.acquired_in));
  return (
    <>
      <div className="row report-dates">
        <Field label="Collected">
          <input name="collected" type="date" max="9999-12-31" defaultValue={record?.collected} />
        </Field>
        <Field label="Received">
          <input name="received" type="date" max="9999-12-31" defaultValue={record?.received} />
        </Field>
      </div>
      <Field label="Study">
        <select value={String(isAcquired)} onChange={(event) => setIsAcquired(event.target.value === "true")}>
          <option value="false">Constitutional</option>
          <option value="true">Acquired</option>
        </select>
      </Field>
      {isAcquired ? (
        <Field label="Constitutional karyotype" help="Changes are described relative to it.">
          <input name="acquired_in" required placeholder="46,XY" defaultValue={record?.acquired_in} />
        </Field>
      ) : (
        <input type="hidden" name="acquired_in" value="" />
      )}
    </>
  );
}
