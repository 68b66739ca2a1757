import { CircleAlert, ImageUp } from "lucide-react";
import { useEffect } from "react";
import { Navigate, useNavigate, useParams } from "react-router";
import { queryClient } from "../api/client";
import type { Item } from "../api/types";
import { createSnapshotQuery } from "../sync/cache";
import { useUploads } from "../sync/uploads";
import { Button } from "../ui/Button";
import { useShortcuts } from "../ui/keys";
import { EmptyState, LoadingState } from "../ui/states";
import { isExtensible, useCase } from "./context";
import { ItemEditor } from "./ItemEditor";
import { ItemList } from "./ItemList";
import { prefetchWorkspace, useTask } from "./taskRegistry";
import { ItemActions } from "./workflow/ItemActions";

/** Delays the prefetch of the next item, so that it does not compete with the current item for bandwidth. */
const NEXT_ITEM_PREFETCH_DELAY_MS = 2000;

function usePrefetch(item: Item | undefined, delayMs: number) {
  const task = useTask(useCase().record.task);
  const id = item?.status === "ready" && item.id;
  useEffect(() => {
    if (!id) return;
    const timer = setTimeout(() => {
      void queryClient.prefetchQuery(createSnapshotQuery(id));
      prefetchWorkspace(task, id);
    }, delayMs);
    return () => clearTimeout(timer);
  }, [task, id, delayMs]);
}

export function ItemPage() {
  const { record, chooseFiles, chooseDirectory } = useCase();
  const { itemId } = useParams();
  const navigate = useNavigate();
  const isUploading = useUploads().some((upload) => upload.case === record.id && !upload.problems);
  const { itemNoun, uploadPrompt, UploadOptions } = useTask(record.task);
  const items = record.items.filter(({ trashed }) => !trashed);
  const index = items.findIndex(({ id }) => id === itemId);
  const item = items[index];
  const getItemPath = ({ id }: Item) => `/cases/${record.id}/items/${id}`;
  const openItem = (targetItem?: Item) => targetItem && navigate(getItemPath(targetItem));
  usePrefetch(item, 0);
  usePrefetch(items[index + 1], NEXT_ITEM_PREFETCH_DELAY_MS);
  useShortcuts("Moving about", [
    { keys: ["PageDown", "]"], label: `Next ${itemNoun}`, run: () => openItem(items[index + 1]) },
    { keys: ["PageUp", "["], label: `Previous ${itemNoun}`, run: () => openItem(items[index - 1]) },
  ]);

  if (!item && items[0]) return <Navigate to={getItemPath(items[0])} replace />;
  if (!item && !isUploading) {
    return (
      <EmptyState icon={ImageUp} title={`No ${itemNoun}s yet`}>
        {isExtensible(record) && (
          <>
            <p>{uploadPrompt}</p>
            <div className="row">
              <Button variant="primary" onPress={chooseFiles}>
                Choose files
              </Button>
              <Button onPress={chooseDirectory}>Choose a folder</Button>
            </div>
            {UploadOptions && (
              <div className="row">
                <UploadOptions />
              </div>
            )}
          </>
        )}
      </EmptyState>
    );
  }
  return (
    <>
      <ItemList items={items} />
      {!item ? (
        <LoadingState title="Uploading" />
      ) : item.status === "waiting" ? (
        <LoadingState title={`Analysing ${item.name}`} />
      ) : item.status === "failed" ? (
        <EmptyState icon={CircleAlert} title={`This ${itemNoun} could not be analysed`}>
          <p role="alert">{item.problem}</p>
          <ItemActions record={record} item={item} />
        </EmptyState>
      ) : (
        <ItemEditor key={item.id} item={item} />
      )}
    </>
  );
}
