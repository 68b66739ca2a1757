import { MessageSquare } from "lucide-react";
import { Avatar } from "../../../ui/Avatar";
import { scrollIntoView } from "../../../ui/scroll";
import { formatError, NoteList, StatusIcon } from "../panels/PairTable";
import { formatLandmark, getStatus, isCurvePoint, type Landmark } from "./landmarks";
import type { SpecimenState } from "./useSpecimenState";

function formatAssessment({ position, locked, error }: Landmark) {
  if (!position) return locked ? "Missing" : "To place";
  return locked ? "Set" : error !== undefined && `± ${formatError(error)} px`;
}

/** Lists the landmarks, the doubtful ones first. A point of a curve is listed only if it is doubtful or selected. */
export function LandmarkTable({ state }: { state: SpecimenState }) {
  const { hypothesis, selectedId, peers } = state;
  const rows = state.rows.filter((row) => !isCurvePoint(row) || row.doubtful || row.id === selectedId);
  return (
    <section className="pair-table specimen-table" aria-label="Landmarks">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable region must be focusable */}
      <div tabIndex={0}>
        <table className="table">
          <thead>
            <tr>
              <th>Landmark</th>
              <th title="The expected error of a proposed position">Error</th>
            </tr>
          </thead>
          <tbody>
            {rows.map((row) => {
              const selectingPeer = peers.find(({ holding }) => holding === row.id);
              return (
                <tr
                  key={row.id}
                  ref={row.id === selectedId ? scrollIntoView : undefined}
                  aria-current={row.id === selectedId}
                  data-landmark={row.id}
                  onClick={() => state.selectEntity(row.id)}
                >
                  <td>
                    <span className="row">
                      <StatusIcon mark={{ status: getStatus(row) }} label={row.locked && !row.position && "Missing"} />
                      <span className="clip">{formatLandmark(row)}</span>
                      {state.commentedIds?.includes(row.id) && <MessageSquare role="img" aria-label="Has a comment" />}
                      {selectingPeer && <Avatar user={selectingPeer} />}
                    </span>
                  </td>
                  <td>{formatAssessment(row)}</td>
                </tr>
              );
            })}
          </tbody>
        </table>
        {!rows.length && <p className="muted">No landmarks yet.</p>}
      </div>
      <NoteList notes={hypothesis.notes} />
    </section>
  );
}
