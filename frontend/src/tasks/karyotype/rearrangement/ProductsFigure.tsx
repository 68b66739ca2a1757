import "../close-up/close-up.css";
import "./rearrangement.css";
import { MoveLeft } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import type { Box } from "../../../canvas/view";
import type { Placement } from "../close-up/Handles";
import { Ideogram, ORIGIN_BAR_WIDTH_PX, OriginBar } from "../close-up/Ideogram";
import { Cutout } from "../karyogram/Cutout";
import { getBoxStyle } from "../karyogram/Tile";
import { getBands, layOutSegments, type SegmentLayout } from "../model/bands";
import { type Chromosome, type ChromosomesById, type Product, sortChromosomes } from "../model/cell";
import { computeMedian, computePathLength, computeSum, projectOntoPath } from "../model/geometry";
import { useElementSize } from "../model/hooks";
import type { CellImage } from "../model/pixels";
import { getPose } from "../model/pose";
import { listHomologues, listOrigins, locateBreakpoints } from "../model/rearrangements";
import { usePreferences } from "../useWorkspaceState";

/** A product, with the id of its chromosome if that is known. */
export type AssignedProduct = Product & { id?: string };

const [MARGIN_PX, CAPTION_HEIGHT_PX, MIN_COLUMN_WIDTH_PX, ARROW_WIDTH_PX] = [10, 18, 22, 14];
const [IDEOGRAM_WIDTH_PX, IDEOGRAM_LABEL_WIDTH_PX] = [13, 54];

interface Props {
  products: AssignedProduct[];
  /** Without `cellImage` and `chromosomes`, only the ideograms are drawn. */
  cellImage?: CellImage;
  chromosomes?: ChromosomesById;
  hidesIdeograms?: boolean;
  /** If given, each homologue is a button that makes it the product at `productIndex`. */
  onChoose?(productIndex: number, id: string): void;
  renderOverlay?(id: string, placement: Placement): ReactNode;
}

/** Return the image pixels per unit of the band table in this cell. */
function estimateUnitLength(chromosomes: ChromosomesById) {
  const ratios = Object.values(chromosomes).flatMap(({ answer, axis }) => {
    const length = getBands("400", answer).at(-1)?.end;
    return length ? computePathLength(axis) / length : [];
  });
  return computeMedian(ratios) ?? 1;
}

/** Return the chromosomes to draw for `product`, from left to right: its normal homologues, then itself. */
function listColumns(chromosomes: ChromosomesById, product: AssignedProduct, products: AssignedProduct[]) {
  const listNormal = (label: string) =>
    listHomologues(chromosomes, label).filter(([id]) => products.every((other) => other.id !== id));
  // A class that contributes a segment but has no product, such as 14 in der(13;14), is shown once for comparison.
  const donorLabels = listOrigins([product]).filter((label) => products.every((other) => other.label !== label));
  return [
    ...donorLabels.flatMap((label) => listNormal(label).slice(0, 1)),
    ...listNormal(product.label).slice(0, product.id ? 2 : 4),
    ...sortChromosomes(chromosomes).filter(([id]) => id === product.id),
  ].map(([id, chromosome]) => ({ id, chromosome, pose: getPose(chromosome) }));
}

/** Return the extent of an ideogram above and below the centromere, in image pixels. It matches the chromosome's. */
function measureArms(layout: SegmentLayout, unitLength: number, chromosome?: Chromosome) {
  const length = chromosome ? computePathLength(chromosome.axis) : unitLength * layout.length;
  const ascent = chromosome
    ? projectOntoPath(chromosome.axis, chromosome.centromere).arcLength
    : unitLength * (layout.centromeres[0] ?? 0);
  return { ascent, descent: length - ascent };
}

/** Each product of a rearrangement between its normal homologue and its ideogram, at one scale. Fills its parent. */
export function ProductsFigure({
  products,
  cellImage,
  chromosomes = {},
  hidesIdeograms,
  onChoose,
  renderOverlay,
}: Props) {
  const { ref, width, height } = useElementSize();
  const bandLevel = usePreferences((preferences) => preferences.bandLevel);
  if (!width) return <div ref={ref} className="cell-figure cell-paper" />;

  const [origins, unitLength] = [listOrigins(products), estimateUnitLength(chromosomes)];
  const diagramWidth = ORIGIN_BAR_WIDTH_PX + (hidesIdeograms ? 0 : 3 + IDEOGRAM_WIDTH_PX + IDEOGRAM_LABEL_WIDTH_PX);
  const groups = products.map((product) => {
    const layout = layOutSegments(bandLevel, product.segments);
    const chromosome = product.id ? chromosomes[product.id] : undefined;
    const columns = listColumns(chromosomes, product, products);
    const fixedWidth = (columns.length ? ARROW_WIDTH_PX : 0) + (layout.length ? diagramWidth : 0);
    return { product, layout, columns, fixedWidth, ...measureArms(layout, unitLength, chromosome) };
  });
  const boxes = groups.flatMap(({ columns }) => columns.map(({ pose }) => pose.box));
  const top = Math.min(...groups.map(({ ascent }) => -ascent), ...boxes.map((box) => box[1]));
  const bottom = Math.max(...groups.map(({ descent }) => descent), ...boxes.map((box) => box[3]));
  const freeWidth = width - computeSum(groups.map(({ fixedWidth }) => fixedWidth));
  const freeHeight = height - 2 * MARGIN_PX - CAPTION_HEIGHT_PX;
  const widthScale = (freeWidth - MARGIN_PX * (groups.length + 1)) / computeSum(boxes.map((box) => box[2] - box[0]));
  const scale = Math.max(Math.min(freeHeight / (bottom - top || 1), boxes.length ? widthScale : Infinity), 1e-4);
  const getColumnWidth = (box: Box) => Math.max(scale * (box[2] - box[0]), MIN_COLUMN_WIDTH_PX);
  const gap = (freeWidth - computeSum(boxes.map(getColumnWidth))) / (groups.length + 1);
  const centromereY = MARGIN_PX + (freeHeight - scale * (top + bottom)) / 2;
  const captionY = centromereY + scale * bottom + 4;

  let x = 0;
  return (
    <div ref={ref} className="cell-figure cell-paper">
      {groups.map(({ product, layout, columns, fixedWidth, ascent, descent }, productIndex) => {
        x += gap;
        const cutouts = columns.map(({ id, chromosome, pose }) => {
          const [x0, y0, x1, y1] = pose.box;
          const [centreX, isProduct] = [x + getColumnWidth(pose.box) / 2, id === product.id];
          const originX = centreX - (scale * (x0 + x1)) / 2;
          x += getColumnWidth(pose.box);
          const style = getBoxStyle([x0 * scale, y0 * scale, x1 * scale, y1 * scale], [originX, centromereY]);
          const cutout = cellImage && <Cutout {...{ cellImage, chromosome, pose }} height={style.height} />;
          const arrows = (isProduct ? locateBreakpoints(chromosome, layout) : []).map((position, index) => {
            const [arrowX, arrowY] = pose.toUpright(position);
            const arrowStyle = {
              left: originX + scale * (arrowX + 0.55 * chromosome.width) + 3,
              top: centromereY + scale * arrowY,
            };
            return <MoveLeft key={index} className="cell-arrow" style={arrowStyle} />;
          });
          return (
            <Fragment key={id}>
              {onChoose && chromosome.answer === product.label ? (
                <button
                  type="button"
                  className="cell-product"
                  style={style}
                  aria-label={`${chromosome.name} is ${product.name}`}
                  aria-pressed={isProduct}
                  onClick={() => onChoose(productIndex, id)}
                >
                  {cutout}
                </button>
              ) : (
                <div style={style}>{cutout}</div>
              )}
              {arrows}
              {!isProduct && (
                <span className="cell-product-name" style={{ left: centreX, top: captionY }}>
                  {chromosome.answer}
                </span>
              )}
              {isProduct && renderOverlay?.(id, { origin: [originX, centromereY], scale })}
            </Fragment>
          );
        });
        const lastColumn = columns.at(-1);
        const nameX =
          product.id && lastColumn ? x - getColumnWidth(lastColumn.pose.box) / 2 - 8 : x + fixedWidth - diagramWidth;
        const [diagramX, diagramHeight] = [x + fixedWidth - diagramWidth, scale * (ascent + descent)];
        x += fixedWidth;
        return (
          <Fragment key={productIndex}>
            {cutouts}
            {(product.id || layout.length > 0) && (
              <strong className="cell-product-name" style={{ left: nameX, top: captionY }}>
                {product.name}
              </strong>
            )}
            {layout.length > 0 && (
              <svg {...{ width, height }} role="img" aria-label={describeProduct(product)}>
                <g transform={`translate(${diagramX} ${centromereY - scale * ascent})`}>
                  <OriginBar {...{ layout, origins }} height={diagramHeight} />
                  {!hidesIdeograms && (
                    <g transform={`translate(${ORIGIN_BAR_WIDTH_PX + 3})`}>
                      <Ideogram
                        {...{ layout, origins }}
                        width={IDEOGRAM_WIDTH_PX}
                        height={diagramHeight}
                        isInverted={cellImage?.banding === "Q"}
                      />
                    </g>
                  )}
                </g>
              </svg>
            )}
          </Fragment>
        );
      })}
    </div>
  );
}

/** Describe `product` in ISCN's detailed system, for screen readers. */
function describeProduct({ name, segments }: Product) {
  const parts = segments.map(({ label, start_band, end_band }) =>
    label === "?" ? "?" : `${label}${start_band}→${label}${end_band}`,
  );
  return `${name}: ${parts.join("::")}`;
}
