import { useQuery } from "@tanstack/react-query";
import { Plus, UserPlus, Users } from "lucide-react";
import { useState } from "react";
import { useSearchParams } from "react-router";
import { api, unwrapResponse } from "../api/client";
import { currentUser } from "../api/session";
import { Button } from "../ui/Button";
import { Options } from "../ui/Field";
import { formatCount } from "../ui/format";
import { useShortcuts } from "../ui/keys";
import { EmptyState, QueryFallback } from "../ui/states";
import { ClinicSettings } from "./ClinicSettings";
import { Invitations, InviteDialog } from "./Invitations";
import { Members } from "./Members";
import { NameDialog } from "./NameDialog";
import { clinicsQuery, createClinicQuery } from "./queries";
import { Section } from "./Section";

function ClinicDetails({ id }: { id: number }) {
  const [isInviting, setIsInviting] = useState(false);
  const query = useQuery(createClinicQuery(id));
  useShortcuts("People", [{ keys: ["i"], label: "Invite someone", run: () => setIsInviting(true) }]);
  if (!query.data) return <QueryFallback query={query} />;
  const { clinic, members } = query.data;
  const inviteButton = (
    <Button variant="primary" onPress={() => setIsInviting(true)}>
      <UserPlus /> Invite
    </Button>
  );
  return (
    <>
      <Section title={formatCount(members.length, "member")} action={inviteButton}>
        <Members {...query.data} />
        {members.some((member) => !member.managed && member.id !== currentUser.id) && (
          <p className="muted">
            An account that reaches other clinics is reset or deactivated by an administrator of the instance.
          </p>
        )}
      </Section>
      <Invitations {...query.data} />
      <ClinicSettings clinic={clinic} />
      {isInviting && <InviteDialog clinic={clinic} onClose={() => setIsInviting(false)} />}
    </>
  );
}

async function createClinic(body: { name: string }) {
  const { id } = await unwrapResponse(api.POST("/api/clinics/", { body }));
  location.search = `clinic=${id}`; // reloads the app, because the user's list of clinics has changed
}

export function ClinicPage() {
  const [isCreating, setIsCreating] = useState(false);
  const [searchParams, setSearchParams] = useSearchParams();
  const query = useQuery(clinicsQuery);
  if (!query.data) return <QueryFallback query={query} />;
  const clinics = query.data;
  const clinic = clinics.find(({ id }) => id === Number(searchParams.get("clinic"))) ?? clinics[0];
  if (!clinic) {
    return (
      <EmptyState icon={Users} title="You administer no clinic">
        <p>Invitations and roles are for a clinic's administrators.</p>
      </EmptyState>
    );
  }
  return (
    <>
      <div className="row">
        <h1 className="spacer clip">{clinic.name}</h1>
        {clinics.length > 1 && (
          <select
            aria-label="Clinic"
            value={clinic.id}
            onChange={(event) => setSearchParams({ clinic: event.target.value })}
          >
            <Options options={clinics} />
          </select>
        )}
        {currentUser.runs_instance && (
          <Button onPress={() => setIsCreating(true)}>
            <Plus /> New clinic
          </Button>
        )}
      </div>
      <ClinicDetails key={clinic.id} id={clinic.id} />
      {isCreating && (
        <NameDialog
          title="New clinic"
          help="You will be its first administrator."
          saveName={createClinic}
          onClose={() => setIsCreating(false)}
        />
      )}
    </>
  );
}
