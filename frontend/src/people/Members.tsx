import { useMutation } from "@tanstack/react-query";
import { Ellipsis, KeyRound, ShieldCheck, UserCheck, UserMinus, UserX } from "lucide-react";
import { useState } from "react";
import { api, unwrapResponse } from "../api/client";
import { currentUser } from "../api/session";
import type { Role, Schemas } from "../api/types";
import { Avatar } from "../ui/Avatar";
import { IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Checkbox, Options } from "../ui/Field";
import { formatTime } from "../ui/format";
import { Menu, MenuItem } from "../ui/Menu";
import { showErrorNotice } from "../ui/Notices";
import { submitChange } from "./queries";
import { ROLES } from "./roles";
import { SecretDialog, toLinkSecret } from "./SecretDialog";

interface Props {
  clinic: Schemas["ManagedClinic"];
  member: Schemas["Member"];
}

const MEMBER_PATH = "/api/clinics/{clinic_id}/members/{user_id}/";

function MemberActions({ clinic, member }: Props) {
  const [activeDialog, setActiveDialog] = useState<"reset" | "active" | "remove">();
  const { name, active, managed } = member;
  const params = { path: { clinic_id: clinic.id, user_id: member.id } };
  const onClose = () => setActiveDialog(undefined);
  const toggleLabel = active ? "Deactivate" : "Reactivate";
  return (
    <>
      <Menu trigger={<IconButton icon={Ellipsis} label={`Manage ${name}`} />}>
        <MenuItem isDisabled={!managed || !active} onAction={() => setActiveDialog("reset")}>
          <KeyRound /> Reset password
        </MenuItem>
        <MenuItem isDisabled={!managed} onAction={() => setActiveDialog("active")}>
          {active ? <UserX /> : <UserCheck />} {toggleLabel}
        </MenuItem>
        <MenuItem onAction={() => setActiveDialog("remove")}>
          <UserMinus /> Remove from clinic
        </MenuItem>
      </Menu>
      {activeDialog === "reset" && (
        <SecretDialog
          title={`Reset the password of ${name}`}
          noun="link"
          onClose={onClose}
          createSecret={({ totp }) =>
            unwrapResponse(
              api.POST("/api/people/{user_id}/reset/", { params, body: { removes_totp: Boolean(totp) } }),
            ).then(toLinkSecret)
          }
        >
          <p>The link lets them choose a new password, and then ends their sessions and API tokens.</p>
          {member.totp && <Checkbox name="totp" label="They have lost their authenticator app too" />}
        </SecretDialog>
      )}
      {activeDialog === "active" && (
        <FormDialog
          title={`${toggleLabel} ${name}?`}
          submitLabel={toggleLabel}
          onClose={onClose}
          onSubmit={() => submitChange(api.PUT("/api/people/{user_id}/", { params, body: { active: !active } }))}
        >
          <p>
            {active
              ? "They are signed out at once, and cannot sign in until they are reactivated. Their work stays."
              : "They can sign in again, with the roles that they had."}
          </p>
        </FormDialog>
      )}
      {activeDialog === "remove" && (
        <FormDialog
          title={`Remove ${name}?`}
          submitLabel="Remove"
          onClose={onClose}
          onSubmit={() => submitChange(api.DELETE(MEMBER_PATH, { params }))}
        >
          <p>They lose access to {clinic.name} at once, and need an invitation to return. Their work stays.</p>
        </FormDialog>
      )}
    </>
  );
}

function RolePicker({ clinic, member }: Props) {
  const [pendingOwnRole, setPendingOwnRole] = useState<Role>();
  const saveRole = (role: Role) =>
    submitChange(
      api.PUT(MEMBER_PATH, { params: { path: { clinic_id: clinic.id, user_id: member.id } }, body: { role } }),
    );
  const roleMutation = useMutation({ mutationFn: saveRole, onError: (error) => showErrorNotice(error.message) });
  return (
    <>
      <select
        aria-label={`Role of ${member.name}`}
        value={roleMutation.isPending ? roleMutation.variables : member.role}
        onChange={(event) =>
          (member.id === currentUser.id ? setPendingOwnRole : roleMutation.mutate)(event.target.value as Role)
        }
      >
        <Options options={ROLES} />
      </select>
      {pendingOwnRole && (
        <FormDialog
          title="Change your own role?"
          submitLabel="Change"
          onClose={() => setPendingOwnRole(undefined)}
          onSubmit={() => saveRole(pendingOwnRole)}
        >
          <p>
            Your role in {clinic.name} will be {pendingOwnRole}. Only an administrator can change it back.
          </p>
        </FormDialog>
      )}
    </>
  );
}

export function Members({ clinic, members }: Schemas["Roster"]) {
  return (
    <table className="table">
      <thead>
        <tr>
          <th>Person</th>
          <th>Role</th>
          <th>Last sign-in</th>
          <th>Account</th>
          <td />
        </tr>
      </thead>
      <tbody>
        {members.map((member) => (
          <tr key={member.id}>
            <td>
              <div className="row">
                <Avatar user={member} />
                <div>
                  {member.name}
                  <p className="muted">{member.username}</p>
                </div>
              </div>
            </td>
            <td>
              <RolePicker clinic={clinic} member={member} />
            </td>
            <td className="muted">{member.last_sign_in ? formatTime(member.last_sign_in) : "Never"}</td>
            <td>
              <div className="row badges">
                {member.id === currentUser.id && <span className="badge accent">You</span>}
                {!member.active && <span className="badge bad">Deactivated</span>}
                {member.totp && (
                  <span className="badge good">
                    <ShieldCheck /> Authenticator
                  </span>
                )}
                {!member.totp && clinic.totp_required && <span className="badge warn">No authenticator yet</span>}
                {!member.managed && member.id !== currentUser.id && (
                  <span className="badge">Reaches other clinics</span>
                )}
              </div>
            </td>
            <td className="end">
              <MemberActions clinic={clinic} member={member} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
