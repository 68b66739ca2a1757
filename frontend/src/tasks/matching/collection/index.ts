import { Shapes } from "lucide-react";
import { defineTask } from "../../../cases/taskDefinition";
import { createLazyComponent } from "../../../ui/lazyComponent";
import { AddSpecimens } from "./AddSpecimens";

export const collectionTask = defineTask({
  name: "Landmarking a collection",
  Icon: Shapes,
  itemNoun: "specimen",
  entityNoun: "landmark",
  uploadPrompt: "Drop in an image of each specimen, with a tpsDig file if some are landmarked already.",
  Workspace: createLazyComponent("specimen", () => import("./SpecimenWorkspace")),
  Uploader: AddSpecimens,
  pages: [
    { path: "results", name: "Results", Component: createLazyComponent("results", () => import("./CollectionPage")) },
  ],
});
