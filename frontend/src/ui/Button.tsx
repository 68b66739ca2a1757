import type { LucideIcon } from "lucide-react";
import { Button as AriaButton, type ButtonProps, Tooltip, TooltipTrigger } from "react-aria-components";

interface Props extends Omit<ButtonProps, "className"> {
  variant?: "plain" | "primary" | "quiet" | "danger";
}

export const Button = ({ variant, ...props }: Props) => <AriaButton {...props} className={`button ${variant ?? ""}`} />;

interface IconButtonProps extends Props {
  icon: LucideIcon;
  label: string;
  /** The keyboard shortcut to show in the tooltip. */
  hint?: string;
}

export function IconButton({ icon: Icon, label, hint, variant = "quiet", ...props }: IconButtonProps) {
  return (
    <TooltipTrigger delay={400}>
      <AriaButton {...props} aria-label={label} className={`button icon ${variant}`}>
        <Icon />
      </AriaButton>
      <Tooltip offset={6}>{hint ? `${label} (${hint})` : label}</Tooltip>
    </TooltipTrigger>
  );
}
