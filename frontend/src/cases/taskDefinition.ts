/** The interface between the shared pages and a task's front end. */

import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { Action, Case, Hypothesis, Item, LogEvent } from "../api/types";
import type { Peer } from "../sync/socket";
import type { ShortcutGroup } from "../ui/keys";
import type { LazyComponent } from "../ui/lazyComponent";

/** A workspace receives all its state as props, so that replay can render it at a past revision. */
export interface WorkspaceProps<TaskHypothesis, TaskAction> {
  item: string;
  hypothesis: TaskHypothesis;
  /** The event that produced `hypothesis`. Its `changes` list the answers that the solver changed. */
  event?: LogEvent;
  /** Actions that the server has not acknowledged yet. Apply them optimistically, so that no gesture waits. */
  pendingActions: TaskAction[];
  /** Dispatch `action`. Undefined if the item is read-only. */
  dispatchAction?(action: TaskAction): void;
  /** The id of the selected entity. It is broadcast to peers, and new comments are pinned to it. */
  selectedId: string | null;
  selectEntity(entityId: string | null): void;
  /** The other users who have this item open. */
  peers: Peer[];
  /** The ids of the entities that have an unresolved comment. */
  commentedIds?: readonly string[];
}

export interface UploaderProps {
  caseId: string;
  files: File[];
  onDone(): void;
}

export interface CasePageDefinition {
  /** One path segment below the case's URL. */
  path: string;
  /** The text of the page's link in the header. */
  name: string;
  /** Gets the case from `useCase`. */
  Component: ComponentType;
  /** For the help dialog: the shortcuts that `Component` registers only in some states. */
  conditionalShortcuts?: ShortcutGroup[];
}

export interface FlagKind {
  name: string;
  Icon: LucideIcon;
  tone: "warn" | "accent";
}

/** Everything that the shared pages know about a task. */
export interface TaskDefinition<TaskHypothesis = Hypothesis, TaskAction = Action> {
  name: string;
  Icon: LucideIcon;
  /** The singular noun for an item, such as "cell". Nouns are pluralised with "s". */
  itemNoun: string;
  /** The singular noun for an entity, where double reading counts them. */
  entityNoun: string;
  /** The singular noun for what the user selects to pin a comment. Defaults to `entityNoun`. */
  selectionNoun?: string;
  /** Tells the user which files to add to an empty case. */
  uploadPrompt: string;
  /** The names of the item's pictures that `Workspace` loads first, for prefetching. */
  initialPictures?: string[];
  Workspace: LazyComponent<WorkspaceProps<TaskHypothesis, TaskAction>>;
  /** For the help dialog: the shortcuts that `Workspace` registers only in some states. */
  conditionalShortcuts?: ShortcutGroup[];
  /** Starts uploads for dropped or chosen files, and may show a dialog first. */
  Uploader: ComponentType<UploaderProps>;
  /** Settings for subsequent uploads, beside the upload buttons. */
  UploadOptions?: ComponentType;
  /** Extra fields in the case dialog. Each named input is saved to the case field of that name. */
  CaseFields?: ComponentType<{ record?: Case }>;
  /** Extra controls in the toolbar of an open item. */
  ItemToolbar?: ComponentType<{ record: Case; item: Item }>;
  /** The case's result, in the signing dialog. */
  SigningSummary?: ComponentType<{ record: Case }>;
  /** Extra pages of a case, linked from the header. */
  pages?: CasePageDefinition[];
  /** The kinds of review flag that only this task raises, by their API value. */
  flagKinds?: Record<string, FlagKind>;
  /** Return the label of `entity` in comments. Defaults to its name. */
  formatEntity?(entity: Hypothesis["things"][string]): string;
  /** Return the words that follow the type and the entities of `action` in its description, such as "as 8". */
  formatActionDetail?(action: TaskAction): string | undefined;
  /** Return the label of `answer` in replay. Defaults to `answer` itself. */
  formatAnswer?(answer: string, hypothesis: TaskHypothesis): string;
}

/**
 * Erase the task-specific types of `definition`, for the registry.
 *
 * An item's hypothesis and actions always belong to its case's task, but the API types do not express that.
 */
export function defineTask<TaskHypothesis, TaskAction>(definition: TaskDefinition<TaskHypothesis, TaskAction>) {
  return definition as unknown as TaskDefinition;
}
