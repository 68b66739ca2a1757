import "./people.css";
import { useMatch } from "react-router";
import { useCurrentUser } from "../api/session";
import { AccountPage } from "./AccountPage";
import { ClinicPage } from "./ClinicPage";

export default function PeoplePage() {
  useCurrentUser();
  const isAccountPage = useMatch("/people/account");
  return (
    <>
      <title>{`${isAccountPage ? "Your account" : "People"} · StructIP`}</title>
      <main className="page stack people">{isAccountPage ? <AccountPage /> : <ClinicPage />}</main>
    </>
  );
}
