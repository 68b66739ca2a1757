import { useQuery } from "@tanstack/react-query";
import { LockKeyhole } from "lucide-react";
import { Dialog, Modal, ModalOverlay } from "react-aria-components";
import { create } from "zustand";
import { api } from "../api/client";
import { currentUser, getSignInUrl } from "../api/session";
import { refreshCurrentUser, useSessionEnded } from "../sync/currentUser";
import { EmptyState } from "../ui/states";
import { watchActivity } from "./activity";

const IDLE_TIMEOUT_MS = 1000 * currentUser.idle_seconds;
const ACTIVITY_INTERVAL_MS = IDLE_TIMEOUT_MS / 30;

/** Whether the session is about to time out or has timed out. */
const useIdle = create(() => false);
const startIdleTimer = () => setTimeout(() => useIdle.setState(true), IDLE_TIMEOUT_MS - 3 * ACTIVITY_INTERVAL_MS);
let idleTimer = startIdleTimer();

watchActivity(window, ACTIVITY_INTERVAL_MS, async () => {
  const result = await api.POST("/api/me/activity/").catch(() => undefined);
  if (!result?.response.ok) return;
  clearTimeout(idleTimer);
  idleTimer = startIdleTimer();
  useIdle.setState(false);
});

/** Hides the page once its session has ended. The socket usually reports that, and an idle page also polls. */
export function SessionLock() {
  const [isIdle, hasSessionEnded] = [useIdle(), useSessionEnded()];
  useQuery({
    queryKey: ["session"],
    queryFn: () => refreshCurrentUser().then(() => null),
    enabled: isIdle || hasSessionEnded,
    refetchInterval: ACTIVITY_INTERVAL_MS / 4,
    refetchIntervalInBackground: true,
  });
  return (
    <ModalOverlay isOpen={hasSessionEnded} isKeyboardDismissDisabled className="backdrop locked">
      <Modal>
        <Dialog aria-label="Signed out">
          <EmptyState icon={LockKeyhole} title="You are signed out">
            <p>Your changes are kept.</p>
            <a className="button primary" href={getSignInUrl()}>
              Sign in again
            </a>
          </EmptyState>
        </Dialog>
      </Modal>
    </ModalOverlay>
  );
}
