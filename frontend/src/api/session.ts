import { create } from "zustand";
import type { Me, Role } from "./types";

/** The JSON that the server embeds in the page. */
const bootstrapData: { prefix: string; me: Me } = JSON.parse(
  document.getElementById("start")?.textContent ?? '{"prefix": ""}',
);

/** The URL path that the app is served under, without a trailing slash. */
export const urlPrefix = bootstrapData.prefix;

/** Re-renders a component when the user's name or roles change. Each page calls it, for its descendants too. */
export const useCurrentUser = create(() => bootstrapData.me);

/** A live binding to the latest state of `useCurrentUser`. Its `id` never changes. */
export let currentUser = bootstrapData.me;
useCurrentUser.subscribe((user) => {
  currentUser = user;
});

const ROLES_BY_RANK: Role[] = ["guest", "annotator", "supervisor", "administrator"];

export const isRoleAtLeast = (role: Role, requiredRole: Role) =>
  ROLES_BY_RANK.indexOf(role) >= ROLES_BY_RANK.indexOf(requiredRole);

export const getCsrfToken = () => document.cookie.match(/(?:^|; )structip_csrf=([^;]*)/)?.[1] ?? "";

export const getSignInUrl = () => `${urlPrefix}/accounts/login/?next=${encodeURIComponent(location.pathname)}`;
