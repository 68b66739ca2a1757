/** The worklist's views. The URL holds the view and the filters, so that history and bookmarks restore them. */

import { infiniteQueryOptions } from "@tanstack/react-query";
import { CircleCheckBig, FolderOpen, Inbox, type LucideIcon, Stamp, Trash2 } from "lucide-react";
import { api, unwrapResponse } from "../../api/client";
import type { Role } from "../../api/types";

export type Filters = Record<string, string>;

export interface WorklistView {
  id: string;
  name: string;
  /** The lowest role to which the view is shown. */
  minimumRole: Role;
  filters: Filters;
  /** Whether the view's tab shows its number of cases. */
  showsCount?: boolean;
  emptyState: [icon: LucideIcon, title: string, text: string];
}

export const ALL_CASES_VIEW: WorklistView = {
  id: "",
  name: "All",
  minimumRole: "guest",
  filters: {},
  emptyState: [FolderOpen, "No cases yet", "A case holds the cells of one specimen, or pairs of images to match."],
};

export const VIEWS: WorklistView[] = [
  ALL_CASES_VIEW,
  {
    id: "mine",
    name: "Mine",
    minimumRole: "annotator",
    filters: { assignee: "me", status: "open", order: "priority" },
    showsCount: true,
    emptyState: [Inbox, "Nothing is waiting for you", "Next case takes up the most urgent one that nobody has."],
  },
  {
    id: "review",
    name: "To review",
    minimumRole: "supervisor",
    filters: { status: "review", order: "priority" },
    showsCount: true,
    emptyState: [CircleCheckBig, "Nothing to review", "Submitted cases wait here until they are signed or returned."],
  },
  {
    id: "signed",
    name: "Signed",
    minimumRole: "guest",
    filters: { status: "signed" },
    emptyState: [Stamp, "No signed cases", "A case comes here once a supervisor has signed it."],
  },
  {
    id: "trash",
    name: "Trash",
    minimumRole: "annotator",
    filters: { trashed: "true" },
    emptyState: [Trash2, "The trash is empty", "A case that you move here can be restored until it is purged."],
  },
];

export const createWorklistQuery = (filters: Filters) =>
  infiniteQueryOptions({
    queryKey: ["cases", filters],
    queryFn: ({ pageParam: offset }) =>
      unwrapResponse(api.GET("/api/cases/", { params: { query: { ...filters, offset } } })),
    initialPageParam: 0,
    getNextPageParam: (page) => page.next,
    refetchInterval: 20_000,
  });
