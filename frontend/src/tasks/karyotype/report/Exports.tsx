import { useMutation } from "@tanstack/react-query";
import { ChevronDown, Download, FileText, LoaderCircle } from "lucide-react";
import { useState } from "react";
import { api } from "../../../api/client";
import { DOWNLOAD_OPTIONS, downloadFile, type FileRequest } from "../../../api/download";
import type { paths } from "../../../api/schema";
import { isRoleAtLeast } from "../../../api/session";
import type { Case } from "../../../api/types";
import { isEditable } from "../../../cases/context";
import { waitUntilSaved } from "../../../sync/actions";
import type { OutboxEntry } from "../../../sync/entries";
import { Button, IconButton } from "../../../ui/Button";
import { useShortcuts } from "../../../ui/keys";
import { Menu, MenuItem } from "../../../ui/Menu";
import { showErrorNotice } from "../../../ui/Notices";

type PathParams<P extends keyof paths> = NonNullable<paths[P]["get"]>["parameters"]["path"];
type KaryogramFormat = PathParams<"/api/items/{item_id}/karyogram.{extension}">["extension"];
type ExportName = PathParams<"/api/cases/{case_id}/exports/{name}">["name"];

const KARYOGRAM_FORMATS = ["png", "tiff", "svg"] as const;

export const fetchKaryogram = (item_id: string, extension: KaryogramFormat, partial?: true) =>
  api.GET("/api/items/{item_id}/karyogram.{extension}", {
    params: { path: { item_id, extension }, query: { partial } },
    ...DOWNLOAD_OPTIONS,
  });

const fetchCaseExport = (case_id: string, name: ExportName) =>
  api.GET("/api/cases/{case_id}/exports/{name}", { params: { path: { case_id, name } }, ...DOWNLOAD_OPTIONS });

const fetchClinicTrainingSet = (clinic_id: number) =>
  api.GET("/api/clinics/{clinic_id}/training.zip", { params: { path: { clinic_id } }, ...DOWNLOAD_OPTIONS });

const affectsExports = ({ write }: OutboxEntry) => write?.type !== "comment" && write?.type !== "resolution";

/** With `record`, a download first waits until the changes to that case are saved, and fails if they cannot be. */
export function useDownload(record?: Case, description = "Exporting the karyogram") {
  return useMutation({
    async mutationFn(request: () => FileRequest) {
      if (record && isEditable(record)) await waitUntilSaved(record.id, affectsExports);
      await downloadFile(request(), description);
    },
    onError: ({ message }) => showErrorNotice(`Not exported. ${message}`),
  });
}

export function KaryogramExport({
  item,
  label = "Export the karyogram",
  hint,
  hasRearrangement,
}: {
  item: string;
  label?: string;
  hint?: string;
  hasRearrangement: boolean;
}) {
  const { mutate, isPending } = useDownload();
  return (
    <Menu trigger={<IconButton icon={isPending ? LoaderCircle : Download} {...{ label, hint }} />}>
      {KARYOGRAM_FORMATS.map((format) => (
        <MenuItem key={format} onAction={() => mutate(() => fetchKaryogram(item, format))}>
          {`Karyogram as ${format.toUpperCase()}`}
        </MenuItem>
      ))}
      {hasRearrangement &&
        KARYOGRAM_FORMATS.map((format) => (
          <MenuItem key={`partial-${format}`} onAction={() => mutate(() => fetchKaryogram(item, format, true))}>
            {`Partial karyogram as ${format.toUpperCase()}`}
          </MenuItem>
        ))}
    </Menu>
  );
}

const EXPORT_LABELS = {
  "karyograms.zip": "All karyograms (PNG)",
  "cells.csv": "Counts by cell (CSV)",
  "chromosomes.csv": "Chromosomes (CSV)",
  "case.json": "The whole case (JSON)",
  "coco.zip": "Images and masks (COCO)",
  "training.zip": "Checked cells, for training",
};

export function CaseExports({ record }: { record: Case }) {
  const pdfDownload = useDownload(record, `Writing the report of ${record.name}`);
  const otherDownload = useDownload(record, `Exporting from ${record.name}`);
  const [isOpen, setOpen] = useState(false);
  const downloadReport = () =>
    pdfDownload.isPending || pdfDownload.mutate(() => fetchCaseExport(record.id, "report.pdf"));
  useShortcuts("Export", [
    { keys: ["p"], label: "PDF report", run: downloadReport },
    { keys: ["e"], label: "Other exports", run: () => setOpen(true) },
  ]);
  return (
    <>
      <Menu
        isOpen={isOpen}
        onOpenChange={setOpen}
        trigger={
          <Button>
            {otherDownload.isPending ? <LoaderCircle /> : <Download />} Export <ChevronDown />
          </Button>
        }
      >
        {Object.entries(EXPORT_LABELS).map(([name, label]) => (
          <MenuItem
            key={name}
            onAction={() => otherDownload.mutate(() => fetchCaseExport(record.id, name as ExportName))}
          >
            {label}
          </MenuItem>
        ))}
        {isRoleAtLeast(record.role, "supervisor") && (
          <MenuItem onAction={() => otherDownload.mutate(() => fetchClinicTrainingSet(record.clinic))}>
            The clinic's checked cells, for training
          </MenuItem>
        )}
      </Menu>
      <Button variant="primary" onPress={downloadReport} isPending={pdfDownload.isPending}>
        {pdfDownload.isPending ? <LoaderCircle /> : <FileText />}{" "}
        {record.status === "signed" ? "Signed PDF" : "Draft PDF"}
      </Button>
    </>
  );
}
