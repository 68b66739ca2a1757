import { Ban, Check, CircleAlert, FolderPlus, LoaderCircle, X } from "lucide-react";
import { Children } from "react";
import { NavLink, useParams } from "react-router";
import type { Item } from "../api/types";
import { usePresence } from "../sync/socket";
import { dismissUpload, useUploads } from "../sync/uploads";
import { Avatar } from "../ui/Avatar";
import { Button, IconButton } from "../ui/Button";
import { scrollIntoView } from "../ui/scroll";
import { isExtensible, useCase } from "./context";
import { abbreviateNames, splitWords } from "./itemNames";
import { useTask } from "./taskRegistry";

function ItemStatus({ item: { status, summary, use } }: { item: Item }) {
  if (status === "waiting") return <LoaderCircle aria-label="Being analysed" />;
  if (status === "failed") return <CircleAlert aria-label="Failed" color="var(--bad)" />;
  if (use === "excluded") return <Ban aria-label="Excluded" />;
  if (summary?.accepted) return <Check aria-label="Accepted" color="var(--good)" />;
  return summary?.to_check ? (
    <span className="badge warn" title={`${summary.to_check} to check`}>
      {summary.to_check}
    </span>
  ) : null;
}

/** Lines may break between any two words. A browser does not break at an underscore by itself. */
function ItemName({ name }: { name: string }) {
  return (
    <span className="item-name spacer">
      {Children.map(splitWords(name), (word) => (
        <>
          {word}
          <wbr />
        </>
      ))}
    </span>
  );
}

export function ItemList({ items }: { items: Item[] }) {
  const { record, chooseFiles, chooseDirectory } = useCase();
  const { itemId } = useParams();
  const peers = usePresence((presence) => presence.peers);
  const uploads = useUploads().filter((upload) => upload.case === record.id && !upload.problems);
  const analysedCount = items.filter(({ status }) => status !== "waiting").length;
  const totalCount = items.length + uploads.length;
  const { itemNoun, UploadOptions } = useTask(record.task);
  const shortNames = abbreviateNames(items.map(({ name }) => name));
  return (
    <nav className="item-list" aria-label={`The case's ${itemNoun}s`}>
      {analysedCount < totalCount && (
        <label className="muted">
          Analysed {analysedCount} of {totalCount}
          <progress value={analysedCount} max={totalCount} />
        </label>
      )}
      <ol>
        {items.map((item, index) => {
          const itemPeer = peers.find((peer) => peer.item === item.id);
          return (
            <li key={item.id} ref={item.id === itemId ? scrollIntoView : undefined}>
              <NavLink to={`/cases/${record.id}/items/${item.id}`} title={item.name}>
                <span className="row">
                  <span className="muted">{index + 1}</span>
                  <ItemName name={shortNames[index] ?? item.name} />
                  {itemPeer && <Avatar user={itemPeer} />}
                </span>
                <span className="row muted">
                  <span className="clip spacer">
                    {item.summary?.headline ?? (item.status === "failed" ? "Failed" : "Analysing")}
                  </span>
                  <ItemStatus item={item} />
                </span>
              </NavLink>
            </li>
          );
        })}
        {uploads.map(({ id, name, progress: sent }) => (
          <li key={id} className="upload">
            <span className="row">
              <span className="clip spacer">{name}</span>
              <IconButton icon={X} label={`Stop trying to upload ${name}`} onPress={() => dismissUpload(id)} />
            </span>
            <progress value={sent} aria-label={`Uploading ${name}`} />
          </li>
        ))}
      </ol>
      {isExtensible(record) && (
        <div className="item-adding">
          <Button onPress={chooseFiles}>Add {itemNoun}s</Button>
          <IconButton icon={FolderPlus} label="Add a folder" hint="Shift+F" variant="plain" onPress={chooseDirectory} />
          {UploadOptions && <UploadOptions />}
        </div>
      )}
    </nav>
  );
}
