/** Keyboard shortcuts. The help dialog (`?`) lists every registered shortcut. */

import { useEffect, useId, useRef } from "react";
import { matchKeybindingPress, parseKeybinding } from "tinykeys";
import { create } from "zustand";
import { Dialog } from "./Dialog";

export interface Shortcut {
  /** Alternatives, in tinykeys' notation: "$mod+z", "Shift+ArrowLeft". "[Shift]+a" matches with Shift or without. */
  keys: string[];
  label: string;
  /** The text for the help dialog, if the formatted `keys` would be unreadable. */
  displayKeys?: string;
  run(event: KeyboardEvent): void;
}

/** A section of the help dialog. Groups with the same name are merged. */
export interface ShortcutGroup {
  name: string;
  /** When the shortcuts work, if `name` does not say. */
  condition?: string;
  /** Whether to omit the group from a read-only page. */
  needsEditing?: boolean;
  shortcuts: Omit<Shortcut, "run">[];
}

/** The groups that each mounted hook lists, by the hook's id. */
const useShortcutGroups = create<Record<string, ShortcutGroup[]>>(() => ({}));

/** List `groups` in the help dialog without handling their keys, for shortcuts that only work in another state. */
export function useShortcutListing(groups: ShortcutGroup[] = [], canEdit = true) {
  const id = useId();
  const visibleGroups = groups.filter(({ needsEditing, shortcuts }) => shortcuts.length && (canEdit || !needsEditing));
  const labels = visibleGroups.flatMap(({ name, shortcuts }) => [name, ...shortcuts.map(({ label }) => label)]).join();
  useEffect(() => {
    useShortcutGroups.setState({ [id]: visibleGroups });
    return () => useShortcutGroups.setState(({ [id]: _, ...otherGroups }) => otherGroups, true);
  }, [id, labels]);
}

const KEY_CONSUMER_SELECTOR = "input:not([type=checkbox], [type=range]), textarea, select, [role=dialog], [role=menu]";
const CONTROL_SELECTOR = "button:not([data-leaves-keys]), a, input[type=checkbox], summary";

export const ARROW_DIRECTIONS: Record<string, readonly [dx: number, dy: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
export const ARROW_BINDINGS = Object.keys(ARROW_DIRECTIONS).map((key) => `[Shift]+${key}`);

export function matchesBinding(event: KeyboardEvent, binding: string) {
  const keys = binding.replace("[Shift]+", event.shiftKey ? "Shift+" : "");
  // Keyboard layouts differ in which digits and symbols need Shift or AltGr.
  if (/^[^a-z]$/i.test(keys)) return event.key === keys && !event.metaKey && (!event.ctrlKey || event.altKey);
  return parseKeybinding(keys).some((press) => matchKeybindingPress(event, press));
}

function isHandledByTarget({ target, key }: KeyboardEvent) {
  if (!(target instanceof Element)) return false;
  const activatesControl = ["Enter", " "].includes(key) && target.matches(CONTROL_SELECTOR);
  return (
    activatesControl ||
    target.closest(KEY_CONSUMER_SELECTOR) ||
    (key.startsWith("Arrow") && target.matches("[type=range]"))
  );
}

// Blur a clicked control. Otherwise the next Enter would activate it a second time.
addEventListener(
  "click",
  ({ detail: clickCount }) => {
    const focusedElement = document.activeElement as HTMLElement | null;
    if (clickCount && focusedElement?.matches(CONTROL_SELECTOR) && !focusedElement.closest(KEY_CONSUMER_SELECTOR))
      focusedElement.blur();
  },
  { capture: true },
);

export function useShortcuts(group: string, shortcuts: Shortcut[]) {
  const shortcutsRef = useRef(shortcuts);
  shortcutsRef.current = shortcuts;
  useShortcutListing([{ name: group, shortcuts }]);
  const labels = shortcuts.map(({ label }) => label).join();
  useEffect(() => {
    if (!labels) return;
    const handleKeyDown = (event: KeyboardEvent) => {
      if (event.defaultPrevented || isHandledByTarget(event)) return;
      const shortcut = shortcutsRef.current.find(({ keys }) => keys.some((binding) => matchesBinding(event, binding)));
      if (shortcut) event.preventDefault();
      shortcut?.run(event);
    };
    addEventListener("keydown", handleKeyDown);
    return () => removeEventListener("keydown", handleKeyDown);
  }, [group, labels]);
}

const KEY_LABELS: Record<string, string> = {
  $mod: navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
};

export const formatBinding = (keys: string) =>
  keys.replace(/\$?\w+/g, (key) => KEY_LABELS[key] ?? key.charAt(0).toUpperCase() + key.slice(1));

const getKeyLabels = ({ keys, displayKeys }: Omit<Shortcut, "run">) =>
  displayKeys ? [displayKeys] : keys.map(formatBinding);

function HelpSection({ name, groups }: { name: string; groups: ShortcutGroup[] }) {
  const condition = groups.find((group) => group.condition)?.condition;
  const shortcutsByKeys = new Map(
    groups.flatMap(({ shortcuts }) => shortcuts.map((shortcut) => [getKeyLabels(shortcut).join(" "), shortcut])),
  );
  return (
    <section>
      <h3>{name}</h3>
      {condition && <small className="muted">{condition}</small>}
      {[...shortcutsByKeys].map(([keys, shortcut]) => (
        <div key={keys} className="row">
          <span className="spacer">{shortcut.label}</span>
          {getKeyLabels(shortcut).map((keyLabel) => (
            <kbd key={keyLabel}>{keyLabel}</kbd>
          ))}
        </div>
      ))}
    </section>
  );
}

export function ShortcutHelp({ onClose }: { onClose(): void }) {
  const groups = Object.values(useShortcutGroups()).flat();
  return (
    <Dialog title="Keyboard shortcuts" wide onClose={onClose}>
      <div className="shortcuts">
        {[...new Set(groups.map(({ name }) => name))].map((name) => (
          <HelpSection key={name} name={name} groups={groups.filter((group) => group.name === name)} />
        ))}
      </div>
    </Dialog>
  );
}
