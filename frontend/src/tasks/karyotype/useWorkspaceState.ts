/** State shared by the karyogram, the spread and the close-up: the displayed cell and the operations on it. */

import { useLayoutEffect, useMemo, useRef, useState } from "react";
import { create } from "zustand";
import { persist } from "zustand/middleware";
import { currentUser, urlPrefix } from "../../api/session";
import type { WorkspaceProps } from "../../cases/taskDefinition";
import type { BandLevel } from "./model/bands";
import {
  applyActions,
  type Cell,
  type CellAction,
  type DisplayAdjustment,
  getLabelsById,
  sortChromosomes,
} from "./model/cell";
import { type ClassChange, filterCurrentChanges, mergeClassChanges } from "./model/classChanges";
import { buildCorrectionFields, findNextToReview, isActiveMode, type ReviewMode } from "./model/modes";
import type { CellImage } from "./model/pixels";
import { getCachedProducts, useIsLiveWorkspace, useUndecidedRearrangements } from "./rearrangement/queries";

export type CellWorkspaceProps = WorkspaceProps<Cell, CellAction>;
export type WorkspaceState = ReturnType<typeof useWorkspaceState>;
export type Tool = "split" | "separate" | "add" | "redraw" | "paint" | "erase" | "region" | "count";

interface Preferences {
  mode: ReviewMode;
  bandLevel: BandLevel;
  showOutlines: boolean;
  enlargedPane?: "spread" | "chromosome";
}

/** The user's view settings. They persist from one cell to the next, and the review mode also across page loads. */
export const usePreferences = create<Preferences>()(
  persist((): Preferences => ({ mode: "free", bandLevel: "400", showOutlines: true }), {
    name: `karyotype preferences:${urlPrefix}/${currentUser.id}`,
    partialize: ({ mode }) => ({ mode }),
  }),
);

export const toggleEnlargedPane = (pane: Preferences["enlargedPane"]) =>
  usePreferences.setState(({ enlargedPane }) => ({ enlargedPane: enlargedPane === pane ? undefined : pane }));

/** Accumulate class changes across events. Replay can seek, so it shows only the changes of the current event. */
function useClassChanges({ event, dispatchAction: act }: CellWorkspaceProps) {
  const [state, setState] = useState<{ event?: CellWorkspaceProps["event"]; classChanges: ClassChange[] }>({
    classChanges: [],
  });
  if (event !== state.event)
    setState({ event, classChanges: event?.actor ? mergeClassChanges(act ? state.classChanges : [], event) : [] });
  return state.classChanges;
}

export function useWorkspaceState(props: CellWorkspaceProps, cellImage: CellImage) {
  const {
    hypothesis,
    pendingActions: pending,
    dispatchAction: act,
    selectedId: selected,
    selectEntity: select,
  } = props;
  const mode = usePreferences((preferences) => (act ? preferences.mode : "free"));
  const [previewAction, setPreviewAction] = useState<CellAction>();
  const [hoveredId, setHoveredId] = useState<string>();
  const [tool, setTool] = useState<Tool>();
  const [pendingPair, setPendingPair] = useState<{ type: "swap" | "join"; firstId: string }>();
  const [extraSelectedIds, setExtraSelectedIds] = useState<string[]>([]);
  useLayoutEffect(() => setExtraSelectedIds((ids) => (ids.length ? [] : ids)), [selected]);
  const [isEditingStructure, setIsEditingStructure] = useState(false);
  const chromosomes = useMemo(
    () => applyActions(hypothesis.things, previewAction ? [...pending, previewAction] : pending, getCachedProducts),
    [hypothesis, pending, previewAction],
  );
  const chromosome = selected ? chromosomes[selected] : undefined;
  const countMarks = pending.findLast((action) => action.type === "count")?.marks ?? hypothesis.count_marks ?? [];
  const classChanges = filterCurrentChanges(useClassChanges(props), chromosomes);

  const undecidedEntries = useUndecidedRearrangements(useIsLiveWorkspace());

  const isGuided = mode === "passive" || isActiveMode(mode);
  // Select the first chromosome to review when a guided mode is chosen.
  useLayoutEffect(() => void (isGuided && select(findNextToReview(mode, chromosomes) ?? null)), [mode]);

  // The next selection depends on the server's response, so it is deferred. It is dropped if the selection has changed.
  const deferredSelection = useRef<{ selectedId: string | null; target: "nextToReview" | "createdObject" }>(undefined);
  useLayoutEffect(() => {
    if (!deferredSelection.current || pending.length) return;
    const { selectedId, target } = deferredSelection.current;
    deferredSelection.current = undefined;
    const createdId = classChanges.find(({ before }) => !before)?.thing;
    if (selectedId !== selected) return;
    if (target === "createdObject" && createdId) select(createdId);
    if (target === "nextToReview" && isGuided) select(findNextToReview(mode, chromosomes) ?? null);
  });

  function assignLabel(id: string, label: string) {
    if (label === chromosomes[id]?.answer) return confirmChromosome(id);
    act?.({ type: "label", chromosome: id, label, ...buildCorrectionFields(mode, chromosomes, [id]) });
    deferredSelection.current = { selectedId: id, target: "nextToReview" };
  }

  /** Confirm chromosome `id`, and select the next one to review. */
  function confirmChromosome(id: string) {
    const { seen, resolve } = buildCorrectionFields(mode, chromosomes, [id]);
    const confirmed = chromosomes[id];
    if (confirmed && !confirmed.locked) seen[id] = confirmed.answer;
    const action: CellAction = { type: "confirm", seen, resolve };
    if (Object.keys(seen).length) act?.(action);
    select(findNextToReview(mode, applyActions(chromosomes, [action]), id) ?? (isGuided ? null : id));
  }

  /** Send a `rearrange` or `reject` action, and select the next chromosome to review. */
  function decideStructure(action: Extract<CellAction, { type: "rearrange" | "reject" }>) {
    const { seen, resolve } = buildCorrectionFields(mode, chromosomes, selected ? [selected] : []);
    const actions: CellAction[] = Object.keys(seen).length ? [{ type: "confirm", seen, resolve }, action] : [action];
    for (const queuedAction of actions) act?.(queuedAction);
    const nextId = findNextToReview(mode, applyActions(chromosomes, actions), selected) ?? (isGuided ? null : selected);
    select(nextId);
  }

  /** Move chromosome `id` to the index among its homologues that `getTargetIndex` returns. */
  function moveAmongHomologues(id: string, getTargetIndex: (homologueIds: string[]) => number) {
    const homologueIds = sortChromosomes(chromosomes).flatMap(([key, { answer }]) =>
      answer === chromosomes[id]?.answer ? key : [],
    );
    const [index, targetIndex] = [homologueIds.indexOf(id), getTargetIndex(homologueIds)];
    if (targetIndex === index || !homologueIds[targetIndex]) return;
    act?.({ type: "reorder", chromosomes: homologueIds.toSpliced(index, 1).toSpliced(targetIndex, 0, id) });
  }

  function swapLabels(firstId: string, secondId: string) {
    if (chromosomes[firstId]?.answer === chromosomes[secondId]?.answer) return;
    const chromosomeIds = [firstId, secondId];
    const { seen, resolve } = buildCorrectionFields(mode, chromosomes, chromosomeIds);
    const swappedLabels = getLabelsById(sortChromosomes(chromosomes).filter(([id]) => chromosomeIds.includes(id)));
    act?.({ type: "swap", chromosomes: chromosomeIds, seen: { ...seen, ...swappedLabels }, resolve });
    deferredSelection.current = { selectedId: secondId, target: "nextToReview" };
  }

  /** Send an outline edit, then select the object that it creates, so that its class can be typed at once. */
  function editOutline(action: CellAction, selectedId = selected) {
    act?.(action);
    select(selectedId);
    deferredSelection.current = { selectedId, target: "createdObject" };
  }

  /** Select chromosome `id`. If a swap or a join is pending, complete it with `id` as its second chromosome. */
  function selectChromosome(id: string | null) {
    if (id && pendingPair && id !== pendingPair.firstId) {
      if (pendingPair.type === "swap") swapLabels(pendingPair.firstId, id);
      else editOutline({ type: "join", chromosomes: [pendingPair.firstId, id] }, id);
    }
    setPendingPair(undefined);
    select(id);
  }

  /** Apply `adjustment` to the selected chromosome, or to all. With `preview`, display it without sending it. */
  function adjustDisplay(adjustment: DisplayAdjustment, { applyToAll = false, preview = false } = {}) {
    const chromosomeIds = applyToAll ? Object.keys(chromosomes) : selected ? [selected] : [];
    const action: CellAction = { type: "adjust", chromosomes: chromosomeIds, ...adjustment };
    setPreviewAction(preview ? action : undefined);
    if (!preview && chromosomeIds.length) act?.(action);
  }

  return {
    ...props,
    cellImage,
    mode,
    chromosomes,
    chromosome,
    countMarks,
    classChanges,
    undecidedEntries,
    hoveredId,
    setHoveredId,
    tool,
    setTool,
    pendingPair,
    setPendingPair,
    extraSelectedIds,
    setExtraSelectedIds,
    isEditingStructure,
    setIsEditingStructure,
    decideStructure,
    moveAmongHomologues,
    assignLabel,
    confirmChromosome,
    swapLabels,
    editOutline,
    selectChromosome,
    adjustDisplay,
  };
}
