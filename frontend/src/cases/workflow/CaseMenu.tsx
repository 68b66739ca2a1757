import {
  ArchiveRestore,
  Ellipsis,
  EyeOff,
  FilePen,
  Files,
  Flame,
  GitCompareArrows,
  History as HistoryIcon,
  type LucideIcon,
  ScrollText,
  Share2,
  Trash2,
  UserCheck,
  Users,
} from "lucide-react";
import { type ComponentType, useState } from "react";
import { useNavigate } from "react-router";
import { api } from "../../api/client";
import { currentUser, isRoleAtLeast } from "../../api/session";
import type { Case } from "../../api/types";
import { IconButton } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Menu, MenuItem } from "../../ui/Menu";
import { isExtensible } from "../context";
import { History } from "../History";
import { useTask } from "../taskRegistry";
import { ReadersDialog, ShareDialog, TriageDialog } from "./AssignmentDialogs";
import { AmendDialog, PurgeDialog } from "./ReasonDialog";
import { VersionsDialog } from "./Signing";
import { TrashDialog } from "./TrashDialog";
import { buildCaseParams, type CaseSummary, isSupervisor, tryTransition } from "./transitions";

type MenuEntry<CaseRecord> = { icon: LucideIcon; name: string; isAvailable: unknown } & (
  | { run(): unknown; DialogComponent?: undefined }
  | { run?: undefined; DialogComponent: ComponentType<{ record: CaseRecord; onClose(): void }> }
);

const HistoryDialog = ({ record, onClose }: { record: Case; onClose(): void }) => (
  <Dialog title="History of the case" onClose={onClose}>
    <History record={record} />
  </Dialog>
);

function getAssignmentEntries(row: CaseSummary): MenuEntry<CaseSummary>[] {
  const isAvailable = isRoleAtLeast(row.role, "annotator") && !row.original && !row.trashed && row.status !== "signed";
  const assignToSelf = () =>
    tryTransition(
      api.POST("/api/cases/{case_id}/triage/", { ...buildCaseParams(row), body: { assignee: currentUser.id } }),
    );
  return [
    {
      icon: UserCheck,
      name: "Assign to me",
      isAvailable: isAvailable && row.assignee?.id !== currentUser.id,
      run: assignToSelf,
    },
    { icon: Users, name: "Assignee and priority…", isAvailable, DialogComponent: TriageDialog },
  ];
}

function getRemovalEntries(row: CaseSummary): MenuEntry<CaseSummary>[] {
  const canManage = isRoleAtLeast(row.role, "annotator") && !row.original;
  const wasEverSigned = row.status === "signed" || row.version > 1;
  return [
    {
      icon: Trash2,
      name: "Move the case to the trash",
      isAvailable: canManage && !row.trashed && !wasEverSigned && row.status !== "double_reading",
      run: () => tryTransition(api.POST("/api/cases/{case_id}/trash/", buildCaseParams(row))),
    },
    {
      icon: ArchiveRestore,
      name: "Restore",
      isAvailable: canManage && row.trashed,
      run: () => tryTransition(api.POST("/api/cases/{case_id}/restore/", buildCaseParams(row))),
    },
    {
      icon: Flame,
      name: "Purge…",
      isAvailable: canManage && row.role === "administrator" && (row.trashed || wasEverSigned),
      DialogComponent: PurgeDialog,
    },
  ];
}

function getReviewEntries(record: Case, itemNoun: string, navigate: (path: string) => void): MenuEntry<Case>[] {
  const canSupervise = isSupervisor(record) && !record.original && !record.trashed;
  const hasReadings = record.readings.length > 0;
  const trashedItemCount = record.items.filter((item) => item.trashed).length;
  return [
    { icon: Share2, name: "Share with another clinic…", isAvailable: canSupervise, DialogComponent: ShareDialog },
    {
      icon: EyeOff,
      name: "Blind double reading…",
      isAvailable: canSupervise && !hasReadings && isExtensible(record),
      DialogComponent: ReadersDialog,
    },
    {
      icon: GitCompareArrows,
      name: "Compare the readings",
      isAvailable: hasReadings && record.status !== "double_reading",
      run: () => navigate(`/cases/${record.id}/readings`),
    },
    {
      icon: FilePen,
      name: "Amend…",
      isAvailable: canSupervise && record.status === "signed",
      DialogComponent: AmendDialog,
    },
    { icon: Files, name: "Signed versions", isAvailable: record.signatures.length, DialogComponent: VersionsDialog },
    { icon: HistoryIcon, name: "History of the case", isAvailable: true, DialogComponent: HistoryDialog },
    {
      icon: ScrollText,
      name: "Audit log",
      isAvailable: canSupervise,
      run: () => navigate(`/review/log?case=${record.id}`),
    },
    { icon: ArchiveRestore, name: `Trashed ${itemNoun}s`, isAvailable: trashedItemCount, DialogComponent: TrashDialog },
  ];
}

function EntryMenu<CaseRecord>({
  record,
  entries,
  label,
}: {
  record: CaseRecord;
  entries: MenuEntry<CaseRecord>[];
  label: string;
}) {
  const [activeEntry, setActiveEntry] = useState<MenuEntry<CaseRecord>>();
  const availableEntries = entries.filter(({ isAvailable }) => isAvailable);
  return (
    <>
      {availableEntries.length > 0 && (
        <Menu trigger={<IconButton icon={Ellipsis} label={label} />}>
          {availableEntries.map((entry) => (
            <MenuItem key={entry.name} textValue={entry.name} onAction={entry.run ?? (() => setActiveEntry(entry))}>
              <entry.icon /> {entry.name}
            </MenuItem>
          ))}
        </Menu>
      )}
      {activeEntry?.DialogComponent && (
        <activeEntry.DialogComponent record={record} onClose={() => setActiveEntry(undefined)} />
      )}
    </>
  );
}

export const RowMenu = ({ row }: { row: CaseSummary }) => (
  <EntryMenu
    record={row}
    entries={[...getAssignmentEntries(row), ...getRemovalEntries(row)]}
    label={`Actions for ${row.name}`}
  />
);

export function CaseMenu({ record }: { record: Case }) {
  const navigate = useNavigate();
  const { itemNoun } = useTask(record.task);
  const entries = [
    ...getAssignmentEntries(record),
    ...getReviewEntries(record, itemNoun, navigate),
    ...getRemovalEntries(record),
  ] as MenuEntry<Case>[];
  return <EntryMenu record={record} entries={entries} label="Case actions" />;
}
