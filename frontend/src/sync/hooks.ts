import { useQuery } from "@tanstack/react-query";
import { useCallback, useEffect, useMemo } from "react";
import { useStore } from "zustand";
import { useShallow } from "zustand/shallow";
import { generateUuid } from "../api/client";
import type { Action, Item } from "../api/types";
import { showInfoNotice } from "../ui/Notices";
import { outbox, storeEntry } from "./actions";
import { createCaseQuery, createSnapshotQuery, fetchMissingEvents } from "./cache";
import { filterPendingActions } from "./entries";
import { buildReversal, isReversal, omitUndoneEdits } from "./reversals";
import { PageSocket, usePresence } from "./socket";

/** Keep a socket open while the component is mounted. Each layout route calls this once. */
export function useSocket(caseId?: string) {
  const socket = useMemo(() => new PageSocket(caseId), [caseId]);
  useEffect(() => {
    socket.open();
    return () => socket.close();
  }, [socket]);
  return socket;
}

/** Subscribe to a case through its socket, and poll while the socket is disconnected. */
export function useLiveCase(caseId: string) {
  const socket = useSocket(caseId);
  const isConnected = usePresence((presence) => presence.isConnected);
  return { socket, query: useQuery({ ...createCaseQuery(caseId), refetchInterval: isConnected ? false : 2000 }) };
}

/** Return the snapshot query of an analysed `item`, its unsaved actions, and a function that queues an action. */
export function useLiveItem(caseId: string, item: Item) {
  const query = useQuery(createSnapshotQuery(item.id));
  const revision = query.data?.revision;
  useQuery({
    queryKey: ["catch-up", item.id, item.revision],
    queryFn: () => fetchMissingEvents(item.id, item.revision).then(() => null),
    enabled: revision !== undefined && revision < item.revision,
    refetchInterval: 2000,
    gcTime: 0,
  });

  const appliedActionId = query.data?.event?.action_id;
  const pendingActions = useStore(
    outbox.entries,
    useShallow((entries) =>
      omitUndoneEdits(filterPendingActions(entries, item.id)).flatMap((entry) =>
        entry.id === appliedActionId ? [] : entry.action,
      ),
    ),
  );

  const dispatchAction = useCallback(
    (action: Action, description?: string) => {
      const fields = isReversal(action)
        ? buildReversal(filterPendingActions(outbox.readEntries(), item.id), action.type)
        : { action };
      if (!fields) return showInfoNotice("You have nothing to redo here.");
      storeEntry({
        id: generateUuid(),
        case: caseId,
        item: item.id,
        itemName: item.name,
        revision: revision ?? 0,
        description,
        ...fields,
      });
    },
    [caseId, item.id, item.name, revision],
  );
  return { query, pendingActions, dispatchAction };
}
