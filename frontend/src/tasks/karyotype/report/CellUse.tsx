import "./report.css";
import { memo } from "react";
import type { Case, Item } from "../../../api/types";
import { useShortcuts } from "../../../ui/keys";
import { fetchKaryogram, KaryogramExport, useDownload } from "./Exports";
import { useReport } from "./queries";
import { UseMenu } from "./UseMenu";

/** Toolbar controls of an open cell: its use in the case, and the karyogram export. */
export const CellUse = memo(({ record, item }: { record: Case; item: Item }) => {
  const { mutate } = useDownload();
  useShortcuts("Export", [
    { keys: ["Shift+k"], label: "The karyogram as PNG", run: () => mutate(() => fetchKaryogram(item.id, "png")) },
  ]);
  // The cell's own headline does not account for the constitutional karyotype.
  const report = useReport(record, Boolean(record.acquired_in)).data;
  const acquiredIscn =
    record.acquired_in &&
    report?.cells.find(({ number: cellNumber }) => report.items[cellNumber - 1] === item.id)?.iscn;
  return (
    <>
      {acquiredIscn && acquiredIscn !== item.summary?.headline && (
        <span className="clip muted">As acquired: {acquiredIscn}</span>
      )}
      <UseMenu {...{ record, item }} hasShortcuts />
      <KaryogramExport item={item.id} hint="Shift+K" hasRearrangement={Boolean(item.summary?.headline.includes("("))} />
    </>
  );
});
