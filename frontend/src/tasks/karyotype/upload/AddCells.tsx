import { useEffect } from "react";
import type { UploaderProps } from "../../../cases/taskDefinition";
import { enqueueUpload } from "../../../sync/uploads";
import { buildBatches } from "./batches";
import { useUploadOptions } from "./UploadOptions";

const startedUploads = new WeakSet<File[]>();

/** Starts uploading `files` immediately, without a dialog. */
export function AddCells({ caseId, files, onDone }: UploaderProps) {
  useEffect(() => {
    if (startedUploads.has(files)) return;
    startedUploads.add(files);
    const options = useUploadOptions.getState();
    for (const batch of buildBatches(files, options.kind)) {
      const parts = batch.files.map((file): [string, File] => ["cell", file]);
      void enqueueUpload(caseId, batch.name, parts, options);
    }
    onDone();
  }, [caseId, files, onDone]);
  return null;
}
