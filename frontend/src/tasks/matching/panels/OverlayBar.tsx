import { Button } from "../../../ui/Button";
import { Commands } from "../../../ui/Commands";
import { useShortcuts } from "../../../ui/keys";
import { BLEND_MODE_LABELS, type BlendMode, setBlendAmount, togglePreference, usePreferences } from "../preferences";
import type { WorkspaceState } from "../useWorkspaceState";

const BLEND_MODES = Object.keys(BLEND_MODE_LABELS) as BlendMode[];
const AMOUNT_LABELS = {
  blend: "Opacity of the moving image",
  checkerboard: "Size of the squares",
  swipe: "Place of the edge",
};

function BlendControls({ blendMode, blendAmount }: WorkspaceState) {
  const setBlendMode = (blendMode?: BlendMode) => usePreferences.setState({ blendMode: blendMode ?? "blend" });
  useShortcuts("Blending", [
    {
      keys: ["b"],
      label: "Blend, checkerboard or swipe",
      run: () => setBlendMode(BLEND_MODES[BLEND_MODES.indexOf(blendMode) + 1]),
    },
    { keys: ["<"], label: "Less", run: () => setBlendAmount(blendAmount - 0.1) },
    { keys: [">"], label: "More", run: () => setBlendAmount(blendAmount + 0.1) },
  ]);
  return (
    <>
      {BLEND_MODES.map((mode) => (
        <Button
          key={mode}
          variant="quiet"
          aria-pressed={mode === blendMode}
          preventFocusOnPress
          onPress={() => setBlendMode(mode)}
        >
          {BLEND_MODE_LABELS[mode]}
        </Button>
      ))}
      <input
        type="range"
        aria-label={AMOUNT_LABELS[blendMode]}
        max={1}
        step={0.01}
        value={blendAmount}
        onChange={({ target }) => setBlendAmount(target.valueAsNumber)}
      />
    </>
  );
}

export function OverlayBar({ workspace }: { workspace: WorkspaceState }) {
  return (
    <div className="pair-overlay-bar card row">
      {workspace.hypothesis.moving.image && <BlendControls {...workspace} />}
      <Commands
        group="Deformation"
        commands={[
          { label: "Grid", keys: ["d"], pressed: workspace.showGrid, run: () => togglePreference("showGrid") },
        ]}
      />
    </div>
  );
}
