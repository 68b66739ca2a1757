/** For the help dialog: the shortcuts that are registered only in some states. A browser test checks for omissions. */

import type { ShortcutGroup } from "../../ui/keys";

const condition = "Select a chromosome first";

export const CELL_SHORTCUTS: ShortcutGroup[] = [
  {
    name: "The selected chromosome",
    condition,
    needsEditing: true,
    shortcuts: [
      { keys: ["l"], label: "Lock" },
      { keys: ["s"], label: "Swap with another" },
      { keys: ["j"], label: "Join with another" },
      { keys: ["f"], label: "Turn over" },
      { keys: ["t"], label: "Straighten" },
      { keys: ["v"], label: "Add an arrow" },
      { keys: ["Shift+e"], label: "Record a rearrangement" },
      { keys: ["Delete"], label: "Discard" },
    ],
  },
  {
    name: "Choosing",
    condition,
    needsEditing: true,
    shortcuts: [
      { keys: ["a", "b", "c"], label: "Take an alternative" },
      { keys: ["Shift+ArrowUp", "Shift+ArrowDown"], label: "Move the centromere" },
    ],
  },
  {
    name: "Turning and toning",
    condition,
    needsEditing: true,
    shortcuts: [
      { keys: ["Shift+r", "r"], label: "Turn" },
      { keys: [",", "."], label: "Contrast" },
      { keys: ["<", ">"], label: "Brightness" },
    ],
  },
  { name: "Notes", condition, needsEditing: true, shortcuts: [{ keys: ["o"], label: "Write a note" }] },
  { name: "Ideogram", condition, shortcuts: [{ keys: ["i"], label: "400, 550 or 850 bands" }] },
  { name: "The close-up", condition, shortcuts: [{ keys: ["e"], label: "Enlarge the chromosome" }] },
  {
    name: "With a tool in hand",
    needsEditing: true,
    shortcuts: [
      { keys: [], displayKeys: "Arrows", label: "Move the crosshair; faster with Shift" },
      { keys: ["Space"], label: "Start or bend the stroke here" },
      { keys: ["Enter"], label: "End the stroke here" },
      { keys: ["(", ")"], label: "Smaller or larger brush" },
      { keys: ["Escape"], label: "Put the tool down" },
    ],
  },
];

export const REPORT_SHORTCUTS: ShortcutGroup[] = [
  {
    name: "Comparing",
    condition: "While comparing a class",
    shortcuts: [
      { keys: ["ArrowRight"], label: "Next class" },
      { keys: ["ArrowLeft"], label: "Previous class" },
    ],
  },
  {
    name: "String",
    needsEditing: true,
    shortcuts: [
      { keys: ["Enter"], label: "Save what you typed" },
      { keys: ["Escape"], label: "Discard what you typed" },
    ],
  },
];
