import { Check } from "lucide-react";
import type { Hypothesis } from "../api/types";

/** An item's one-line result and its review status. */
export function Summary({ summary: { headline, to_check, accepted } }: Pick<Hypothesis, "summary">) {
  return (
    <>
      <h2 className="headline clip">{headline}</h2>
      {to_check > 0 && <span className="badge warn">{to_check} to check</span>}
      <span className={`badge ${accepted ? "good" : ""}`}>
        {accepted && <Check />} {accepted ? "Accepted" : "Provisional"}
      </span>
    </>
  );
}
