import { X } from "lucide-react";
import { Button, IconButton } from "../../../ui/Button";
import { useShortcuts } from "../../../ui/keys";
import type { Side } from "../model/pair";
import { DEFAULT_LEVELS, estimateLevels, type Levels } from "../stage/levels";
import type { Stage } from "../stage/Stage";

export type LevelsBySide = Record<Side, Levels>;

interface Props {
  stage: Stage;
  sides: Side[];
  levels: LevelsBySide;
  setLevels(levels: LevelsBySide): void;
  /** Undefined while the panel is closed. Only the shortcuts are active then. */
  onClose?(): void;
}

export function Contrast({ stage, sides, levels, setLevels, onClose }: Props) {
  const updateLevels = (side: Side, changes: Partial<Levels>) =>
    setLevels({ ...levels, [side]: { ...levels[side], ...changes } });
  const resetLevels = () => setLevels({ moving: DEFAULT_LEVELS, fixed: DEFAULT_LEVELS });

  function stretchContrast() {
    const stretchedLevels = { ...levels };
    for (const side of sides) {
      const { imageCanvas } = stage.layers[side];
      const pixels = imageCanvas.getContext("2d")?.getImageData(0, 0, imageCanvas.width, imageCanvas.height).data;
      if (pixels) stretchedLevels[side] = { ...levels[side], ...estimateLevels(pixels) };
    }
    setLevels(stretchedLevels);
  }
  useShortcuts("Contrast", [
    { keys: ["v"], label: "Fit the contrast to what is in view", run: stretchContrast },
    { keys: ["Shift+v"], label: "Reset the contrast", run: resetLevels },
    {
      keys: ["Shift+i"],
      label: "Invert the moving image",
      run: () => updateLevels("moving", { inverted: !levels.moving.inverted }),
    },
  ]);

  if (!onClose) return null;
  return (
    <section className="pair-contrast card stack" aria-label="Contrast">
      {sides.map((side) => (
        <fieldset key={side}>
          <legend>{side === "moving" ? "Moving" : "Fixed"}</legend>
          {(["black", "white"] as const).map((level) => (
            <label key={level} className="row">
              <span className="spacer">{level === "black" ? "Black" : "White"}</span>
              <input
                type="range"
                max={255}
                value={levels[side][level]}
                onChange={({ target }) => updateLevels(side, { [level]: target.valueAsNumber })}
              />
            </label>
          ))}
          <label className="row">
            <input
              type="checkbox"
              checked={levels[side].inverted}
              onChange={({ target }) => updateLevels(side, { inverted: target.checked })}
            />
            Invert
          </label>
        </fieldset>
      ))}
      <div className="row">
        <Button onPress={stretchContrast}>Fit to view</Button>
        <Button onPress={resetLevels}>Reset</Button>
        <span className="spacer" />
        <IconButton icon={X} label="Close" hint="C" onPress={onClose} />
      </div>
    </section>
  );
}
