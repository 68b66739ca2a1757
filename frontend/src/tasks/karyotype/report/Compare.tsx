import { Link } from "react-router";
import { useCase } from "../../../cases/context";
import { useLiveItem } from "../../../sync/hooks";
import { Button } from "../../../ui/Button";
import { useShortcuts } from "../../../ui/keys";
import { QueryFallback } from "../../../ui/states";
import { Cutout } from "../karyogram/Cutout";
import { type Cell, formatLabelTitle, sortChromosomes } from "../model/cell";
import { computePathLength, computeSum } from "../model/geometry";
import { useCellImage } from "../model/hooks";
import type { CellImage } from "../model/pixels";
import { getPose } from "../model/pose";
import { CLASSES, CountChange, type Row } from "./Grid";

const MEAN_LENGTH_PX = 104; // mean displayed chromosome length, so that cells from different cameras are comparable

function Homologues({ cell, cellImage, classLabel }: { cell: Cell; cellImage: CellImage; classLabel: string }) {
  const entries = sortChromosomes(cell.things).filter(([, { answer: label }]) => CLASSES.includes(label));
  const scale = (MEAN_LENGTH_PX * entries.length) / computeSum(entries.map(([, { axis }]) => computePathLength(axis)));
  return entries
    .filter(([, { answer: label }]) => label === classLabel)
    .map(([id, chromosome]) => {
      const pose = getPose(chromosome);
      const [x0, y0, x1, y1] = pose.box;
      const height = (y1 - y0) * scale;
      return (
        // The centromere is on the text baseline, so that the centromeres line up.
        <span
          key={id}
          className="report-homologue"
          style={{ width: (x1 - x0) * scale, height, verticalAlign: -y1 * scale }}
        >
          <Cutout {...{ cellImage, chromosome, pose, height }} />
          {chromosome.doubtful ? (
            <b title="To check">{chromosome.flagged ? "!" : "?"}</b>
          ) : (
            chromosome.rearrangement && <b title={chromosome.rearrangement.iscn}>*</b>
          )}
        </span>
      );
    });
}

function CellPanel({ row: { number: cellNumber, item, cell }, classLabel }: { row: Row; classLabel: string }) {
  const { query } = useLiveItem(useCase().record.id, item);
  const hypothesis = query.data?.hypothesis as Cell | undefined;
  const { query: imageQuery, cellImage } = useCellImage(item.id, hypothesis);
  const [copyCount = 0, change] = [cell?.counts[classLabel], cell?.changes[classLabel]];
  return (
    <li data-banding={hypothesis?.banding}>
      <div className="cell-paper">
        {!hypothesis || !cellImage ? (
          <QueryFallback query={hypothesis ? imageQuery : query} />
        ) : (
          <div>
            {copyCount ? <Homologues cell={hypothesis} cellImage={cellImage} classLabel={classLabel} /> : "None"}
          </div>
        )}
      </div>
      <Link className="row" to={`../items/${item.id}`} title={item.name}>
        Cell {cellNumber} {change && <CountChange delta={change} />}
      </Link>
    </li>
  );
}

/** Shows one class in every included cell. */
export function Compare({
  rows,
  classLabel,
  onSelect,
}: {
  rows: Row[];
  classLabel: string;
  onSelect(classLabel: string): void;
}) {
  const selectAdjacentClass = (offset: number) =>
    onSelect(CLASSES.at((CLASSES.indexOf(classLabel) + offset) % CLASSES.length) ?? classLabel);
  useShortcuts("Comparing", [
    { keys: ["ArrowRight"], label: "Next class", run: () => selectAdjacentClass(1) },
    { keys: ["ArrowLeft"], label: "Previous class", run: () => selectAdjacentClass(-1) },
  ]);
  return (
    <>
      <nav className="row report-classes" aria-label="Class">
        {CLASSES.map((label) => (
          <Button key={label} variant="quiet" aria-pressed={label === classLabel} onPress={() => onSelect(label)}>
            {label}
          </Button>
        ))}
      </nav>
      <ol className="report-compare" aria-label={`${formatLabelTitle(classLabel)} in each cell`}>
        {rows.map((row) => row.cell?.included && <CellPanel key={row.item.id} {...{ row, classLabel }} />)}
      </ol>
    </>
  );
}
