/** For the help dialog: the shortcuts that are registered only in some states. A browser test checks for omissions. */

import type { ShortcutGroup } from "../../ui/keys";

export const PAIR_SHORTCUTS: ShortcutGroup[] = [
  {
    name: "Other partners",
    condition: "Select a point first",
    needsEditing: true,
    shortcuts: [{ keys: [], displayKeys: "1 to 4", label: "Pair with a numbered point" }],
  },
  {
    name: "Placing a pair",
    needsEditing: true,
    shortcuts: [
      { keys: ["Enter", "y"], label: "Keep the pair" },
      { keys: ["x"], label: "This point only" },
      { keys: ["Escape"], label: "Cancel" },
    ],
  },
  {
    name: "Blending",
    condition: "In the overlay",
    shortcuts: [
      { keys: ["b"], label: "Blend, checkerboard or swipe" },
      { keys: ["<"], label: "Less" },
      { keys: [">"], label: "More" },
    ],
  },
  { name: "Deformation", condition: "In the overlay", shortcuts: [{ keys: ["d"], label: "Grid" }] },
  { name: "Table", shortcuts: [{ keys: ["Shift+d"], label: "Sort by doubt, error or name" }] },
];
