import { Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../../api/client";
import type { Case, Item } from "../../api/types";
import { IconButton } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { isExtensible } from "../context";
import { useTask } from "../taskRegistry";
import { applyTransition, buildItemParams } from "./transitions";

export function ItemActions({ record, item }: { record: Case; item: Item }) {
  const [isConfirming, setIsConfirming] = useState(false);
  const { itemNoun } = useTask(record.task);
  if (!isExtensible(record)) return null;
  return (
    <>
      <IconButton icon={Trash2} label={`Move this ${itemNoun} to the trash`} onPress={() => setIsConfirming(true)} />
      {isConfirming && (
        <FormDialog
          title={`Remove ${item.name}`}
          submitLabel="Move to the trash"
          onSubmit={() => applyTransition(api.POST("/api/items/{item_id}/trash/", buildItemParams(item)))}
          onClose={() => setIsConfirming(false)}
        >
          <p>It will no longer count in the case. To restore it, choose “Trashed {itemNoun}s” in the case's menu.</p>
        </FormDialog>
      )}
    </>
  );
}
