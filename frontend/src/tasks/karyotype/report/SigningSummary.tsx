import type { Case } from "../../../api/types";
import { useReport } from "./queries";

/** The ISCN result and its warnings, shown in the signing dialog. */
export function SigningSummary({ record }: { record: Case }) {
  const { data: report, error } = useReport(record);
  if (!report) return <p className="muted">{error?.message ?? "Fetching the result…"}</p>;
  return (
    <>
      <p className="notice">
        <strong>{report.iscn}</strong>
      </p>
      {[...report.provisional, ...report.disagreements].map((warning) => (
        <p key={warning} className="notice warn">
          {warning}
        </p>
      ))}
    </>
  );
}
