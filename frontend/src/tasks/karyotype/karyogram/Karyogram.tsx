import "./karyogram.css";
import {
  type MouseEvent,
  type PointerEvent,
  type SyntheticEvent,
  type TouchEvent,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { containsPoint, getBoxCentre } from "../../../canvas/boxes";
import { computeDistance, type Point } from "../../../canvas/view";
import { useShortcuts } from "../../../ui/keys";
import { DISCARDED, MARKER, sortChromosomes } from "../model/cell";
import { computeMedian } from "../model/geometry";
import { useElementSize } from "../model/hooks";
import { buildCorrectionFields } from "../model/modes";
import { getPose } from "../model/pose";
import { toggleEnlargedPane, type WorkspaceState } from "../useWorkspaceState";
import { computeLayout, findInAdjacentRow, type Layout, type Slot } from "./layout";
import { getBoxStyle, Tile } from "./Tile";

const DRAG_THRESHOLD_PX = 5;
const TEXT_INPUT_SELECTOR = "textarea, input:not(.cell-sliders *)";

const findTile = ({ target }: SyntheticEvent) => (target as Element).closest<HTMLElement>(".cell-tile");

/**
 * Handle tile dragging. A drop on a slot assigns its class, or in its own slot reorders the homologues. With Shift, a
 * drop on a chromosome swaps the two. A click with Ctrl or Cmd extends the selection.
 */
function useDrag(workspace: WorkspaceState, layout: Layout) {
  const [drag, setDrag] = useState<{ id: string; startPosition: Point; currentPosition: Point }>();
  const pressState = useRef<{ id: string; startPosition: Point }>(undefined);
  const isOpeningCloseUp = useRef(false);
  const findSlotLabel = (position: Point) => layout.slots.find(({ area }) => containsPoint(area, position))?.label;

  function getPointerPosition({ clientX, clientY, currentTarget }: PointerEvent): Point {
    const { left, top } = currentTarget.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }
  function cancelDrag() {
    pressState.current = undefined;
    setDrag(undefined);
  }
  const handlers = {
    onPointerDown(event: PointerEvent) {
      if (event.button || !event.isPrimary) return;
      const id = findTile(event)?.dataset.id;
      if (id && (event.ctrlKey || event.metaKey) && workspace.chromosome && id !== workspace.selectedId) {
        return workspace.setExtraSelectedIds((ids) =>
          ids.includes(id) ? ids.filter((key) => key !== id) : [...ids, id],
        );
      }
      findTile(event)?.setPointerCapture(event.pointerId);
      pressState.current =
        id && workspace.dispatchAction && !workspace.pendingPair
          ? { id, startPosition: getPointerPosition(event) }
          : undefined;
      // A touch selects on release, because it may become a scroll.
      if (event.pointerType !== "touch") workspace.selectChromosome(id ?? null);
    },
    // Focusing a tile would select it.
    onMouseDown: (event: MouseEvent) => (event.ctrlKey || event.metaKey) && event.preventDefault(),
    onPointerMove(event: PointerEvent) {
      if (!pressState.current) return;
      const currentPosition = getPointerPosition(event);
      if (drag || computeDistance(pressState.current.startPosition, currentPosition) > DRAG_THRESHOLD_PX)
        setDrag({ ...pressState.current, currentPosition });
    },
    onPointerUp(event: PointerEvent) {
      const [position, id] = [getPointerPosition(event), drag?.id];
      cancelDrag();
      isOpeningCloseUp.current = !workspace.chromosome && Boolean(findTile(event));
      if (event.pointerType === "touch" && event.isPrimary)
        workspace.selectChromosome(findTile(event)?.dataset.id ?? null);
      if (!id) return;
      const [label, otherId] = [
        findSlotLabel(position),
        [...layout.tileBoxes].find(([, tileBox]) => containsPoint(tileBox, position))?.[0],
      ];
      if (event.shiftKey && otherId) workspace.swapLabels(id, otherId);
      else if (label && label !== workspace.chromosomes[id]?.answer) workspace.assignLabel(id, label);
      else if (label) {
        const isLeftOfPointer = (key: string) =>
          getBoxCentre(layout.tileBoxes.get(key) ?? [0, 0, 0, 0])[0] < position[0];
        workspace.moveAmongHomologues(id, (ids) => ids.filter((key) => key !== id && isLeftOfPointer(key)).length);
      }
    },
    // On a phone the close-up opens over the karyogram, and its controls would receive the tap's emulated click.
    onTouchEnd: (event: TouchEvent) => isOpeningCloseUp.current && event.cancelable && event.preventDefault(),
    onPointerCancel: cancelDrag,
    onKeyDown: ({ key }: { key: string }) => key === "Escape" && cancelDrag(),
  };
  return { drag, dropLabel: drag && findSlotLabel(drag.currentPosition), handlers };
}

function Caption({ slot: { label, underline, count }, medianCopyCount }: { slot: Slot; medianCopyCount?: number }) {
  const isUnusualCount = /\d/.test(label) ? count !== medianCopyCount : label === MARKER && count > 0;
  return (
    <span
      className="cell-caption"
      data-answer={label}
      style={getBoxStyle([underline[0], underline[2], underline[1], underline[2] + 20])}
    >
      {label === DISCARDED ? "Discarded" : label}
      {isUnusualCount && <small>×{count}</small>}
    </span>
  );
}

export function Karyogram({ workspace }: { workspace: WorkspaceState }) {
  const { cellImage, chromosomes, selectedId: selected, selectEntity: select } = workspace;
  const { ref, width, height } = useElementSize();
  const layoutItems = useMemo(
    () =>
      sortChromosomes(chromosomes).map(([id, chromosome]) => {
        const pose = getPose(chromosome);
        return { id, chromosome, pose, label: chromosome.answer, box: pose.box };
      }),
    [chromosomes],
  );
  const layout = useMemo(() => computeLayout(layoutItems, width, height), [layoutItems, width, height]);
  const { drag, dropLabel, handlers } = useDrag(workspace, layout);

  const selectedIndex = layoutItems.findIndex(({ id }) => id === selected);
  const selectOrFirst = (id?: string) => select((selectedIndex < 0 ? layoutItems[0]?.id : id) ?? selected);
  useShortcuts(
    "Karyogram",
    workspace.tool
      ? []
      : [
          {
            keys: ["ArrowLeft", "ArrowRight"],
            label: "Previous or next chromosome",
            run: ({ key }) => selectOrFirst(layoutItems[selectedIndex + (key === "ArrowLeft" ? -1 : 1)]?.id),
          },
          {
            keys: ["ArrowUp", "ArrowDown"],
            label: "The row above or below",
            run: ({ key }) => selectOrFirst(findInAdjacentRow(layout, selected ?? "", key === "ArrowUp" ? -1 : 1)),
          },
        ],
  );
  const moveSelected = ({ key }: KeyboardEvent) =>
    selected &&
    workspace.moveAmongHomologues(selected, (ids) => ids.indexOf(selected) + (key === "ArrowLeft" ? -1 : 1));
  useShortcuts(
    "Homologues",
    workspace.dispatchAction && !workspace.tool
      ? [{ keys: ["Shift+ArrowLeft", "Shift+ArrowRight"], label: "Move left or right", run: moveSelected }]
      : [],
  );
  // The focus follows the selection, for screen readers. This also moves it off the link to this cell, which would
  // otherwise handle Enter.
  useLayoutEffect(() => {
    const focusedElement = document.activeElement;
    if (selected ? focusedElement?.matches(TEXT_INPUT_SELECTOR) : !focusedElement?.matches("a, body")) return;
    (ref.current?.querySelector<HTMLElement>("[aria-pressed=true]") ?? ref.current)?.focus({ preventScroll: true });
  }, [ref, selected]);

  const highlightedIds = [
    ...[workspace.hoveredId, workspace.pendingPair?.firstId, ...workspace.extraSelectedIds],
    ...(workspace.chromosome?.rearrangement?.chromosomes ?? []),
  ];
  const implicitConfirmations = buildCorrectionFields(workspace.mode, chromosomes, selected ? [selected] : []).seen;
  /** Return the x coordinate that the sign of `id` must not pass: its next homologue's, or the karyogram's edge. */
  function getMaxSignX(id: string) {
    const index = layoutItems.findIndex((layoutItem) => layoutItem.id === id);
    const [current, next] = layoutItems.slice(index, index + 2);
    return ((next && next.label === current?.label ? layout.tileBoxes.get(next.id)?.[0] : undefined) ?? width) - 2;
  }
  const medianCopyCount = computeMedian(layout.slots.filter(({ label }) => /\d/.test(label)).map(({ count }) => count));
  return (
    // biome-ignore lint/a11y/useSemanticElements: a fieldset cannot be measured like a plain box
    <div
      ref={ref}
      className="cell-karyogram cell-paper"
      role="group"
      aria-label="Karyogram"
      tabIndex={-1}
      onPointerOver={(event) => workspace.setHoveredId(findTile(event)?.dataset.id)}
      onPointerLeave={() => workspace.setHoveredId(undefined)}
      onDoubleClick={(event) => findTile(event) && toggleEnlargedPane("chromosome")}
      onFocus={(event) => event.target !== event.currentTarget && select(findTile(event)?.dataset.id ?? null)}
      {...handlers}
    >
      {width > 0 && (
        <>
          {layout.slots.map(({ label, area }) => (
            <div
              key={label}
              className="cell-slot"
              data-slot={label}
              data-target={label === dropLabel}
              style={getBoxStyle(area)}
            />
          ))}
          {layout.slots.map((slot) => (
            <Caption key={slot.label} {...{ slot, medianCopyCount }} />
          ))}
          {/* Sorted by id, because an element that is reordered in the DOM skips its CSS transition. */}
          {layoutItems
            .toSorted((a, b) => a.id.localeCompare(b.id))
            .map(({ id, chromosome, pose }) => (
              <Tile
                key={id}
                {...{ cellImage, id, chromosome, pose }}
                tileBox={layout.tileBoxes.get(id) ?? [0, 0, 0, 0]}
                maxSignX={getMaxSignX(id)}
                dragOffset={
                  drag?.id === id
                    ? [drag.currentPosition[0] - drag.startPosition[0], drag.currentPosition[1] - drag.startPosition[1]]
                    : undefined
                }
                change={workspace.classChanges.find((change) => change.thing === id)}
                selectingPeer={workspace.peers.find((peer) => peer.holding === id)}
                isSelected={id === selected}
                isHighlighted={highlightedIds.includes(id)}
                isTabStop={id === layoutItems[Math.max(selectedIndex, 0)]?.id}
                hasComment={Boolean(workspace.commentedIds?.includes(id))}
                isCellAccepted={Boolean(workspace.hypothesis.summary.accepted)}
                willBeConfirmed={id in implicitConfirmations}
              />
            ))}
        </>
      )}
    </div>
  );
}
