import type { UploaderProps } from "../../../cases/taskDefinition";
import { enqueueUpload } from "../../../sync/uploads";
import { FormDialog } from "../../../ui/Dialog";
import { Checkbox } from "../../../ui/Field";
import { formatCount } from "../../../ui/format";
import { isPointFile } from "../upload/roles";
import { buildSpecimenUploads, isTpsFile } from "./uploads";

export function AddSpecimens({ caseId, files, onDone }: UploaderProps) {
  const [images, tpsFiles] = [files.filter((file) => !isPointFile(file)), files.filter(isTpsFile)];
  const unusedCount = files.length - images.length - tpsFiles.length;

  async function uploadSpecimens({ finished }: Record<string, string>) {
    if (!images.length) throw new Error("There is no image among these files.");
    const tpsTexts = new Map(await Promise.all(tpsFiles.map(async (file) => [file, await file.text()] as const)));
    for (const upload of buildSpecimenUploads(images, tpsTexts)) {
      const parts = [...upload.tpsFiles].map((file): [string, File] => ["landmarks", file]);
      const options = { finished: Boolean(finished) };
      void enqueueUpload(caseId, upload.image.name, [["specimen", upload.image], ...parts], options);
    }
  }

  return (
    <FormDialog title="Add specimens" submitLabel="Add" onSubmit={uploadSpecimens} onClose={onDone}>
      <p>
        {formatCount(images.length, "image")}
        {tpsFiles.length > 0 && `, with landmarks from ${formatCount(tpsFiles.length, "tpsDig file")}`}.
      </p>
      {unusedCount > 0 && (
        <p className="notice warn">
          {formatCount(unusedCount, "file")} will be left out: a collection reads only images and tpsDig files.
        </p>
      )}
      {tpsFiles.length > 0 && <Checkbox name="finished" label="These landmarks are finished: accept them" checked />}
    </FormDialog>
  );
}
