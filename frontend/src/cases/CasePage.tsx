import "./cases.css";
import "./phone.css";
import { type FileWithPath, fromEvent } from "file-selector";
import { Pencil } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { Link, Outlet, useMatch, useParams } from "react-router";
import { ApiError, isTransientError, queryClient } from "../api/client";
import { currentUser, useCurrentUser } from "../api/session";
import type { Case } from "../api/types";
import { Header } from "../shell/Header";
import { createSnapshotQuery } from "../sync/cache";
import { useLiveCase } from "../sync/hooks";
import { type PageSocket, usePresence } from "../sync/socket";
import { Avatar } from "../ui/Avatar";
import { IconButton } from "../ui/Button";
import { useShortcuts } from "../ui/keys";
import { showErrorNotice } from "../ui/Notices";
import { QueryFallback } from "../ui/states";
import { CaseDialog } from "./CaseDialog";
import { type CaseContext, describeWhyNotExtensible, isExtensible } from "./context";
import { CaseNavigation } from "./taskPages";
import { useTask } from "./taskRegistry";
import { useFileDrop } from "./useFileDrop";
import { CaseActions } from "./workflow/CaseActions";
import { CaseBanner } from "./workflow/CaseBanner";
import { ReadingRedirect } from "./workflow/ReadingRedirect";

const IGNORED_PATH_PATTERN = /\/(\.|__MACOSX\/|thumbs\.db$|desktop\.ini$)/i;

function PeerAvatars() {
  const peersByUserId = new Map(usePresence((presence) => presence.peers).map((peer) => [peer.id, peer]));
  peersByUserId.delete(currentUser.id);
  return [...peersByUserId.values()].map((peer) => <Avatar key={peer.id} user={peer} />);
}

/** The layout route of the pages inside a case. */
export function CasePage() {
  const { caseId = "" } = useParams();
  useCurrentUser();
  const { query, socket } = useLiveCase(caseId);
  // Fetch a linked item in parallel with its case.
  const linkedItemId = useMatch("/cases/:caseId/items/:itemId")?.params.itemId;
  useEffect(() => void (linkedItemId && queryClient.prefetchQuery(createSnapshotQuery(linkedItemId))), [caseId]);
  if (query.data && (!query.error || isTransientError(query.error))) {
    return <CaseLayout key={caseId} record={query.data} socket={socket} />;
  }
  const isNotFound = query.error instanceof ApiError && query.error.status === 404;
  const fallback = <QueryFallback query={query} />;
  return (
    <>
      <Header />
      {isNotFound ? <ReadingRedirect caseId={caseId}>{fallback}</ReadingRedirect> : fallback}
    </>
  );
}

function CaseLayout({ record, socket }: { record: Case; socket: PageSocket }) {
  const [isEditingDetails, setIsEditingDetails] = useState(false);
  const [files, setFiles] = useState<File[]>([]);
  const fileInputRef = useRef<HTMLInputElement>(null);
  const { Uploader, itemNoun } = useTask(record.task);
  const canAddItems = isExtensible(record);
  function openFilePicker(webkitdirectory: boolean) {
    if (fileInputRef.current) Object.assign(fileInputRef.current, { webkitdirectory }).click();
  }
  const context: CaseContext = {
    record,
    socket,
    chooseFiles: () => openFilePicker(false),
    chooseDirectory: () => openFilePicker(true),
  };
  useShortcuts(
    "Case",
    canAddItems
      ? [
          { keys: ["Shift+o"], label: `Add ${itemNoun}s`, run: context.chooseFiles },
          { keys: ["Shift+f"], label: "Add a folder", run: context.chooseDirectory },
        ]
      : [],
  );

  /** Extract the files of `event` with their paths, which the task uses to group them into items. */
  async function receiveFiles(event: Event) {
    const receivedFiles = (await fromEvent(event)) as FileWithPath[];
    const addedFiles = receivedFiles.filter(({ path }) => !IGNORED_PATH_PATTERN.test(path ?? ""));
    setFiles((currentFiles) => [...currentFiles, ...addedFiles]); // the uploader's dialog may be open
  }

  const isDraggingOver = useFileDrop((event) =>
    canAddItems ? receiveFiles(event) : showErrorNotice(`Nothing was added. ${describeWhyNotExtensible(record)}`),
  );

  return (
    <>
      <title>{`${record.name} · StructIP`}</title>
      <Header>
        <span className="row case-breadcrumb">
          <Link to="/" className="button quiet">
            Cases
          </Link>
          <span className="muted">/</span>
        </span>
        <h1 className="case-name clip">{record.name}</h1>
        {canAddItems && <IconButton icon={Pencil} label="Case details" onPress={() => setIsEditingDetails(true)} />}
        {record.synthetic && <span className="badge">Synthetic</span>}
        <div className="case-controls">
          <CaseNavigation record={record} />
          <span className="spacer" />
          <PeerAvatars />
          <CaseActions record={record} />
        </div>
      </Header>
      <CaseBanner record={record} />
      <main className="case">
        <Outlet context={context} />
        {isDraggingOver && canAddItems && <div className="drop-target">Drop to add to {record.name}</div>}
      </main>
      <input
        ref={fileInputRef}
        type="file"
        multiple
        hidden
        onChange={({ target, nativeEvent }) => {
          void receiveFiles(nativeEvent);
          target.value = "";
        }}
      />
      {files.length > 0 && <Uploader key={files.length} caseId={record.id} files={files} onDone={() => setFiles([])} />}
      {isEditingDetails && <CaseDialog record={record} onClose={() => setIsEditingDetails(false)} />}
    </>
  );
}
