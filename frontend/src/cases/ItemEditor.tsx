import { CheckCheck, History as HistoryIcon, MessageSquare, Redo2, Undo2 } from "lucide-react";
import { useCallback, useEffect, useMemo, useState } from "react";
import { create } from "zustand";
import { useConnection } from "../api/client";
import type { Action, Item } from "../api/types";
import { useLiveItem } from "../sync/hooks";
import { usePresence } from "../sync/socket";
import { Button } from "../ui/Button";
import { type Command, Commands } from "../ui/Commands";
import { useShortcutListing, useShortcuts } from "../ui/keys";
import { QueryFallback } from "../ui/states";
import { isEditable, useCase } from "./context";
import { describeAction } from "./describeAction";
import { History } from "./History";
import { Summary } from "./Summary";
import { useTask } from "./taskRegistry";
import { COMMENT_SHORTCUTS, CommentCount, Comments } from "./workflow/Comments";
import { ItemActions } from "./workflow/ItemActions";

const PANELS = {
  history: { icon: HistoryIcon, label: "History", keys: ["Shift+h"] },
  comments: { icon: MessageSquare, label: "Comments", keys: ["Shift+c"] },
};
type PanelName = keyof typeof PANELS;

/** Global state, so that the panel stays open when the user changes item. */
const usePanel = create<{ panel?: PanelName }>(() => ({}));
const togglePanel = (panel: PanelName) =>
  usePanel.setState((state) => ({ panel: state.panel === panel ? undefined : panel }));

/** The task's workspace, with the features that all tasks share: undo, accepting, presence, history and comments. */
export function ItemEditor({ item }: { item: Item }) {
  const { record, socket } = useCase();
  const { query, pendingActions, dispatchAction: queueAction } = useLiveItem(record.id, item);
  const [selectedId, selectEntity] = useState<string | null>(null);
  const { panel } = usePanel();
  const casePeers = usePresence((presence) => presence.peers);
  const peers = useMemo(() => casePeers.filter((peer) => peer.item === item.id), [casePeers, item.id]);
  useEffect(() => socket.setFocus({ item: item.id, holding: selectedId }), [socket, item.id, selectedId]);
  useEffect(() => () => socket.setFocus({ item: null }), [socket]);

  const task = useTask(record.task);
  const { Workspace, ItemToolbar } = task;
  const hypothesis = query.data?.revision ? query.data.hypothesis : undefined;
  const dispatchAction = useCallback(
    (action: Action) => queueAction(action, hypothesis && describeAction(task, action, hypothesis)),
    [queueAction, task, hypothesis],
  );
  const canEdit = isEditable(record);
  const isOutdated = useConnection().state !== "online" && pendingActions.length > 0;
  // The user has not seen the result of pending actions, so it cannot be accepted yet.
  const canAccept = hypothesis && !hypothesis.summary.accepted && !pendingActions.length;

  function acceptAll() {
    if (!canAccept) return;
    const expectedAnswers = Object.fromEntries(
      Object.entries(hypothesis.things).map(([id, { answer }]) => [id, answer]),
    );
    dispatchAction({ type: "accept", seen: expectedAnswers });
  }

  useShortcutListing(task.conditionalShortcuts, canEdit);
  useShortcutListing(record.may_comment ? [COMMENT_SHORTCUTS] : []);
  useShortcuts("Accepting", canEdit ? [{ keys: ["Shift+a"], label: "Accept all", run: acceptAll }] : []);
  const undoCommands: Command[] = [
    { icon: Undo2, label: "Undo", keys: ["$mod+z"], run: () => dispatchAction({ type: "undo" }) },
    { icon: Redo2, label: "Redo", keys: ["$mod+y", "$mod+Shift+z"], run: () => dispatchAction({ type: "redo" }) },
  ];
  const panelCommands = (Object.keys(PANELS) as PanelName[]).map((name): Command => {
    return { ...PANELS[name], pressed: panel === name, run: () => togglePanel(name) };
  });

  if (!hypothesis) return <QueryFallback query={query} />;
  return (
    <section className="item" aria-label={item.name} data-revision={query.data?.revision}>
      <div className="toolbar">
        {isOutdated ? (
          <>
            <h2 className="headline clip muted">{hypothesis.summary.headline}</h2>
            <span className="badge warn">Before your waiting changes</span>
          </>
        ) : (
          <Summary summary={hypothesis.summary} />
        )}
        <span className="spacer" />
        {ItemToolbar && <ItemToolbar record={record} item={item} />}
        <Commands group="Editing" commands={canEdit ? undoCommands : []} />
        <Commands group="Panels" commands={panelCommands} />
        <CommentCount item={item} />
        <ItemActions record={record} item={item} />
        {canEdit && (
          <Button variant="primary" isDisabled={!canAccept} onPress={acceptAll}>
            <CheckCheck /> Accept all
          </Button>
        )}
      </div>
      <div className="item-body">
        <Workspace
          item={item.id}
          hypothesis={hypothesis}
          event={query.data?.event}
          dispatchAction={canEdit ? dispatchAction : undefined}
          commentedIds={item.commented}
          pendingActions={pendingActions}
          selectedId={selectedId}
          selectEntity={selectEntity}
          peers={peers}
        />
        {panel && (
          <aside className="panel" aria-label={PANELS[panel].label}>
            {panel === "history" ? (
              <History record={record} item={item} />
            ) : (
              <Comments {...{ record, item, hypothesis, selectedId, selectEntity }} />
            )}
          </aside>
        )}
      </div>
    </section>
  );
}
