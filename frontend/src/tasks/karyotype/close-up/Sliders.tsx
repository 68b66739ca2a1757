import { Contrast, RotateCcw, Sun } from "lucide-react";
import { useRef, useState } from "react";
import { clamp } from "../../../canvas/view";
import { useShortcuts } from "../../../ui/keys";
import type { Chromosome } from "../model/cell";
import type { WorkspaceState } from "../useWorkspaceState";

export const wrapAngle = (angle: number) => Math.round(((angle % 360) + 540) % 360) - 180;

const SLIDERS = [
  {
    name: "angle",
    label: "Turn",
    icon: RotateCcw,
    min: -180,
    max: 180,
    step: 1,
    defaultValue: 0,
    keys: ["Shift+r", "r"],
  },
  {
    name: "contrast",
    label: "Contrast",
    icon: Contrast,
    min: 0.5,
    max: 3,
    step: 0.02,
    defaultValue: 1,
    keys: [",", "."],
  },
  {
    name: "brightness",
    label: "Brightness",
    icon: Sun,
    min: -0.5,
    max: 0.5,
    step: 0.01,
    defaultValue: 0,
    keys: ["<", ">"],
  },
] as const;

/** Each slider previews while it is dragged and sends one action on release. A shortcut moves it by five steps. */
export function Sliders({ workspace, chromosome }: { workspace: WorkspaceState; chromosome: Chromosome }) {
  const [appliesToCell, setAppliesToCell] = useState(false);
  const activeSliderName = useRef<string>(undefined);
  const sliders = SLIDERS.map((slider) => {
    const { name, min, max, defaultValue } = slider;
    const constrainValue = (value: number) =>
      name === "angle" ? wrapAngle(value) : clamp(+value.toFixed(2), min, max);
    const setValue = (value: number, preview = false) => {
      activeSliderName.current = preview ? name : undefined;
      workspace.adjustDisplay(
        { [name]: constrainValue(value) },
        { preview, applyToAll: appliesToCell && name !== "angle" },
      );
    };
    return { ...slider, value: constrainValue(chromosome[name] ?? defaultValue), setValue };
  });
  useShortcuts(
    "Turning and toning",
    sliders.map(({ label, keys, value, step, setValue }) => ({
      keys: [...keys],
      label,
      run: ({ key, shiftKey }) => setValue(value + (key === keys[0] || (shiftKey && /r/i.test(key)) ? -5 : 5) * step),
    })),
  );
  return (
    <div className="cell-sliders">
      {sliders.map(({ name, label, icon: Icon, min, max, step, value, setValue }) => {
        const commitValue = () => activeSliderName.current === name && setValue(value);
        return (
          <label key={label} className="row" title={label}>
            <Icon />
            <input
              type="range"
              aria-label={label}
              {...{ min, max, step, value }}
              onChange={({ target }) => setValue(target.valueAsNumber, true)}
              onPointerUp={commitValue}
              onKeyUp={commitValue}
              onBlur={commitValue}
            />
          </label>
        );
      })}
      <label className="row muted">
        <input type="checkbox" checked={appliesToCell} onChange={({ target }) => setAppliesToCell(target.checked)} />
        Tone the whole cell
      </label>
    </div>
  );
}
