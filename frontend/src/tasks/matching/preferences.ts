import { create } from "zustand";
import { clamp } from "../../canvas/view";

export const BLEND_MODE_LABELS = { blend: "Blend", checkerboard: "Checkerboard", swipe: "Swipe" };
export type BlendMode = keyof typeof BLEND_MODE_LABELS;

const DEFAULT_TOGGLES = {
  linkPanes: true,
  showLines: true,
  showMagnifier: true,
  showTable: true,
  rotateMovingPane: false,
  showOverlay: false,
  showGrid: false,
};

/** The user's view settings. They persist from one pair to the next. */
export const usePreferences = create(() => ({ ...DEFAULT_TOGGLES, blendMode: "blend" as BlendMode, blendAmount: 0.5 }));

export type ToggleName = keyof typeof DEFAULT_TOGGLES;
export const togglePreference = (name: ToggleName) =>
  usePreferences.setState((preferences) => ({ [name]: !preferences[name] }));
export const setBlendAmount = (blendAmount: number) =>
  usePreferences.setState({ blendAmount: clamp(blendAmount, 0, 1) });
