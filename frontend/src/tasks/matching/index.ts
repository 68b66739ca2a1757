import "./phone.css";
import { Waypoints } from "lucide-react";
import { defineTask } from "../../cases/taskDefinition";
import { createLazyComponent } from "../../ui/lazyComponent";
import { PAIR_SHORTCUTS } from "./conditionalShortcuts";
import { AddPair } from "./upload/AddPair";

export const matchingTask = defineTask({
  name: "Landmark matching",
  Icon: Waypoints,
  itemNoun: "pair",
  entityNoun: "point",
  selectionNoun: "pair",
  uploadPrompt: "Drop in two images, with or without their point files, or two point files alone.",
  Workspace: createLazyComponent("pair", () => import("./PairWorkspace")),
  conditionalShortcuts: PAIR_SHORTCUTS,
  Uploader: AddPair,
  pages: [
    {
      path: "results",
      name: "Results",
      Component: createLazyComponent("results", () => import("./results/ResultsPage")),
    },
  ],
  formatAnswer: (answer, hypothesis) => hypothesis.fixed_points[answer]?.label || answer,
});
