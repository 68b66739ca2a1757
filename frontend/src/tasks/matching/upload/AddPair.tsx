import "../landmarks.css";
import { ArrowLeftRight, FileImage, FileText } from "lucide-react";
import { useState } from "react";
import { FileTrigger } from "react-aria-components";
import { useNavigate } from "react-router";
import { type FileEntry, prefixDirectoryName } from "../../../cases/directories";
import type { UploaderProps } from "../../../cases/taskDefinition";
import { enqueueUpload } from "../../../sync/uploads";
import { Button } from "../../../ui/Button";
import { FormDialog } from "../../../ui/Dialog";
import { Checkbox, Options } from "../../../ui/Field";
import { UnitField } from "../panels/UnitField";
import { ImageOptions, parseImageOptions } from "./ImageOptions";
import {
  buildSeriesUploads,
  buildUploads,
  canFormSeries,
  groupFiles,
  guessRoles,
  isPointFile,
  ROLE_LABELS,
  type Role,
} from "./roles";

type DroppedFile = File & FileEntry;

const SWAPPED_ROLES: Partial<Record<Role, Role>> = {
  moving: "fixed",
  fixed: "moving",
  moving_points: "fixed_points",
  fixed_points: "moving_points",
};

const guessGroupRoles = (files: DroppedFile[]) => groupFiles(files).map(guessRoles);

/** Shows the role of each file for confirmation, because swapped sides would invert every result. */
export function AddPair({ caseId, files, onDone }: UploaderProps) {
  const navigate = useNavigate();
  const [groups, setGroups] = useState(() => guessGroupRoles(files));
  const assignments = groups.flat();
  const reassignRoles = (getRole: (role: Role, file: DroppedFile) => Role) =>
    setGroups(groups.map((group) => group.map(([role, file]) => [getRole(role, file), file])));
  const hasImages = assignments.some(([, file]) => !isPointFile(file));
  const hasPoints = (side: string) => assignments.some(([role, file]) => role.startsWith(side) && isPointFile(file));

  async function uploadPairs({ mirrored, in_order, unit, series, ...values }: Record<string, string>) {
    const options = { mirrored: Boolean(mirrored), in_order: Boolean(in_order), unit, ...parseImageOptions(values) };
    const [firstUpload] = groups
      .flatMap((group) => (series ? buildSeriesUploads(group) : buildUploads(group)))
      .map((parts) => parts.map(([role, file]): [Role, File] => [role, prefixDirectoryName(file)]))
      .map((parts) => enqueueUpload(caseId, parts.map(([, { name }]) => name).join(", "), parts, options));
    const { pathname } = location;
    void firstUpload?.then(
      ([item]) => item && location.pathname === pathname && navigate(`/cases/${caseId}/items/${item.id}`),
    );
  }

  return (
    <FormDialog title="Add a pair" submitLabel="Match" onSubmit={uploadPairs} onClose={onDone}>
      <p className="muted">The moving side is laid on the fixed one. Each is an image or a point file.</p>
      <div className="pair-files">
        {assignments.map(([role, file], index) => (
          <label key={index} className="row">
            {isPointFile(file) ? <FileText /> : <FileImage />}
            <span className="clip spacer" title={file.name}>
              {groups.length > 1 ? file.path?.split("/").slice(-2).join("/") : file.name}
            </span>
            <select
              value={role}
              onChange={({ target }) =>
                reassignRoles((currentRole, otherFile) => (otherFile === file ? (target.value as Role) : currentRole))
              }
            >
              <Options options={ROLE_LABELS} />
            </select>
          </label>
        ))}
      </div>
      <div className="row">
        <Button onPress={() => reassignRoles((role) => SWAPPED_ROLES[role] ?? role)}>
          <ArrowLeftRight /> Swap sides
        </Button>
        <FileTrigger
          allowsMultiple
          onSelect={(addedFiles) =>
            setGroups(guessGroupRoles([...assignments.map(([, file]) => file), ...(addedFiles ?? [])]))
          }
        >
          <Button>More files</Button>
        </FileTrigger>
      </div>
      {groups.some(canFormSeries) && (
        <Checkbox name="series" label="Serial sections: match neighbours, in order of name" />
      )}
      <Checkbox name="mirrored" label="One side is a mirror image of the other" />
      {hasPoints("moving") && hasPoints("fixed") && (
        <Checkbox name="in_order" label="The point files list the same points in the same order" />
      )}
      {hasImages && assignments.some(([, file]) => isPointFile(file)) && <UnitField />}
      {hasImages && <ImageOptions />}
    </FormDialog>
  );
}
