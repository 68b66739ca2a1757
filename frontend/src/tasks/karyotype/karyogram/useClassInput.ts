import { useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { useShortcuts } from "../../../ui/keys";
import { DISCARDED, isStructureUndecided, LABELS, MARKER } from "../model/cell";
import { findNextToReview } from "../model/modes";
import { confirmStructure } from "../rearrangement/Finding";
import type { WorkspaceState } from "../useWorkspaceState";

const SECOND_DIGIT_TIMEOUT_MS = 900;
/** The keys that complete or cancel a pending digit, and the modifiers, which some layouts need for digits. */
const CLASS_INPUT_KEY_PATTERN = /^([0-9xym]|Enter|Escape|Backspace|Shift|Control|Alt|AltGraph|Meta)$/;

/**
 * Handle keyboard entry of a class, and return the pending digit. "1" and "2" wait for a second digit until Enter, a
 * timeout, or any other input, so they never apply after a later command.
 */
export function useClassInput(workspace: WorkspaceState) {
  const [pendingInput, setPendingInput] = useState<{ id: string; digits: string }>();
  const flushInput = useRef(() => {});
  flushInput.current = () => {
    setPendingInput(undefined);
    if (pendingInput) workspace.assignLabel(pendingInput.id, pendingInput.digits);
  };
  const { selectedId: selected, chromosome, pendingPair } = workspace;

  useEffect(() => {
    if (!pendingInput) return;
    const timer = setTimeout(() => flushInput.current(), pendingInput.id === selected ? SECOND_DIGIT_TIMEOUT_MS : 0);
    return () => clearTimeout(timer);
  }, [pendingInput, selected]);
  useEffect(() => () => flushInput.current(), []);

  useEffect(() => {
    if (!pendingInput) return;
    const { id } = pendingInput;
    // Rendered synchronously, so that the command acts on the result. Its target remains the same chromosome.
    const flushBeforeCommand = () =>
      flushSync(() => {
        flushInput.current();
        workspace.selectEntity(id);
      });
    function handleKeyDown({ key, ctrlKey, metaKey }: KeyboardEvent) {
      const isChord = (ctrlKey || metaKey) && key.length === 1;
      if (isChord || !CLASS_INPUT_KEY_PATTERN.test(key)) flushBeforeCommand();
    }
    function handlePointerDown({ target }: PointerEvent) {
      // A button acts on release. By then the cell could be solved again, and "Accept all" would accept it unseen.
      if ((target as Element).closest("button.button")) setPendingInput(undefined);
      else flushBeforeCommand();
    }
    const controller = new AbortController();
    const options = { capture: true, signal: controller.signal };
    addEventListener("keydown", handleKeyDown, options);
    addEventListener("pointerdown", handlePointerDown, options);
    return () => controller.abort();
  }, [pendingInput, workspace.selectEntity]);

  function submitLabel(label: string) {
    setPendingInput(undefined);
    if (selected && chromosome && LABELS.includes(label)) workspace.assignLabel(selected, label);
  }
  function handleDigit({ key }: KeyboardEvent) {
    if (selected && chromosome && !pendingInput && "12".includes(key)) setPendingInput({ id: selected, digits: key });
    else submitLabel((pendingInput?.digits ?? "") + key);
  }
  function handleEnter() {
    if (pendingInput) submitLabel(pendingInput.digits);
    else if (pendingPair) workspace.selectChromosome(selected);
    else if (chromosome && isStructureUndecided(chromosome)) confirmStructure(workspace);
    else if (chromosome) submitLabel(chromosome.answer);
    else workspace.selectEntity(findNextToReview(workspace.mode, workspace.chromosomes) ?? null);
  }
  function cancelOrDeselect() {
    if (pendingInput) setPendingInput(undefined);
    else if (pendingPair) workspace.setPendingPair(undefined);
    else workspace.selectEntity(null);
  }

  useShortcuts(
    "Classifying",
    workspace.dispatchAction && !workspace.tool
      ? [
          { keys: [..."0123456789"], displayKeys: "1 to 22", label: "Move to that class", run: handleDigit },
          { keys: ["x", "y"], label: "Move to X or Y", run: ({ key }) => submitLabel(key.toUpperCase()) },
          { keys: ["m"], label: "Move to the markers", run: () => submitLabel(MARKER) },
          {
            keys: ["Backspace"],
            label: "Take back a digit, or discard",
            run: pendingInput ? cancelOrDeselect : () => submitLabel(DISCARDED),
          },
          { keys: ["Enter"], label: "Confirm, and go to the next to check", run: handleEnter },
          { keys: ["Escape"], label: "Cancel, or deselect", run: cancelOrDeselect },
        ]
      : [],
  );
  return pendingInput?.digits;
}
