import { useState } from "react";
import { useSearchParams } from "react-router";
import { api } from "../api/client";
import { currentUser, urlPrefix } from "../api/session";
import { Button } from "../ui/Button";
import { NameDialog } from "./NameDialog";
import { submitChange } from "./queries";
import { ROLES } from "./roles";
import { Section, Setting } from "./Section";
import { Tokens } from "./Tokens";

/** A link to a server-rendered account page. */
const AccountLink = ({ to, children }: { to: string; children: string }) => (
  <a className="button" href={`${urlPrefix}/accounts/${to}/`}>
    {children}
  </a>
);

function SignInSettings() {
  return (
    <Section title="Signing in">
      {currentUser.has_password && (
        <Setting title="Password" text={`For the username ${currentUser.username}.`}>
          <AccountLink to="password">Change password</AccountLink>
        </Setting>
      )}
      <Setting
        title="Authenticator app"
        text={currentUser.totp ? "On. Signing in asks for a code." : "Off. With one, a stolen password is not enough."}
      >
        {currentUser.totp && <AccountLink to="totp/codes">Recovery codes</AccountLink>}
        {currentUser.totp ? (
          <AccountLink to="totp/remove">Remove</AccountLink>
        ) : (
          <AccountLink to="totp/add">Set up</AccountLink>
        )}
      </Setting>
      {currentUser.sso && (
        <Setting
          title="Single sign-on"
          text={`${currentUser.sso.connected ? "Connected" : "Not connected"} to ${currentUser.sso.name}.`}
        >
          <AccountLink to="sso">Manage</AccountLink>
        </Setting>
      )}
    </Section>
  );
}

export function AccountPage() {
  const [isRenaming, setIsRenaming] = useState(false);
  const [searchParams] = useSearchParams();
  return (
    <>
      <div className="row">
        <h1 className="spacer clip">{currentUser.name}</h1>
        <Button onPress={() => setIsRenaming(true)}>Change name</Button>
      </div>
      {searchParams.has("changed") && (
        <p className="notice good" role="status">
          Your password is changed, and you are signed out everywhere else.
        </p>
      )}
      <SignInSettings />
      <Section title="Your clinics">
        {currentUser.clinics.map(({ id, name, role }) => (
          <Setting key={id} title={name} text={ROLES[role].name} />
        ))}
        {!currentUser.clinics.length && (
          <p className="muted">None. Ask a clinic's administrator for an invitation link.</p>
        )}
      </Section>
      <Tokens />
      {isRenaming && (
        <NameDialog
          title="Your name"
          name={currentUser.name}
          help="Colleagues see it, and it goes on what you sign."
          saveName={(body) => submitChange(api.PUT("/api/me/", { body }))}
          onClose={() => setIsRenaming(false)}
        />
      )}
    </>
  );
}
