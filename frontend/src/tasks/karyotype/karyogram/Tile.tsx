import { Check, Lock, MessageSquare, MoveLeft, Pencil, StickyNote, WandSparkles } from "lucide-react";
import { type CSSProperties, memo } from "react";
import type { Box, Point } from "../../../canvas/view";
import type { Peer } from "../../../sync/socket";
import { Avatar, getUserColour } from "../../../ui/Avatar";
import { formatPercent } from "../../../ui/format";
import { layOutSegments } from "../model/bands";
import { type Chromosome, formatLabelTitle, type Rearrangement, type Segment } from "../model/cell";
import type { ClassChange } from "../model/classChanges";

import type { CellImage } from "../model/pixels";
import type { Pose } from "../model/pose";
import { locateBreakpoints } from "../model/rearrangements";
import { Cutout } from "./Cutout";

export const getBoxStyle = ([x0, y0, x1, y1]: Box, [dx, dy]: Point = [0, 0]) => ({
  translate: `${x0 + dx}px ${y0 + dy}px`,
  width: x1 - x0,
  height: y1 - y0,
});

export const formatStatus = ({ locked, flagged, doubtful, confidence, sheet_label, rearrangement }: Chromosome) =>
  locked
    ? "Locked"
    : `${formatPercent(confidence)} sure${flagged ? `, placed by ${rearrangement ? "the suggestion" : sheet_label ? "the sheet" : "count"}` : doubtful ? ", to check" : ""}`;

export const WARNINGS = {
  structure: { sign: "abn?", text: "May be rearranged, but no description is probable enough" },
  outline: { sign: "outline?", text: "The outline may be wrong: a crossing, a fragment or a bad mask" },
};

export const formatRearrangementStatus = ({ confirmed, probability }: Rearrangement) =>
  confirmed ? "Confirmed" : `Suggested, ${formatPercent(Math.min(probability, 0.99))}`;

const getArrowStyle = ({ box: [, top, , bottom], toUpright }: Pose, position: Point) => ({
  top: formatPercent((toUpright(position)[1] - top) / (bottom - top)),
});

function BreakpointArrows({ chromosome, pose, segments }: { chromosome: Chromosome; pose: Pose; segments: Segment[] }) {
  const positions = locateBreakpoints(chromosome, layOutSegments("850", segments));
  return positions.map((position, index) => (
    <MoveLeft key={index} className="cell-arrow breakpoint" style={getArrowStyle(pose, position)} />
  ));
}

interface Props {
  cellImage: CellImage;
  id: string;
  chromosome: Chromosome;
  pose: Pose;
  tileBox: Box;
  /** The x coordinate in the karyogram that a named sign must not pass, in CSS pixels. */
  maxSignX: number;
  /** The current drag offset, in CSS pixels. */
  dragOffset?: Point;
  /** The chromosome's last class change. */
  change?: ClassChange;
  selectingPeer?: Peer;
  isSelected: boolean;
  isHighlighted: boolean;
  /** Whether this tile is the karyogram's tab stop. */
  isTabStop: boolean;
  hasComment: boolean;
  /** Whether the cell is accepted. Every chromosome is locked then, so the lock icon is hidden. */
  isCellAccepted: boolean;
  /** Whether the next correction will also confirm this chromosome. */
  willBeConfirmed: boolean;
}

/** A chromosome in the karyogram, with an icon for each of its states. `Karyogram` handles its events. */
export const Tile = memo((props: Props) => {
  const { cellImage, id, chromosome, pose, tileBox, dragOffset, change, selectingPeer, hasComment } = props;
  const notes = chromosome.notes ?? [];
  const { rearrangement, warning } = chromosome;
  const structureSign = rearrangement?.name ?? (warning && WARNINGS[warning].sign);
  const descriptionParts = [
    `${formatLabelTitle(chromosome.answer)}, ${chromosome.name}`,
    formatStatus(chromosome),
    rearrangement && `${rearrangement.name} of ${rearrangement.iscn}. ${formatRearrangementStatus(rearrangement)}`,
    warning && WARNINGS[warning].text,
    change?.by_solver && change.before && `re-solved from ${change.before}`,
    selectingPeer && `held by ${selectingPeer.name}`,
    hasComment && "has a comment",
    ...notes.map(({ text }) => text || "arrow"),
  ];
  return (
    <button
      type="button"
      className="cell-tile"
      style={
        {
          ...getBoxStyle(tileBox, dragOffset),
          "--sign-min-x": `${-tileBox[0]}px`,
          "--sign-max-x": `${props.maxSignX - tileBox[0]}px`,
          "--holder": selectingPeer && getUserColour(selectingPeer.id),
        } as CSSProperties
      }
      aria-pressed={props.isSelected}
      tabIndex={props.isTabStop ? 0 : -1}
      data-leaves-keys
      data-id={id}
      data-answer={chromosome.answer}
      data-doubtful={chromosome.doubtful || undefined}
      data-lit={props.isHighlighted || undefined}
      data-moved={change?.by_solver || undefined}
      data-held={selectingPeer && true}
      data-dragged={dragOffset && true}
    >
      <span className="cell-cutout" role="img" aria-label={descriptionParts.filter(Boolean).join(". ")}>
        <Cutout {...{ cellImage, chromosome, pose }} height={tileBox[3] - tileBox[1]} />
      </span>
      {notes.map(
        ({ at: position }, index) =>
          position && <MoveLeft key={index} className="cell-arrow" style={getArrowStyle(pose, position)} />,
      )}
      {rearrangement && <BreakpointArrows {...{ chromosome, pose }} segments={rearrangement.segments} />}
      <span className="cell-signs" data-named={structureSign ? true : undefined} aria-hidden>
        {chromosome.doubtful && <b className="doubt">{chromosome.flagged ? "!" : "?"}</b>}
        {structureSign && <small>{structureSign}</small>}
        {change && (change.by_solver ? <WandSparkles className="solver" /> : <Pencil className="person" />)}
        {chromosome.locked && !props.isCellAccepted && !rearrangement && <Lock />}
        {props.willBeConfirmed && <Check className="passed" />}
        {notes.some(({ text }) => text) && <StickyNote />}
        {hasComment && <MessageSquare className="commented" />}
        {selectingPeer && <Avatar user={selectingPeer} />}
      </span>
    </button>
  );
});
