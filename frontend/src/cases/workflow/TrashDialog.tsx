import { useMutation } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../../api/client";
import type { Case, Item } from "../../api/types";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { EmptyState } from "../../ui/states";
import { isEditable } from "../context";
import { useTask } from "../taskRegistry";
import { PurgeDialog } from "./ReasonDialog";
import { applyTransition, buildItemParams } from "./transitions";

/** The case's trashed items. */
export function TrashDialog({ record, onClose }: { record: Case; onClose(): void }) {
  const [itemToPurge, setItemToPurge] = useState<Item>();
  const restoreMutation = useMutation({
    mutationFn: (item: Item) => applyTransition(api.POST("/api/items/{item_id}/restore/", buildItemParams(item))),
  });
  const { itemNoun } = useTask(record.task);
  const items = record.items.filter(({ trashed }) => trashed);
  if (itemToPurge) return <PurgeDialog record={record} item={itemToPurge} onClose={() => setItemToPurge(undefined)} />;
  return (
    <Dialog title={`Trashed ${itemNoun}s`} onClose={onClose}>
      {!items.length && <EmptyState icon={Trash2} title="The trash is empty" />}
      {items.map((item) => (
        <div key={item.id} className="row">
          <span className="clip spacer">{item.name}</span>
          {isEditable(record) && (
            <Button aria-label={`Restore ${item.name}`} onPress={() => restoreMutation.mutate(item)}>
              Restore
            </Button>
          )}
          {record.role === "administrator" && (
            <Button variant="danger" aria-label={`Purge ${item.name}`} onPress={() => setItemToPurge(item)}>
              Purge
            </Button>
          )}
        </div>
      ))}
      {restoreMutation.error && (
        <p className="notice bad" role="alert">
          {restoreMutation.error.message}
        </p>
      )}
    </Dialog>
  );
}
