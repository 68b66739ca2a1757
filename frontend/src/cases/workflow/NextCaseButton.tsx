import { useMutation } from "@tanstack/react-query";
import { ArrowRight, CircleCheckBig } from "lucide-react";
import { Link, useNavigate } from "react-router";
import { api, unwrapResponse } from "../../api/client";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { useShortcuts } from "../../ui/keys";
import { EmptyState } from "../../ui/states";
import { reportRequestError } from "./transitions";

/** Claims and opens the user's next case, excluding `currentCaseId`. */
export function NextCaseButton({ currentCaseId, variant }: { currentCaseId?: string; variant?: "primary" }) {
  const navigate = useNavigate();
  const claimMutation = useMutation({
    mutationFn: () => unwrapResponse(api.POST("/api/cases/next/", { body: { after: currentCaseId } })),
    onSuccess: ({ id }) => id && navigate(`/cases/${id}`),
    onError: reportRequestError,
  });
  const claimNextCase = () => claimMutation.isPending || claimMutation.mutate(); // each call may claim a case
  useShortcuts("Queue", [{ keys: ["Alt+KeyN"], displayKeys: "Alt+N", label: "Next case", run: claimNextCase }]);
  return (
    <>
      <Button variant={variant} isPending={claimMutation.isPending} onPress={claimNextCase}>
        Next case <ArrowRight />
      </Button>
      {claimMutation.data?.id === null && (
        <Dialog title="Next case" onClose={claimMutation.reset}>
          <EmptyState icon={CircleCheckBig} title="You are up to date">
            <p>No other case is waiting for you, and none is free to take.</p>
            {currentCaseId && <Link to="/">All cases</Link>}
          </EmptyState>
        </Dialog>
      )}
    </>
  );
}
