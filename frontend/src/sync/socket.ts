/** A page's WebSocket. It reconnects after it closes or after a heartbeat timeout. */

import { create } from "zustand";
import { queryClient } from "../api/client";
import { urlPrefix } from "../api/session";
import type { LogEvent } from "../api/types";
import { outbox } from "./actions";
import { createCaseQuery, handleEvent, syncCaseToRevision } from "./cache";
import { type Permissions, refreshCurrentUser, syncPermissions } from "./currentUser";

export interface Focus {
  item: string | null;
  /** The id of the selected entity. The name is part of the socket protocol. */
  holding?: string | null;
}

export interface Peer extends Focus {
  socket: string;
  id: number;
  name: string;
}

type ServerMessage =
  | { type: "event"; event: LogEvent }
  | { type: "news"; number: number }
  | ({ type: "heartbeat"; number?: number } & Permissions)
  | { type: "peer"; peer: Peer; left?: boolean };

/** 2.5 times the server's heartbeat interval. */
const HEARTBEAT_TIMEOUT_MS = 25_000;

export const usePresence = create<{ isConnected: boolean; peers: Peer[] }>(() => ({ isConnected: false, peers: [] }));

export class PageSocket {
  private socket?: WebSocket;
  private timer?: ReturnType<typeof setTimeout>;
  private failureCount = 0;
  private focus: Focus = { item: null };
  private readonly peersBySocket = new Map<string, { peer: Peer; lastSeenMs: number }>();

  /** Without `caseId`, the socket receives only heartbeats. */
  constructor(private readonly caseId?: string) {}

  open() {
    const path = this.caseId ? `cases/${this.caseId}` : "me";
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}${urlPrefix}/ws/${path}/`);
    this.socket = socket;
    socket.onopen = () => {
      this.failureCount = 0;
      usePresence.setState({ isConnected: true });
      this.setFocus(this.focus);
      void outbox.flush();
    };
    socket.onmessage = ({ data }) => this.handleMessage(JSON.parse(data));
    socket.onclose = () => this.reconnect();
    this.resetTimer(HEARTBEAT_TIMEOUT_MS, () => this.reconnect());
  }

  close() {
    clearTimeout(this.timer);
    if (this.socket) this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket?.close();
    this.peersBySocket.clear();
    usePresence.setState({ isConnected: false, peers: [] });
  }

  setFocus(focus: Focus) {
    this.focus = focus;
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(focus));
  }

  private handleMessage(message: ServerMessage) {
    this.resetTimer(HEARTBEAT_TIMEOUT_MS, () => this.reconnect());
    if (message.type === "heartbeat") syncPermissions(message);
    if (!this.caseId) return;
    if (message.type === "event") handleEvent(this.caseId, message.event).catch(() => this.reconnect());
    else if (message.type !== "peer") void syncCaseToRevision(this.caseId, message.number ?? 0);
    else if (message.left) this.peersBySocket.delete(message.peer.socket);
    else this.peersBySocket.set(message.peer.socket, { peer: message.peer, lastSeenMs: Date.now() });

    const peers = [...this.peersBySocket.values()]
      .filter(({ lastSeenMs }) => Date.now() - lastSeenMs < HEARTBEAT_TIMEOUT_MS)
      .map(({ peer }) => peer);
    if (JSON.stringify(peers) !== JSON.stringify(usePresence.getState().peers)) usePresence.setState({ peers });
  }

  private reconnect() {
    // The server closes the socket when the session ends or the case is hidden. These requests find out which.
    void refreshCurrentUser();
    if (this.caseId && usePresence.getState().isConnected)
      void queryClient.invalidateQueries(createCaseQuery(this.caseId));
    this.close();
    this.resetTimer(Math.min(500 * 2 ** this.failureCount++, 15_000) * (0.5 + Math.random()), () => this.open());
  }

  private resetTimer(delayMs: number, callback: () => void) {
    clearTimeout(this.timer);
    this.timer = setTimeout(callback, delayMs);
  }
}
