/** The task registry: the definitions in `src/tasks`, keyed by the task's API value. */

import type { Case } from "../api/types";
import type { TaskDefinition } from "../cases/taskDefinition";
import { karyotypeTask } from "../tasks/karyotype";
import { matchingTask } from "../tasks/matching";
import { collectionTask } from "../tasks/matching/collection";

export const TASKS: Record<Case["task"], TaskDefinition> = {
  karyotype: karyotypeTask,
  matching: matchingTask,
  collection: collectionTask,
};
