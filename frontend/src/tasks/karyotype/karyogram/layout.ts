/** Lays out the chromosomes in the standard rows, at one scale, with the centromeres of each row aligned. */

import { containsPoint, getBoxCentre } from "../../../canvas/boxes";
import type { Box } from "../../../canvas/view";
import { DISCARDED, KARYOGRAM_ROWS, NARROW_KARYOGRAM_ROWS } from "../model/cell";
import { computeMedian, computeSum } from "../model/geometry";

/** A chromosome's bounding box in upright coordinates, whose origin is its centromere. */
export interface LayoutItem {
  id: string;
  label: string;
  box: Box;
}

export interface Slot {
  label: string;
  /** The drop area. The slots tile the karyogram, so that every drop hits one. */
  area: Box;
  /** The line under the slot's chromosomes. */
  underline: [x0: number, x1: number, y: number];
  count: number;
}

export interface Layout {
  slots: Slot[];
  /** The box of each chromosome by id, in CSS pixels. */
  tileBoxes: Map<string, Box>;
}

const [MARGIN_PX, CAPTION_HEIGHT_PX, ROW_PADDING_PX, TILE_GAP_PX, MIN_CLASS_GAP_PX] = [14, 24, 16, 4, 14];
const [DISCARD_AREA_HEIGHT_PX, DISCARD_CAPTION_WIDTH_PX] = [54, 96];
const GROUP_GAP_RATIO = 2.2; // relative to the gap between two classes of one group

const getWidth = ({ box }: LayoutItem) => box[2] - box[0];

export function computeLayout(layoutItems: LayoutItem[], width: number, height: number): Layout {
  const medianWidth = computeMedian(layoutItems.map(getWidth)) ?? 20;
  const isNarrow = width < 480 && height > 1.5 * width;
  const rows = (isNarrow ? NARROW_KARYOGRAM_ROWS : KARYOGRAM_ROWS).map((groups) => {
    const classes = groups.flatMap((group) =>
      group.map((label, index) => {
        const members = layoutItems.filter((layoutItem) => layoutItem.label === label);
        const contentWidth = Math.max(computeSum(members.map(getWidth)), 1.3 * medianWidth);
        return { label, members, contentWidth, gap: index ? 1 : GROUP_GAP_RATIO };
      }),
    );
    const boxes = classes.flatMap(({ members }) => members.map(({ box }) => box));
    const ascent = Math.max(medianWidth / 2, ...boxes.map((box) => -box[1]));
    const descent = Math.max(medianWidth / 2, ...boxes.map((box) => box[3]));
    const availableWidth = width - 2 * MARGIN_PX - TILE_GAP_PX * boxes.length;
    return {
      classes,
      ascent,
      descent,
      availableWidth,
      contentWidth: computeSum(classes.map(({ contentWidth }) => contentWidth)),
    };
  });
  const contentHeight = computeSum(rows.map(({ ascent, descent }) => ascent + descent));
  const availableHeight = height - DISCARD_AREA_HEIGHT_PX - rows.length * (CAPTION_HEIGHT_PX + ROW_PADDING_PX);
  const rowScales = rows.map(
    ({ classes, availableWidth, contentWidth }) => (availableWidth - MIN_CLASS_GAP_PX * classes.length) / contentWidth,
  );
  const scale = Math.max(Math.min(availableHeight / contentHeight, ...rowScales), 0.01);
  const spareHeight = (availableHeight - scale * contentHeight) / rows.length;

  const layout: Layout = { slots: [], tileBoxes: new Map() };
  let top = 0;
  for (const { classes, ascent, descent, availableWidth, contentWidth } of rows) {
    const centromereY = top + ROW_PADDING_PX + 0.7 * spareHeight + ascent * scale;
    const underlineY = centromereY + descent * scale + 3;
    const bottom = underlineY - 3 + CAPTION_HEIGHT_PX + 0.3 * spareHeight;
    const gaps = classes.map(({ gap }, index) => (index ? gap : 0.3));
    const gapUnit = (availableWidth - contentWidth * scale) / (computeSum(gaps) + 0.3);
    let [x, slotLeft] = [MARGIN_PX, 0];
    for (const [index, { label, members, contentWidth }] of classes.entries()) {
      const startX = x + gapUnit * (gaps[index] ?? 0);
      x = startX + contentWidth * scale + TILE_GAP_PX * members.length;
      let left = startX + (TILE_GAP_PX + (contentWidth - computeSum(members.map(getWidth))) * scale) / 2;
      for (const layoutItem of members) {
        const right = left + getWidth(layoutItem) * scale;
        layout.tileBoxes.set(layoutItem.id, [
          left,
          centromereY + layoutItem.box[1] * scale,
          right,
          centromereY + layoutItem.box[3] * scale,
        ]);
        left = right + TILE_GAP_PX;
      }
      const nextGap = gaps[index + 1];
      const area: Box = [slotLeft, top, nextGap ? x + (gapUnit * nextGap) / 2 : width, bottom];
      layout.slots.push({ label, area, underline: [startX, x, underlineY], count: members.length });
      slotLeft = area[2];
    }
    top = bottom;
  }
  layOutDiscarded(layout, layoutItems, [0, height - DISCARD_AREA_HEIGHT_PX, width, height], scale);
  return layout;
}

/**
 * Lay out the discarded objects in `area`. They are scaled separately, so that a large cluster cannot shrink the
 * karyogram.
 */
function layOutDiscarded({ slots, tileBoxes }: Layout, layoutItems: LayoutItem[], area: Box, scale: number) {
  const members = layoutItems.filter(({ label }) => label === DISCARDED);
  const spacing = Math.min((area[2] - DISCARD_CAPTION_WIDTH_PX - MARGIN_PX) / members.length, 56);
  for (const [index, { id, box }] of members.entries()) {
    const [width, height] = [box[2] - box[0], box[3] - box[1]];
    const halfScale = Math.min(scale, (0.65 * spacing) / width, (DISCARD_AREA_HEIGHT_PX - 12) / height) / 2;
    const [x, y] = [DISCARD_CAPTION_WIDTH_PX + (index + 0.5) * spacing, area[1] + DISCARD_AREA_HEIGHT_PX / 2];
    tileBoxes.set(id, [x - halfScale * width, y - halfScale * height, x + halfScale * width, y + halfScale * height]);
  }
  slots.push({ label: DISCARDED, area, underline: [0, area[2], area[1]], count: members.length });
}

/** Return the id of the nearest chromosome in the next non-empty row above (`direction` -1) or below (1). */
export function findInAdjacentRow({ slots, tileBoxes }: Layout, id: string, direction: 1 | -1) {
  const tiles = [...tileBoxes].map(([id, tileBox]) => {
    const centre = getBoxCentre(tileBox);
    return { id, x: centre[0], row: direction * (slots.find(({ area }) => containsPoint(area, centre))?.area[1] ?? 0) };
  });
  const currentTile = tiles.find((tile) => tile.id === id);
  if (!currentTile) return undefined;
  const candidates = tiles.filter(({ row }) => row > currentTile.row);
  return candidates.sort((a, b) => a.row - b.row || Math.abs(a.x - currentTile.x) - Math.abs(b.x - currentTile.x))[0]
    ?.id;
}
