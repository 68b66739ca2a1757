import "./workflow.css";
import { useMutation } from "@tanstack/react-query";
import { CornerUpLeft, Send, Signature } from "lucide-react";
import { useState } from "react";
import { api } from "../../api/client";
import type { Case } from "../../api/types";
import { waitUntilSaved } from "../../sync/actions";
import { useUploads } from "../../sync/uploads";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { useShortcuts } from "../../ui/keys";
import { isEditable } from "../context";
import { PriorityBadge, StatusBadge } from "./badges";
import { CaseMenu } from "./CaseMenu";
import { ReturnDialog } from "./ReasonDialog";
import { SignDialog } from "./Signing";
import { applyTransition, buildCaseParams, getSigningBlockReason, isSupervisor } from "./transitions";

function ErrorDialog({ title, mutation }: { title: string; mutation: { error: Error | null; reset(): void } }) {
  if (!mutation.error) return null;
  return (
    <Dialog title={title} onClose={mutation.reset}>
      <p className="notice warn" role="alert">
        {mutation.error.message}
      </p>
    </Dialog>
  );
}

function SubmitButton({ record }: { record: Case }) {
  // Submitting locks the case, so the server would reject any pending change or upload.
  const submitMutation = useMutation({
    async mutationFn() {
      await waitUntilSaved(record.id);
      await applyTransition(api.POST("/api/cases/{case_id}/submit/", buildCaseParams(record)));
    },
  });
  const isUploading = useUploads().some((upload) => upload.case === record.id && !upload.problems);
  const label = record.original ? "Hand in" : "Submit";
  const submitCase = () => isUploading || submitMutation.isPending || submitMutation.mutate();
  useShortcuts("Workflow", [{ keys: ["Alt+KeyS"], displayKeys: "Alt+S", label, run: submitCase }]);
  return (
    <>
      <Button isDisabled={isUploading} isPending={submitMutation.isPending} onPress={submitCase}>
        <Send /> {label}
      </Button>
      <ErrorDialog title="Not submitted" mutation={submitMutation} />
    </>
  );
}

function ReviewButtons({ record }: { record: Case }) {
  const [activeDialog, setActiveDialog] = useState<"return" | "sign">();
  const closeDialog = () => setActiveDialog(undefined);
  const isSigningBlocked = Boolean(getSigningBlockReason(record));
  // The dialog signs the revision at which it opens, so pending comments must be saved first.
  const saveMutation = useMutation({
    mutationFn: () => waitUntilSaved(record.id),
    onSuccess: () => setActiveDialog("sign"),
  });
  const openSignDialog = () => isSigningBlocked || saveMutation.mutate();
  useShortcuts("Workflow", [
    { keys: ["Alt+KeyS"], displayKeys: "Alt+S", label: "Sign", run: openSignDialog },
    { keys: ["Alt+KeyR"], displayKeys: "Alt+R", label: "Return", run: () => setActiveDialog("return") },
  ]);
  return (
    <>
      <Button onPress={() => setActiveDialog("return")}>
        <CornerUpLeft /> Return
      </Button>
      <Button variant="primary" isDisabled={isSigningBlocked} onPress={openSignDialog}>
        <Signature /> Sign
      </Button>
      <ErrorDialog title="Not signed" mutation={saveMutation} />
      {activeDialog === "return" && <ReturnDialog record={record} onClose={closeDialog} />}
      {activeDialog === "sign" && <SignDialog record={record} onClose={closeDialog} />}
    </>
  );
}

/** The case's status badges, and the transitions that are available to the current user. */
export function CaseActions({ record }: { record: Case }) {
  const canReview = record.status === "submitted" && isSupervisor(record) && !record.original && !record.trashed;
  return (
    <>
      <span className="row case-standing">
        {record.shared_with.length > 0 && (
          <span className="badge accent" title={record.shared_with.map(({ name }) => name).join(", ")}>
            Shared
          </span>
        )}
        <PriorityBadge record={record} />
        <StatusBadge record={record} />
      </span>
      {isEditable(record) && <SubmitButton record={record} />}
      {canReview && <ReviewButtons record={record} />}
      <CaseMenu record={record} />
    </>
  );
}
