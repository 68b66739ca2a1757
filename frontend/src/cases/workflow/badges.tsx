import { ArrowUp, BadgeCheck, ChevronsUp, CircleDashed, CornerUpLeft, EyeOff, Send, Trash2 } from "lucide-react";
import type { CaseSummary } from "./transitions";

export const STATUSES = {
  in_progress: { name: "In progress", Icon: CircleDashed, tone: "" },
  double_reading: { name: "Being double read", Icon: EyeOff, tone: "" },
  submitted: { name: "Submitted", Icon: Send, tone: "accent" },
  returned: { name: "Returned", Icon: CornerUpLeft, tone: "warn" },
  signed: { name: "Signed", Icon: BadgeCheck, tone: "good" },
};

export const PRIORITIES = { 0: "Routine", 1: "High", 2: "Urgent" };

export function StatusBadge({ record: { status, trashed, version } }: { record: CaseSummary }) {
  const { name, Icon, tone } = trashed ? { name: "In the trash", Icon: Trash2, tone: "" } : STATUSES[status];
  return (
    <span className={`badge ${tone}`}>
      <Icon /> {name}
      {version > 1 && `, version ${version}`}
    </span>
  );
}

/** Renders nothing for the routine priority, which most cases have. */
export function PriorityBadge({ record: { priority, status } }: { record: CaseSummary }) {
  if (!priority || status === "signed") return null;
  const [Icon, tone] = priority > 1 ? [ChevronsUp, "bad"] : [ArrowUp, "warn"];
  return (
    <span className={`badge ${tone}`}>
      <Icon /> {PRIORITIES[priority]}
    </span>
  );
}
