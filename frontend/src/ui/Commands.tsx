import type { LucideIcon } from "lucide-react";
import { memo, useCallback, useRef } from "react";
import { Button, IconButton } from "./Button";
import { formatBinding, type Shortcut, useShortcuts } from "./keys";

export interface Command extends Shortcut {
  /** Without an icon, the button shows its label and its shortcut. */
  icon?: LucideIcon;
  pressed?: boolean;
  disabled?: boolean;
  run(): void;
}

type CommandButtonProps = Omit<Command, "keys" | "run"> & { hint: string; runCommand(label: string): void };

// Memoised, because a workspace has dozens of these and re-renders at every change of the selection.
const CommandButton = memo(({ icon, label, hint, pressed, disabled, runCommand }: CommandButtonProps) => {
  const commonProps = { "aria-pressed": pressed, isDisabled: disabled, onPress: () => runCommand(label) };
  if (icon) return <IconButton {...commonProps} {...{ icon, label, hint }} preventFocusOnPress />;
  return (
    <Button {...commonProps} preventFocusOnPress>
      {label}
      <kbd className="for-keyboard" aria-hidden>
        {hint}
      </kbd>
    </Button>
  );
});

/** Buttons with keyboard shortcuts. They do not take the focus, so Enter and the arrow keys remain shortcuts. */
export function Commands({ group, commands }: { group: string; commands: Command[] }) {
  const commandsRef = useRef(commands);
  commandsRef.current = commands;
  const runCommand = useCallback((label: string) => {
    commandsRef.current.find((command) => command.label === label && !command.disabled)?.run();
  }, []);
  useShortcuts(
    group,
    commands.map((command) => ({ ...command, run: () => runCommand(command.label) })),
  );
  return commands.map(({ keys: [key = ""], run: _, ...buttonProps }) => (
    <CommandButton key={key} {...buttonProps} hint={formatBinding(key)} runCommand={runCommand} />
  ));
}
