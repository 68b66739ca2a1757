import type { Action, Hypothesis } from "../api/types";
import type { TaskDefinition } from "./taskDefinition";

const MAX_NAMED_ENTITIES = 2;

/** Describe `action` for the list of refused changes: its type, the entities that it refers to, and any detail. */
export function describeAction(task: TaskDefinition, action: Action, { things }: Hypothesis) {
  const { type, seen, ...fields } = action as { type: string; seen?: object };
  const fieldIds = Object.values(fields)
    .flat()
    .filter((value): value is string => typeof value === "string" && Object.hasOwn(things, value));
  const entities = [...new Set(fieldIds.length ? fieldIds : Object.keys(seen ?? {}))].flatMap((id) => things[id] ?? []);
  const subject =
    entities.length > MAX_NAMED_ENTITIES
      ? `${entities.length} ${task.entityNoun}s`
      : entities.map((entity) => task.formatEntity?.(entity) ?? entity.name).join(" and ");
  const verb = type.charAt(0).toUpperCase() + type.slice(1).replaceAll("_", " ");
  return [verb, subject, task.formatActionDetail?.(action)].filter(Boolean).join(" ");
}
