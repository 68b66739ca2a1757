import "./phone.css";
import { Dna, Regex } from "lucide-react";
import { defineTask } from "../../cases/taskDefinition";
import { createLazyComponent } from "../../ui/lazyComponent";
import { CELL_SHORTCUTS, REPORT_SHORTCUTS } from "./conditionalShortcuts";
import { LazyCrossCellPage } from "./cross-cell/lazyPage";
import type { Cell, CellAction } from "./model/cell";
import { CellUse } from "./report/CellUse";
import { SigningSummary } from "./report/SigningSummary";
import { StudyFields } from "./report/StudyFields";
import { AddCells } from "./upload/AddCells";
import { UploadOptions } from "./upload/UploadOptions";

export const karyotypeTask = defineTask<Cell, CellAction>({
  name: "Karyotyping",
  Icon: Dna,
  itemNoun: "cell",
  entityNoun: "object",
  selectionNoun: "chromosome",
  uploadPrompt:
    "Drop in metaphase spreads, finished karyogram sheets, or a zip or folder with the cut-outs of one cell.",
  initialPictures: ["cell.webp"],
  Workspace: createLazyComponent("cell", () => import("./CellWorkspace")),
  conditionalShortcuts: CELL_SHORTCUTS,
  Uploader: AddCells,
  UploadOptions,
  CaseFields: StudyFields,
  ItemToolbar: CellUse,
  SigningSummary,
  pages: [
    { path: "rearrangements", name: "Rearrangements", Component: LazyCrossCellPage },
    {
      path: "report",
      name: "Report",
      Component: createLazyComponent("report", () => import("./report/ReportPage")),
      conditionalShortcuts: REPORT_SHORTCUTS,
    },
  ],
  flagKinds: { iscn: { name: "Changed the ISCN string", Icon: Regex, tone: "accent" } },
  formatEntity: ({ name, answer }) => `${name} (${answer})`,
  formatActionDetail(action) {
    if (action.type === "label") return `as ${action.label}`;
    if (action.type === "rearrange") return `as ${action.iscn}`;
    if (action.type === "annotate") return action.notes.flatMap(({ text }) => (text ? `“${text}”` : [])).join(", ");
  },
});
