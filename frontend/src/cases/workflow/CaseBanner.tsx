import {
  BadgeCheck,
  CornerUpLeft,
  EyeOff,
  FilePen,
  GitCompareArrows,
  type LucideIcon,
  Send,
  Share2,
  Trash2,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useMatch } from "react-router";
import { api } from "../../api/client";
import { currentUser, isRoleAtLeast } from "../../api/session";
import type { Case } from "../../api/types";
import { Button } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { isEditable } from "../context";
import { NextCaseButton } from "./NextCaseButton";
import { ReviewFlagLink } from "./ReviewFlagLink";
import { describeSignature, ReportLink } from "./Signing";
import {
  applyTransition,
  buildCaseParams,
  getSigningBlockReason,
  isMember,
  isSupervisor,
  tryTransition,
} from "./transitions";

type Props = { record: Case };

function Banner(props: { icon: LucideIcon; tone?: string; title: string; text?: string; children?: ReactNode }) {
  return (
    <section className={`notice row case-banner ${props.tone ?? ""}`} aria-label={props.title}>
      <props.icon />
      <p className="spacer" tabIndex={(props.text?.length ?? 0) > 200 ? 0 : undefined}>
        <strong>{props.title}.</strong> {props.text}
      </p>
      {props.children}
    </section>
  );
}

const NextCaseLink = ({ record }: Props) =>
  isRoleAtLeast(record.role, "annotator") && <NextCaseButton currentCaseId={record.id} />;

const RecallButton = ({ record }: Props) =>
  record.submitter?.id === currentUser.id && (
    <Button onPress={() => tryTransition(api.POST("/api/cases/{case_id}/recall/", buildCaseParams(record)))}>
      Take back
    </Button>
  );

function BlindReadingBanner({ record }: Props) {
  const isOwnReading = record.assignee?.id === currentUser.id;
  const title = isOwnReading ? "Your blind reading" : `The blind reading of ${record.assignee?.name}`;
  if (record.trashed) {
    return (
      <Banner icon={EyeOff} title={title} text="It was cancelled, and is not used.">
        <Link className="button" to={`/cases/${record.original}`}>
          Back to the case
        </Link>
      </Banner>
    );
  }
  const isSubmitted = record.status === "submitted";
  const blindStatusText = isSubmitted
    ? "Handed in, and waiting for the other."
    : "Hidden from the other reader until both are in.";
  return (
    <Banner icon={EyeOff} title={title} text={record.blind ? blindStatusText : "Both readings are in."}>
      {isSubmitted && record.blind && <RecallButton record={record} />}
      {!(isOwnReading && record.blind) && (
        <Link className="button" to={`/cases/${record.original}${record.blind ? "" : "/readings"}`}>
          {record.blind ? "Back to the case" : "Compare the readings"}
        </Link>
      )}
      {isSubmitted && <NextCaseLink record={record} />}
    </Banner>
  );
}

function DoubleReadingBanner({ record }: Props) {
  const [isCancelling, setIsCancelling] = useState(false);
  const readerStatuses = record.readings.map(
    ({ reader, status }) => `${reader.name} ${status === "submitted" ? "has finished" : "is reading"}.`,
  );
  return (
    <Banner icon={EyeOff} title="Being double read" text={readerStatuses.join(" ")}>
      {isSupervisor(record) && (
        <>
          {record.readings.map(({ id, reader }) => (
            <Link key={id} to={`/cases/${id}`}>
              Look at {reader.name}'s
            </Link>
          ))}
          <Button onPress={() => setIsCancelling(true)}>Cancel the readings</Button>
        </>
      )}
      {isCancelling && (
        <FormDialog
          title="Cancel the double reading"
          submitLabel="Discard both readings"
          onSubmit={() => applyTransition(api.POST("/api/cases/{case_id}/readings/cancel/", buildCaseParams(record)))}
          onClose={() => setIsCancelling(false)}
        >
          <p>The case opens again as it was. What the two readers have done so far will not be used.</p>
        </FormDialog>
      )}
    </Banner>
  );
}

function StatusBanner({ record }: Props) {
  const signature = record.signatures.at(-1);
  if (record.trashed) {
    return (
      <Banner icon={Trash2} tone="warn" title="In the trash" text="It can be looked at, but not changed.">
        <Button onPress={() => tryTransition(api.POST("/api/cases/{case_id}/restore/", buildCaseParams(record)))}>
          Restore
        </Button>
      </Banner>
    );
  }
  if (record.status === "double_reading") return <DoubleReadingBanner record={record} />;
  if (record.status === "returned") {
    return <Banner icon={CornerUpLeft} tone="warn" title="Returned" text={record.return_reason} />;
  }
  if (record.status === "submitted") {
    const text = isSupervisor(record)
      ? (getSigningBlockReason(record) ?? "Sign it, or return it.")
      : "It waits for a supervisor.";
    return (
      <Banner icon={Send} title={`Submitted by ${record.submitter?.name}`} text={text}>
        <ReviewFlagLink record={record} />
        <RecallButton record={record} />
        <NextCaseLink record={record} />
      </Banner>
    );
  }
  if (record.status !== "signed" || !signature) return null;
  return (
    <Banner icon={BadgeCheck} tone="good" title="Signed" text={describeSignature(signature)}>
      <ReportLink record={record} version={signature.version} />
      <NextCaseLink record={record} />
    </Banner>
  );
}

/** Banners that explain why the case is read-only, or which action it requires. */
export function CaseBanner({ record }: Props) {
  const isComparing = useMatch("/cases/:caseId/readings");
  const isUnsubmitted = record.status === "in_progress" && record.version === 1;
  if (record.original) return <BlindReadingBanner record={record} />;
  return (
    <>
      <StatusBanner record={record} />
      {record.version > 1 && record.status !== "signed" && (
        <Banner icon={FilePen} title={`Amending to version ${record.version}`} text={record.amendment} />
      )}
      {record.readings.length > 0 && isUnsubmitted && isEditable(record) && !isComparing && (
        <Banner icon={GitCompareArrows} title="Double read" text="Each difference must be settled before submitting.">
          <Link className="button" to={`/cases/${record.id}/readings`}>
            Compare the readings
          </Link>
        </Banner>
      )}
      {!isMember(record) && (
        <Banner
          icon={Share2}
          title={`Shared by ${record.clinic_name}`}
          text={record.may_comment ? "Give your opinion in the comments." : undefined}
        />
      )}
    </>
  );
}
