import { useMutation } from "@tanstack/react-query";
import { ChevronDown, Download } from "lucide-react";
import { downloadFile, type FileRequest } from "../../../api/download";
import { isEditable, useCase } from "../../../cases/context";
import { waitUntilSaved } from "../../../sync/actions";
import { Button } from "../../../ui/Button";
import { Menu, MenuItem } from "../../../ui/Menu";
import { showErrorNotice } from "../../../ui/Notices";

interface CaseExport {
  label: string;
  fetchFile(): FileRequest;
}

/** Downloads one of `exports` of the open case, once the user's actions are saved. */
export function ExportMenu({ exports }: { exports: CaseExport[] }) {
  const { record } = useCase();
  const download = useMutation({
    async mutationFn({ fetchFile }: CaseExport) {
      if (isEditable(record)) await waitUntilSaved(record.id, ({ write }) => !write);
      await downloadFile(fetchFile(), `Exporting from ${record.name}`);
    },
    onError: ({ message }) => showErrorNotice(`Not exported. ${message}`),
  });
  return (
    <Menu
      trigger={
        <Button isPending={download.isPending}>
          <Download /> Export <ChevronDown />
        </Button>
      }
    >
      {exports.map((entry) => (
        <MenuItem key={entry.label} onAction={() => download.mutate(entry)}>
          {entry.label}
        </MenuItem>
      ))}
    </Menu>
  );
}
