import { Keyboard } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, NavLink } from "react-router";
import { currentUser, isRoleAtLeast, urlPrefix, useCurrentUser } from "../api/session";
import type { Role } from "../api/types";
import { AccountMenu } from "../people/AccountMenu";
import { IconButton } from "../ui/Button";
import { ShortcutHelp, useShortcuts } from "../ui/keys";
import { SaveState } from "./SaveState";

const hasRoleInAnyClinic = (requiredRole: Role) =>
  currentUser.clinics.some(({ role }) => isRoleAtLeast(role, requiredRole));

function SectionLinks() {
  const sections: [string, string, Role][] = [
    ["/review", "Review", "supervisor"],
    ["/people", "People", "administrator"],
  ];
  return (
    <nav className="row spacer" aria-label="Sections">
      <NavLink className="button quiet" to="/" end>
        Cases
      </NavLink>
      {sections
        .filter(
          ([, , requiredRole]) =>
            hasRoleInAnyClinic(requiredRole) || (requiredRole === "administrator" && currentUser.runs_instance),
        )
        .map(([path, name]) => (
          <NavLink key={path} className="button quiet" to={path} end={path === "/people"}>
            {name}
          </NavLink>
        ))}
    </nav>
  );
}

/** The bar at the top of every page. `children` replace the links to the app's sections. */
export function Header({ children }: { children?: ReactNode }) {
  useCurrentUser();
  const [isHelpOpen, setIsHelpOpen] = useState(false);
  useShortcuts("Everywhere", [{ keys: ["?"], label: "List the shortcuts", run: () => setIsHelpOpen(true) }]);
  return (
    <header className="toolbar">
      <Link to="/" className="brand" aria-label="StructIP: all cases">
        <img src={`${urlPrefix}/static/icon.svg`} alt="" />
        {!children && <span>StructIP</span>}
      </Link>
      {children ?? <SectionLinks />}
      <SaveState />
      <span className="row shortcut-button">
        <IconButton icon={Keyboard} label="Keyboard shortcuts" hint="?" onPress={() => setIsHelpOpen(true)} />
      </span>
      <AccountMenu />
      {isHelpOpen && <ShortcutHelp onClose={() => setIsHelpOpen(false)} />}
    </header>
  );
}
