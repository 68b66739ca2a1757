import { generateUuid } from "../../../api/client";
import type { Case, Item, Schemas } from "../../../api/types";
import { storeEntry, useOutbox } from "../../../sync/actions";
import { filterWrites, isPending } from "../../../sync/entries";
import { FormDialog } from "../../../ui/Dialog";
import { Field } from "../../../ui/Field";

type Details = Schemas["CellDetailsRequest"];

/** Edits a cell's band resolution, culture and slide coordinates. */
export function CellDetailsDialog({ record, item, onClose }: { record: Case; item: Item; onClose(): void }) {
  const pendingDetails = filterWrites(useOutbox(), record.id, "cellDetails")
    .filter((entry) => entry.write.item === item.id && isPending(entry))
    .map(({ write }) => write.details);
  const current: Details = Object.assign({}, item, ...pendingDetails);
  async function saveDetails({ band_resolution, culture, slide }: Record<string, string>) {
    const values = { band_resolution: band_resolution ? Number(band_resolution) : null, culture, slide };
    // Send only the changed fields, so that a concurrent edit to another field is preserved.
    const details = Object.fromEntries(
      Object.entries(values).filter(([name, value]) => current[name as keyof Details] !== value),
    );
    storeEntry({
      id: generateUuid(),
      case: record.id,
      itemName: item.name,
      description: "Changing the cell's details",
      write: { type: "cellDetails", item: item.id, details },
    });
  }
  return (
    <FormDialog title={`Details of ${item.name}`} submitLabel="Save" onSubmit={saveDetails} onClose={onClose}>
      <Field label="Band resolution" help="Bands per haploid set. Leave it empty to report the estimate.">
        <input
          name="band_resolution"
          type="number"
          min={100}
          max={2000}
          defaultValue={current.band_resolution ?? ""}
          // biome-ignore lint/a11y/noAutofocus: the dialog's first field
          autoFocus
        />
      </Field>
      <Field label="Culture">
        <input name="culture" maxLength={50} defaultValue={current.culture} />
      </Field>
      <Field label="Slide and coordinates">
        <input name="slide" maxLength={100} placeholder="2: 112.4, 18.9" defaultValue={current.slide} />
      </Field>
    </FormDialog>
  );
}
