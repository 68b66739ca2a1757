import { EyeOff, Timer, Zap } from "lucide-react";
import type { Schemas } from "../api/types";
import type { FlagKind } from "../cases/taskDefinition";
import { useTasks } from "../cases/taskRegistry";

/** The API calls a review flag a "pointer". */
export type ReviewFlag = Schemas["Pointer"];

const SHARED_FLAG_KINDS: Record<string, FlagKind> = {
  override: { name: "Overrode a sure model", Icon: Zap, tone: "warn" },
  unseen: { name: "Accepted unseen", Icon: EyeOff, tone: "warn" },
  quick: { name: "Quick sign-off", Icon: Timer, tone: "warn" },
};

/** Return the shared kinds of review flag, followed by those of the registered tasks. */
export function useFlagKinds(): Record<string, FlagKind> {
  return Object.assign({}, SHARED_FLAG_KINDS, ...Object.values(useTasks()).map((task) => task.flagKinds));
}

export function FlagKindBadge({ kind }: { kind: string }) {
  const flagKind = useFlagKinds()[kind];
  if (!flagKind) return null;
  return (
    <span className={`badge ${flagKind.tone}`}>
      <flagKind.Icon /> {flagKind.name}
    </span>
  );
}
