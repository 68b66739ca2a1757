/** Dialogs for importing points, mapping points and exporting results. */

import { useState } from "react";
import { api, unwrapResponse } from "../../../api/client";
import { DOWNLOAD_OPTIONS, downloadFile, type FileRequest } from "../../../api/download";
import type { Schemas } from "../../../api/types";
import { Button } from "../../../ui/Button";
import { FormDialog } from "../../../ui/Dialog";
import { Checkbox, Field, Options } from "../../../ui/Field";
import { formatCount } from "../../../ui/format";
import { showErrorNotice } from "../../../ui/Notices";
import { type PairAction, SIDES, type Side } from "../model/pair";
import type { WorkspaceState } from "../useWorkspaceState";
import { UnitField } from "./UnitField";

interface Props {
  workspace: WorkspaceState;
  onClose(): void;
}

const POINT_FORMAT_LABELS = {
  "csv-pairs": "CSV of pairs",
  csv: "CSV, a file for each side",
  bigwarp: "BigWarp",
  imagej: "ImageJ",
  qgis: "QGIS",
  "qgis-old": "QGIS, old header",
  slicer: "3D Slicer, LPS",
  "slicer-ras": "3D Slicer, RAS",
  "slicer-json": "3D Slicer, JSON",
  napari: "napari",
  elastix: "elastix",
  tps: "tpsDig",
};
const SUPPORTED_FORMATS_HELP =
  "CSV, ImageJ, BigWarp, QGIS, 3D Slicer, napari, elastix or tpsDig, in 2D; or an exported zip or transform.json.";

function toFormData(fields: object) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.set(name, value);
  return form;
}

/** Build request parameters with the displayed revision, so that the server rejects an export of any other. */
function buildRevisionParams({ item, event, pendingActions: pending }: WorkspaceState) {
  if (pending.length) throw new Error("Your last changes are still being saved. Try again in a moment.");
  return { path: { item_id: item }, query: { revision: event?.revision ?? undefined } };
}

export function ImportDialog({ workspace: { item, dispatchAction: act, hypothesis }, onClose }: Props) {
  async function importPoints(fields: object) {
    const { action, notes } = await unwrapResponse(
      api.POST("/api/items/{item_id}/landmarks/read/", {
        params: { path: { item_id: item } },
        body: fields as Schemas["PointsToReadRequest"],
        bodySerializer: toFormData,
      }),
    );
    act?.(action as PairAction);
    notes.forEach(showErrorNotice);
  }
  function pairRows() {
    act?.({ type: "pair_rows" });
    onClose();
  }
  const { moving, fixed } = hypothesis;
  return (
    <FormDialog title="Import points" submitLabel="Import" onSubmit={importPoints} onClose={onClose}>
      <Field label="Point file" help={SUPPORTED_FORMATS_HELP}>
        <input name="file" type="file" required />
      </Field>
      <Field label="It holds" help="They join the points that are here. Pairs count as confirmed.">
        <select name="role">
          <Options
            options={{
              pairs: "Pairs, or a transform",
              moving: "Points on the moving side",
              fixed: "Points on the fixed side",
            }}
          />
        </select>
      </Field>
      {(moving.image || fixed.image) && <UnitField />}
      {moving.rows > 0 && moving.rows === fixed.rows && (
        <Button onPress={pairRows}>Or pair the uploaded points row by row</Button>
      )}
    </FormDialog>
  );
}

/** Resolve when the file is saved or its job has started, so that a dialog can close. Later errors become notices. */
function startDownload(request: FileRequest, description: string) {
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  let reportError: (error: Error) => void = reject;
  function handleJobStart() {
    reportError = ({ message }) => showErrorNotice(`Not exported. ${message}`);
    resolve();
  }
  downloadFile(request, description, handleJobStart).then(
    (notes) => {
      if (notes) showErrorNotice(notes);
      resolve();
    },
    (error) => reportError(error),
  );
  return promise;
}

const INTERPOLATION_LABELS = { null: "None for a mask, otherwise linear", true: "None: a label mask", false: "Linear" };

export function MapDialog({ workspace, onClose }: Props) {
  async function mapPoints(fields: object) {
    const request = api.POST("/api/items/{item_id}/landmarks/map/", {
      params: buildRevisionParams(workspace),
      body: fields as Schemas["PointsToMapRequest"],
      bodySerializer: toFormData,
      ...DOWNLOAD_OPTIONS,
    });
    await startDownload(request, "Mapping the file");
  }
  const { moving, fixed } = workspace.hypothesis;
  const directionLabels: Record<Side, string> = { moving: "From moving to fixed", fixed: "From fixed to moving" };
  return (
    <FormDialog title="Map a file" submitLabel="Map and save" onSubmit={mapPoints} onClose={onClose}>
      <Field
        label="File"
        help="A table, point file or GeoJSON, of which only the coordinates change; or an image or label mask."
      >
        <input name="file" type="file" required />
      </Field>
      <Field label="Direction">
        <select name="side">
          <Options options={directionLabels} />
        </select>
      </Field>
      {(moving.image || fixed.image) && (
        <>
          <UnitField />
          {[moving, fixed].some(({ image, pixel_size }) => image && !pixel_size) && (
            <Field label="Pixel size, µm" help="Of the image that the file lies on, for points in a physical unit.">
              <input name="pixel_size" type="number" min="0.000001" step="any" placeholder="From the image" />
            </Field>
          )}
          <Field label="Interpolation of an image">
            <select name="labels">
              <Options options={INTERPOLATION_LABELS} />
            </select>
          </Field>
        </>
      )}
    </FormDialog>
  );
}

const EXPORT_KINDS = {
  pairs: ["Pairs of points", "In the axis order and origin of the chosen program."],
  transform: ["Transform", "JSON, from moving to fixed, with its conventions stated."],
  warped: ["Warped image", "The moving image on the fixed one's pixels, with every channel at its full depth."],
  itk: ["ITK transform", "From fixed to moving physical points, as ITK resamples."],
  displacement: ["Displacement field", "The ITK transform as a vector at each fixed pixel, in MetaImage format."],
} as const;

function UnpairedPointsNotice({ workspace: { marksBySide } }: { workspace: WorkspaceState }) {
  const counts = SIDES.flatMap((side) => {
    const unpairedCount = marksBySide[side].filter(({ partner }) => !partner).length;
    return unpairedCount ? [formatCount(unpairedCount, `${side} point`)] : [];
  });
  return (
    counts.length > 0 && <p className="notice warn">The file leaves out {counts.join(" and ")} with no partner.</p>
  );
}

export function ExportDialog({ workspace, onClose }: Props) {
  const [exportKind, setExportKind] = useState<keyof typeof EXPORT_KINDS>("pairs");
  const availability = {
    pairs: true,
    transform: workspace.transform,
    warped: workspace.transform && workspace.hasImages,
    itk: workspace.transform,
    displacement: workspace.transform && workspace.hypothesis.fixed.image,
  };

  async function downloadExport({ format = "", confirmed }: Record<string, string>) {
    const { path, query } = buildRevisionParams(workspace);
    if (exportKind !== "pairs")
      return startDownload(
        api.GET(`/api/items/{item_id}/landmarks/${exportKind}/`, { params: { path, query }, ...DOWNLOAD_OPTIONS }),
        `Exporting: ${EXPORT_KINDS[exportKind][0]}`,
      );
    const params = { path: { ...path, point_format: format }, query: { ...query, confirmed: Boolean(confirmed) } };
    return downloadFile(api.GET("/api/items/{item_id}/landmarks/pairs/{point_format}/", { params, parseAs: "blob" }));
  }
  return (
    <FormDialog title="Export" submitLabel="Save" onSubmit={downloadExport} onClose={onClose}>
      <Field label="What" help={EXPORT_KINDS[exportKind][1]}>
        <select value={exportKind} onChange={({ target }) => setExportKind(target.value as typeof exportKind)}>
          {Object.entries(EXPORT_KINDS).map(([value, [name]]) => (
            <option key={value} value={value} disabled={!availability[value as typeof exportKind]}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      {exportKind === "pairs" && (
        <>
          <Field label="Format">
            <select name="format">
              <Options options={POINT_FORMAT_LABELS} />
            </select>
          </Field>
          <Checkbox name="confirmed" label="Only the pairs that a person confirmed" checked={!workspace.transform} />
          <UnpairedPointsNotice workspace={workspace} />
        </>
      )}
    </FormDialog>
  );
}
