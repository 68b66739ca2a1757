/** Keeps an open page in step with its user's roles and session. */

import { create } from "zustand";
import { shallow } from "zustand/shallow";
import { ApiError, api, queryClient, unwrapResponse } from "../api/client";
import { currentUser, useCurrentUser } from "../api/session";
import type { Role } from "../api/types";

/** The user's permissions, as a socket's heartbeat gives them. `roles` is keyed by clinic id. */
export interface Permissions {
  roles: Record<string, Role>;
  runs_instance: boolean;
}

/** Whether the page's session has expired, was revoked, or was replaced by another user's. */
export const useSessionEnded = create(() => false);

/** Refetch the user. If they have changed, also refetch the page's data, which depends on their roles. */
export async function refreshCurrentUser() {
  try {
    const user = await unwrapResponse(api.GET("/api/me/"));
    useSessionEnded.setState(user.id !== currentUser.id);
    if (user.id !== currentUser.id || JSON.stringify(user) === JSON.stringify(currentUser)) return;
    useCurrentUser.setState(user, true);
    await queryClient.refetchQueries({ type: "active", stale: true });
  } catch (error) {
    if (error instanceof ApiError && error.isFromApi && error.status === 401) useSessionEnded.setState(true);
  }
}

/** Refetch the user if `permissions` differ from those that the page has. */
export function syncPermissions({ roles, runs_instance }: Permissions) {
  const cachedRoles = Object.fromEntries(currentUser.clinics.map(({ id, role }) => [id, role]));
  if (!shallow(roles, cachedRoles) || runs_instance !== currentUser.runs_instance) void refreshCurrentUser();
}
