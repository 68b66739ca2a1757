import { createContext, use } from "react";
import { getPictureUrl } from "../api/client";
import type { TaskDefinition } from "./taskDefinition";

/** Task definitions by their API value. The first is the default for a new case. */
export type TaskRegistry = Record<string, TaskDefinition>;

/** The app provides the registry, so that the shared pages import no task. */
export const TaskRegistryContext = createContext<TaskRegistry>({});

export const useTasks = () => use(TaskRegistryContext);

export function useTask(taskId: string) {
  const task = useTasks()[taskId];
  if (!task) throw new Error(`Task ${JSON.stringify(taskId)} is not registered.`);
  return task;
}

/** Fetch the code and the pictures of a workspace in parallel. The workspace would request them sequentially. */
export function prefetchWorkspace({ Workspace, initialPictures = [] }: TaskDefinition, itemId: string) {
  void Workspace.prefetch();
  for (const name of initialPictures) new Image().src = getPictureUrl(itemId, name);
}
