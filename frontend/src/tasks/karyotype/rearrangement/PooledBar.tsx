import "./rearrangement.css";
import { CircleHelp } from "lucide-react";
import { useEffect } from "react";
import { Link, useNavigate } from "react-router";
import { queryClient } from "../../../api/client";
import { useCase } from "../../../cases/context";
import { formatCount } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import { LazyCrossCellPage } from "../cross-cell/lazyPage";
import { formatRearrangementName } from "../model/rearrangements";
import {
  createProductsQuery,
  getCrossCellPath,
  isUndecided,
  isUndecidedIn,
  type PooledRearrangement,
  useIsLiveWorkspace,
} from "./queries";

/** Lists the undecided `entries`, those of cell `item` first. Each links to the view of its candidates in every cell. */
export function PooledBar({
  item = "",
  entries,
  selectedIscn,
}: {
  item?: string;
  entries: PooledRearrangement[];
  selectedIscn?: string;
}) {
  const [{ record }, navigate, isLive] = [useCase(), useNavigate(), useIsLiveWorkspace()];
  const sortedEntries = entries.toSorted((a, b) => +isUndecidedIn(b, item) - +isUndecidedIn(a, item));
  const targetIscn = selectedIscn ?? sortedEntries[0]?.iscn;
  useEffect(() => {
    if (!targetIscn) return;
    void LazyCrossCellPage.prefetch();
    void queryClient.prefetchQuery(createProductsQuery(targetIscn));
  }, [targetIscn]);
  const openCrossCellView = () => navigate(getCrossCellPath(record.id, targetIscn ?? ""));
  useShortcuts(
    "Rearrangements of the case",
    isLive || entries.length ? [{ keys: ["Shift+v"], label: "Review in every cell", run: openCrossCellView }] : [],
  );
  if (!entries.length) return null;
  return (
    <section className="cell-alert-bar" aria-label="Undecided rearrangements">
      {sortedEntries.map((entry) => (
        <p key={entry.iscn} className="row">
          <CircleHelp />
          <span className="clip spacer">
            <strong>{formatRearrangementName(entry.iscn)}</strong> is undecided in{" "}
            {formatCount(entry.cells.filter(isUndecided).length, "cell")}
            {isUndecidedIn(entry, item) && ", including this one"}
          </span>
          <Link className="button" to={getCrossCellPath(record.id, entry.iscn)}>
            Review in every cell
            {entry.iscn === targetIscn && (
              <kbd className="for-keyboard" aria-hidden>
                Shift+V
              </kbd>
            )}
          </Link>
        </p>
      ))}
    </section>
  );
}
