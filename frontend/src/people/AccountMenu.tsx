import { LogOut, SunMoon, UserCog } from "lucide-react";
import { useRef, useState } from "react";
import { useNavigate } from "react-router";
import { currentUser, getCsrfToken, urlPrefix } from "../api/session";
import { useOutbox } from "../sync/actions";
import { Avatar } from "../ui/Avatar";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { formatCount } from "../ui/format";
import { Menu, MenuItem } from "../ui/Menu";
import { SessionLock } from "./SessionLock";

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

export function AccountMenu() {
  const signOutFormRef = useRef<HTMLFormElement>(null);
  const navigate = useNavigate();
  const unsavedCount = useOutbox().filter((entry) => !entry.refusal).length;
  const [isWarningOpen, setIsWarningOpen] = useState(false);
  const signOut = () => signOutFormRef.current?.submit();
  return (
    <>
      <Menu
        trigger={
          <Button variant="quiet" aria-label="Your account">
            <Avatar user={currentUser} />
          </Button>
        }
      >
        <MenuItem onAction={() => navigate("/people/account")}>
          <UserCog /> Account settings
        </MenuItem>
        <MenuItem onAction={toggleTheme}>
          <SunMoon /> Switch light and dark
        </MenuItem>
        <MenuItem onAction={() => (unsavedCount ? setIsWarningOpen(true) : signOut())}>
          <LogOut /> Sign out
        </MenuItem>
      </Menu>
      <form ref={signOutFormRef} method="post" action={`${urlPrefix}/accounts/logout/`} hidden>
        <input type="hidden" name="csrfmiddlewaretoken" value={getCsrfToken()} />
      </form>
      {isWarningOpen && (
        <Dialog title="Sign out?" onClose={() => setIsWarningOpen(false)}>
          <p>
            {unsavedCount
              ? `You have ${formatCount(unsavedCount, "unsaved change")}. Unsaved changes stay in this browser, and reach nobody until you sign in here again.`
              : "Your changes are now saved."}
          </p>
          <div className="row">
            <span className="spacer" />
            <Button onPress={signOut}>Sign out</Button>
            <Button variant="primary" autoFocus onPress={() => setIsWarningOpen(false)}>
              Stay signed in
            </Button>
          </div>
        </Dialog>
      )}
      <SessionLock />
    </>
  );
}
