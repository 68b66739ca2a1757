/** Error notices stay visible until the user dismisses them. An informational notice times out. */

import { X } from "lucide-react";
import type { ReactNode } from "react";
import { create } from "zustand";
import { IconButton } from "./Button";

const useMessages = create<string[]>(() => []);

const dismissMessage = (text: string) =>
  useMessages.setState((messages) => messages.filter((message) => message !== text), true);

export const showErrorNotice = (text: string) =>
  useMessages.setState((messages) => [...new Set([...messages, text])], true);

const INFO_TIMEOUT_MS = 5000;
const useInfoMessage = create<string>(() => "");
let infoTimer: ReturnType<typeof setTimeout> | undefined;

/** Show `text` briefly, in place of the previous informational notice. */
export function showInfoNotice(text: string) {
  useInfoMessage.setState(text, true);
  clearTimeout(infoTimer);
  infoTimer = setTimeout(() => useInfoMessage.setState("", true), INFO_TIMEOUT_MS);
}

export function InfoNotice() {
  const text = useInfoMessage();
  return <div aria-live="polite">{text && <p className="notice accent info-notice">{text}</p>}</div>;
}

export function Notice({ onDismiss, children }: { onDismiss?(): void; children: ReactNode }) {
  return (
    <div className="notice bad row" role="alert">
      <div className="spacer">{children}</div>
      {onDismiss && <IconButton icon={X} label="Dismiss" onPress={onDismiss} />}
    </div>
  );
}

export function MessageNotices() {
  return useMessages().map((text) => (
    <Notice key={text} onDismiss={() => dismissMessage(text)}>
      {text}
    </Notice>
  ));
}
