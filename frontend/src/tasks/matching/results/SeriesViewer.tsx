/** Shows one section of a series at a time, warped into the frame of the reference. */

import { useEffect, useReducer, useRef, useState } from "react";
import type { Schemas } from "../../../api/types";
import { Surface } from "../../../canvas/Surface";
import { clamp, type View } from "../../../canvas/view";
import { compareNatural } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import type { Side } from "../model/pair";
import { createMapping, createTransform } from "../model/transform";
import { Pyramid } from "../stage/Pyramid";
import { drawWarped } from "../stage/warping";

const ZOOM_STEP = 1.4;

/** `sections` starts with the reference. */
export function SeriesViewer({ sections }: { sections: Schemas["SeriesSection"][] }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  // The pyramids outlive `sections`, so that a new transform is drawn without loading the tiles again.
  const [pyramids] = useState(() => new Map<string, Pyramid>());
  const layers = sections
    .toSorted((a, b) => compareNatural(a.name, b.name))
    .map((section) => {
      const key = [section.item, section.side, section.image.channel].join();
      const pyramid = pyramids.get(key) ?? new Pyramid(section.item, section.side as Side, section.image, redraw);
      pyramids.set(key, pyramid);
      return { section, pyramid };
    });
  const [requestedIndex, setIndex] = useState(0);
  const index = clamp(requestedIndex, 0, layers.length - 1);
  const layer = layers[index];
  const [surface, setSurface] = useState<Surface>();
  useEffect(() => {
    const { width = 1, height = 1 } = sections[0]?.image ?? {};
    const newSurface = canvas.current && new Surface(canvas.current, [-0.5, -0.5, width - 0.5, height - 0.5], { draw });
    setSurface(newSurface ?? undefined);
    return () => newSurface?.destroy();
  }, []);
  useEffect(() => surface && Object.assign(surface, { scene: { draw } }).redraw());
  useShortcuts("Series", [
    { keys: ["j"], label: "Next section", run: () => setIndex(index + 1) },
    { keys: ["k"], label: "Previous section", run: () => setIndex(index - 1) },
    { keys: ["+", "="], displayKeys: "+", label: "Zoom in", run: () => surface?.zoom(ZOOM_STEP) },
    { keys: ["-"], label: "Zoom out", run: () => surface?.zoom(1 / ZOOM_STEP) },
    { keys: ["f"], label: "Fit the view", run: () => surface?.fitToBounds() },
  ]);

  function draw(context: CanvasRenderingContext2D, view: View) {
    if (!layer?.section.transform) return;
    const { width, height, dataset } = context.canvas;
    const toReference = createMapping(context.getTransform().translate(view.x, view.y).scale(view.scale).inverse());
    const toSection = createTransform(layer.section.transform).fixed;
    context.resetTransform();
    drawWarped(context, layer.pyramid, (position) => toSection(toReference(position)), [0, 0, width, height]);
    dataset.drawn = layer.pyramid.isLoading ? "" : layer.section.name;
  }

  if (!layer) return null;
  return (
    <section className="card stack pair-series" aria-label="Aligned series">
      <label className="row">
        <span className="spacer">
          <strong className="clip">{layer.section.name}</strong>
          <span className="muted">
            {`${index + 1} of ${layers.length}`}
            {layer.section === sections[0] && " · reference"}
            {!layer.section.transform && " · not aligned"}
            {!layer.section.current && " · not yet corrected for drift"}
          </span>
        </span>
        <input
          type="range"
          min={0}
          max={layers.length - 1}
          value={index}
          onChange={({ target }) => setIndex(target.valueAsNumber)}
        />
      </label>
      <canvas ref={canvas} role="img" aria-label={`${layer.section.name}, in the frame of the reference`} />
    </section>
  );
}
