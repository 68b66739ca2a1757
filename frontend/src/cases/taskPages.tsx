/** The pages that a task adds to its cases. */

import { NavLink, useParams } from "react-router";
import type { Case } from "../api/types";
import { useShortcutListing } from "../ui/keys";
import { isEditable, useCase } from "./context";
import { useTask } from "./taskRegistry";

/** Links to the case's items and to its task's pages. Renders nothing if the task adds no page. */
export function CaseNavigation({ record }: { record: Case }) {
  const { itemId } = useParams();
  const { itemNoun, pages } = useTask(record.task);
  if (!pages?.length) return null;
  return (
    <nav className="row" aria-label="Case">
      <NavLink className="button quiet" to={itemId ? `items/${itemId}` : "."} end>
        {`${itemNoun.charAt(0).toUpperCase()}${itemNoun.slice(1)}s`}
      </NavLink>
      {pages.map(({ path, name }) => (
        <NavLink key={path} className="button quiet" to={path}>
          {name}
        </NavLink>
      ))}
    </nav>
  );
}

/** The page is resolved through the case's task, so that two tasks can use the same path. */
export function TaskPage() {
  const { pagePath } = useParams();
  const { record } = useCase();
  const page = useTask(record.task).pages?.find(({ path }) => path === pagePath);
  useShortcutListing(page?.conditionalShortcuts, isEditable(record));
  if (!page) throw new Error(`Task "${record.task}" has no page with path "${pagePath}".`);
  return <page.Component />;
}
