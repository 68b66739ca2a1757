import type { Role } from "../api/types";

export const ROLES: Record<Role, { name: string; description: string }> = {
  guest: { name: "Guest", description: "Sees cases, and changes nothing." },
  annotator: { name: "Annotator", description: "Makes, corrects and submits cases." },
  supervisor: { name: "Supervisor", description: "Also signs out cases and reviews the log." },
  administrator: { name: "Administrator", description: "Also manages the clinic and its people." },
};
