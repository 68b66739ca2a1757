import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Me = Schemas["Me"];
export type Case = Schemas["Case"];
export type Item = Schemas["Item"];
export type Snapshot = Schemas["Snapshot"];
export type Hypothesis = Snapshot["hypothesis"];
export type Action = Schemas["AnyActionRequest"];
export type LogEvent = Schemas["Event"];
export type Role = Case["role"];
