import type { ReactNode } from "react";

export function Section({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }) {
  return (
    <section className="card stack" aria-label={title}>
      <div className="row">
        <h2 className="spacer">{title}</h2>
        {action}
      </div>
      {children}
    </section>
  );
}

/** A row of a section, with a setting's name, its current value and its controls. */
export function Setting({ title, text, children }: { title: string; text: ReactNode; children?: ReactNode }) {
  return (
    <div className="setting row">
      <div className="spacer">
        <strong>{title}</strong>
        <p className="muted">{text}</p>
      </div>
      {children}
    </div>
  );
}
