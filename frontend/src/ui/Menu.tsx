import type { ReactNode } from "react";
import { Menu as AriaMenu, MenuTrigger, type MenuTriggerProps, Popover } from "react-aria-components";

export { MenuItem } from "react-aria-components";

export function Menu({
  trigger,
  children,
  ...triggerProps
}: Omit<MenuTriggerProps, "trigger"> & { trigger: ReactNode }) {
  return (
    <MenuTrigger {...triggerProps}>
      {trigger}
      <Popover className="popover" placement="bottom end">
        <AriaMenu autoFocus="first">{children}</AriaMenu>
      </Popover>
    </MenuTrigger>
  );
}
