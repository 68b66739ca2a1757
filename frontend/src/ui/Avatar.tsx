import type { CSSProperties } from "react";

/** Return a colour dark enough for white initials. The golden angle gives consecutive ids distant hues. */
export const getUserColour = (id: number) => `oklch(0.48 0.12 ${(id * 137.5 + 120) % 360})`;

interface AvatarProps {
  user: { id: number; name: string };
}

export function Avatar({ user: { id, name } }: AvatarProps) {
  const initials = name.split(/\s+/, 2).map((word) => [...word][0]?.toUpperCase());
  const style = { "--person": getUserColour(id) } as CSSProperties;
  return (
    <span
      className="avatar"
      style={style}
      title={name}
      role="img"
      aria-label={name}
      data-initials={initials.join("")}
    />
  );
}
