import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { Dialog as AriaDialog, Heading, Modal, ModalOverlay } from "react-aria-components";
import { Button, IconButton } from "./Button";

interface Props {
  title: string;
  wide?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** A modal dialog that is open while it is mounted. */
export function Dialog({ title, wide, onClose, children }: Props) {
  return (
    <ModalOverlay isOpen onOpenChange={onClose} className="backdrop">
      <Modal>
        <AriaDialog className={`dialog card stack ${wide ? "wide" : ""}`}>
          <div className="row">
            <Heading slot="title" className="spacer">
              {title}
            </Heading>
            <IconButton icon={X} label="Close" onPress={onClose} />
          </div>
          {children}
        </AriaDialog>
      </Modal>
    </ModalOverlay>
  );
}

interface FormDialogProps extends Props {
  submitLabel: string;
  /** Receives the form's values by field name. The dialog closes on success and shows the error on failure. */
  onSubmit(values: Record<string, string>): Promise<unknown>;
  /** Called by Cancel, before `onClose`, but not by Escape or Close. */
  onCancel?(): void;
}

export function FormDialog({ submitLabel, onSubmit, onCancel, children, ...dialogProps }: FormDialogProps) {
  // `isPending` changes only at the next render, which may follow a second Enter.
  const isSubmitted = useRef(false);
  const submitMutation = useMutation({
    mutationFn: onSubmit,
    onSuccess: () => dialogProps.onClose(),
    onError() {
      isSubmitted.current = false;
    },
  });
  return (
    <Dialog {...dialogProps}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (isSubmitted.current) return;
          isSubmitted.current = true;
          submitMutation.mutate(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>);
        }}
      >
        {children}
        {submitMutation.error && (
          <p className="notice bad" role="alert">
            {submitMutation.error.message}
          </p>
        )}
        <div className="row">
          <span className="spacer" />
          <Button
            onPress={() => {
              onCancel?.();
              dialogProps.onClose();
            }}
          >
            Cancel
          </Button>
          <Button variant="primary" type="submit" isPending={submitMutation.isPending}>
            {submitLabel}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
