import { Check, ChevronDown, Microscope } from "lucide-react";
import { useState } from "react";
import { generateUuid } from "../../../api/client";
import type { Case, Item } from "../../../api/types";
import { isEditable } from "../../../cases/context";
import { storeEntry, useOutbox } from "../../../sync/actions";
import { filterWrites, isPending } from "../../../sync/entries";
import { Button } from "../../../ui/Button";
import { FormDialog } from "../../../ui/Dialog";
import { Field } from "../../../ui/Field";
import { useShortcuts } from "../../../ui/keys";
import { Menu, MenuItem } from "../../../ui/Menu";
import { CellDetailsDialog } from "./CellDetails";

type Use = Item["use"];

const USES: Record<Use, { name: string; description: string; next: Use }> = {
  karyotyped: { name: "Karyotyped", description: "Its karyogram is in the report", next: "analysed" },
  analysed: { name: "Analysed", description: "Checked band by band", next: "counted" },
  counted: { name: "Counted", description: "Only its numbers are checked", next: "karyotyped" },
  excluded: { name: "Excluded", description: "Left out of the result", next: "karyotyped" },
};

/** Sets how a cell is used in its case. Only the menu of the open cell sets `hasShortcuts`. */
export function UseMenu({ record, item, hasShortcuts }: { record: Case; item: Item; hasShortcuts?: boolean }) {
  const [isExcludeDialogOpen, setExcludeDialogOpen] = useState(false);
  const [isDetailsDialogOpen, setDetailsDialogOpen] = useState(false);
  const saveUse = (use: Use, reason?: string) =>
    storeEntry({
      id: generateUuid(),
      case: record.id,
      itemName: item.name,
      description: `Marking the cell as ${use}`,
      write: { type: "use", item: item.id, use, reason },
    });
  const pendingEntry = filterWrites(useOutbox(), record.id, "use").findLast(
    (entry) => entry.write.item === item.id && isPending(entry),
  );
  const use = pendingEntry?.write.use ?? item.use;
  const selectUse = (use: Use) => (use === "excluded" ? setExcludeDialogOpen(true) : saveUse(use));
  const canEdit = isEditable(record);
  useShortcuts(
    "The cell in its case",
    canEdit && hasShortcuts
      ? [
          { keys: ["Shift+u"], label: "Karyotyped, analysed or counted", run: () => selectUse(USES[use].next) },
          { keys: ["Shift+b"], label: "Exclude, with a reason", run: () => selectUse("excluded") },
          { keys: ["Shift+i"], label: "Bands, culture and slide", run: () => setDetailsDialogOpen(true) },
        ]
      : [],
  );

  const { name } = USES[use];
  if (!canEdit)
    return (
      <span className="badge" title={item.use_reason}>
        {name}
      </span>
    );
  return (
    <>
      <Menu
        trigger={
          <Button variant="quiet" aria-label={`${name}: the use of ${item.name}`}>
            {name} <ChevronDown />
          </Button>
        }
      >
        {Object.entries(USES).map(([key, { name, description }]) => (
          <MenuItem key={key} textValue={name} onAction={() => selectUse(key as Use)}>
            <Check visibility={key === use ? undefined : "hidden"} />
            <span className="spacer">{name}</span>
            <small className="muted clip report-meaning">
              {(key === "excluded" && item.use_reason) || description}
            </small>
          </MenuItem>
        ))}
        <MenuItem textValue="Details" onAction={() => setDetailsDialogOpen(true)}>
          <Microscope />
          <span className="spacer">Details…</span>
          <small className="muted clip report-meaning">Bands, culture and slide</small>
        </MenuItem>
      </Menu>
      {isDetailsDialogOpen && <CellDetailsDialog {...{ record, item }} onClose={() => setDetailsDialogOpen(false)} />}
      {isExcludeDialogOpen && (
        <FormDialog
          title={`Exclude ${item.name}`}
          submitLabel="Exclude"
          onSubmit={async ({ reason }) => saveUse("excluded", reason)}
          onClose={() => setExcludeDialogOpen(false)}
        >
          <Field label="Reason" help="It is printed in the report.">
            {/* biome-ignore lint/a11y/noAutofocus: the dialog's one field */}
            <input name="reason" required pattern=".*\S.*" maxLength={500} defaultValue={item.use_reason} autoFocus />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
