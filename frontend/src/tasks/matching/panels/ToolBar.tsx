import {
  Check,
  ChevronDown,
  Contrast,
  Download,
  FileUp,
  Link2,
  type LucideIcon,
  Maximize,
  PanelRight,
  RotateCw,
  Search,
  Settings2,
  Spline,
  Waypoints,
} from "lucide-react";
import { useState } from "react";
import { useMatch } from "react-router";
import { Button } from "../../../ui/Button";
import { Commands } from "../../../ui/Commands";
import { useShortcuts } from "../../../ui/keys";
import { Menu, MenuItem } from "../../../ui/Menu";
import type { Settings } from "../model/pair";
import { type ToggleName, togglePreference, usePreferences } from "../preferences";
import type { Stage } from "../stage/Stage";
import type { WorkspaceState } from "../useWorkspaceState";
import { ExportDialog, ImportDialog, MapDialog } from "./FileDialogs";
import { SettingsDialog, TRANSFORM_KIND_LABELS } from "./Settings";

const DIALOGS = { settings: SettingsDialog, import: ImportDialog, export: ExportDialog, map: MapDialog };

interface Props {
  workspace: WorkspaceState;
  stage?: Stage;
  isContrastOpen: boolean;
  /** Undefined if neither side has an image. */
  setContrastOpen?(isContrastOpen: boolean): void;
}

export function ToolBar({ workspace, stage, isContrastOpen, setContrastOpen }: Props) {
  const { dispatchAction: act, tool, switchTool, transform, hypothesis, pendingActions: pending } = workspace;
  const [openDialog, setOpenDialog] = useState<keyof typeof DIALOGS>();
  const OpenDialog = openDialog && DIALOGS[openDialog];
  const isReplay = Boolean(useMatch("/cases/:caseId/replay/*")); // only the latest state can be exported

  const kind = pending.reduce(
    (kind, action) => (action.type === "configure" && action.kind) || kind,
    hypothesis.settings.kind,
  );
  const kinds = Object.keys(TRANSFORM_KIND_LABELS) as (keyof typeof TRANSFORM_KIND_LABELS)[];
  const setKind = (kind: Settings["kind"]) => act?.({ type: "configure", kind });
  const selectNextKind = () => setKind(kinds[(kinds.indexOf(kind ?? "auto") + 1) % kinds.length]);
  useShortcuts("Solver", act ? [{ keys: ["Shift+t"], label: "Next kind of transform", run: selectNextKind }] : []);

  const buildToggleCommand = (name: ToggleName, icon: LucideIcon, label: string, key: string, disabled = false) => ({
    ...{ icon, label, disabled },
    keys: [key],
    pressed: workspace[name] && !disabled,
    run: () => togglePreference(name),
  });
  function toggleOverlay() {
    if (tool === "add" || workspace.draft) switchTool("select");
    usePreferences.setState({ showOverlay: !workspace.showOverlay });
  }
  const toggleZoom = () =>
    workspace.selectedMark && stage?.panes.fixed.isFitted ? stage.revealSelection(true) : stage?.fit();

  return (
    <div className="toolbar pair-bar">
      {act && (
        <Commands
          group="Tools"
          commands={[
            {
              label: "Add points",
              keys: ["a"],
              pressed: tool === "add",
              run: () => switchTool(tool === "add" ? "select" : "add"),
            },
            {
              label: "Guide me",
              keys: ["g"],
              pressed: tool === "guide",
              disabled: !transform,
              run: () => switchTool(tool === "guide" ? "select" : "guide"),
            },
          ]}
        />
      )}
      <Commands
        group="Overlay"
        commands={[
          { label: "Overlay", keys: ["o"], pressed: workspace.showOverlay, disabled: !transform, run: toggleOverlay },
        ]}
      />
      <hr />
      <Commands
        group="View"
        commands={[
          { icon: Maximize, label: "Zoom to the selected, or out", keys: ["f"], run: toggleZoom },
          buildToggleCommand("linkPanes", Link2, "Link the panes", "l", !transform),
          buildToggleCommand("rotateMovingPane", RotateCw, "Turn the moving pane to match", "r", !transform),
          buildToggleCommand("showLines", Spline, workspace.showOverlay ? "Show points" : "Show lines", "h"),
          buildToggleCommand("showMagnifier", Search, "Magnifier", "z", !setContrastOpen),
          {
            icon: Contrast,
            label: "Contrast",
            keys: ["c"],
            pressed: isContrastOpen,
            disabled: !setContrastOpen,
            run: () => setContrastOpen?.(!isContrastOpen),
          },
          buildToggleCommand("showTable", PanelRight, "Table of pairs", "t"),
        ]}
      />
      <div className="row pair-solver">
        <Menu
          trigger={
            <Button isDisabled={!act}>
              {TRANSFORM_KIND_LABELS[kind ?? "auto"]} <ChevronDown />
            </Button>
          }
        >
          {kinds.map((option) => (
            <MenuItem key={option} textValue={TRANSFORM_KIND_LABELS[option]} onAction={() => setKind(option)}>
              <Check visibility={option === kind ? "visible" : "hidden"} /> {TRANSFORM_KIND_LABELS[option]}
            </MenuItem>
          ))}
        </Menu>
        <Commands
          group="Settings and files"
          commands={[
            {
              icon: Settings2,
              label: "Solver settings",
              keys: ["Shift+s"],
              disabled: !act,
              run: () => setOpenDialog("settings"),
            },
            { icon: FileUp, label: "Import points", keys: ["i"], disabled: !act, run: () => setOpenDialog("import") },
            {
              icon: Waypoints,
              label: "Map a file",
              keys: ["Shift+m"],
              disabled: !transform || isReplay,
              run: () => setOpenDialog("map"),
            },
            {
              label: "Export",
              keys: ["Shift+e"],
              icon: Download,
              disabled: isReplay,
              run: () => setOpenDialog("export"),
            },
          ]}
        />
      </div>
      {OpenDialog && <OpenDialog workspace={workspace} onClose={() => setOpenDialog(undefined)} />}
    </div>
  );
}
