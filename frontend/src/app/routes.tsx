import { CircleAlert } from "lucide-react";
import { Outlet, type RouteObject } from "react-router";
import { urlPrefix } from "../api/session";
import { CasePage } from "../cases/CasePage";
import { ItemPage } from "../cases/ItemPage";
import { TaskPage } from "../cases/taskPages";
import { Worklist } from "../cases/Worklist";
import { Notices } from "../shell/Notices";
import { SectionLayout } from "../shell/SectionLayout";
import { createLazyComponent } from "../ui/lazyComponent";
import { EmptyState } from "../ui/states";

const errorElement = (
  <>
    {" "}
    <EmptyState icon={CircleAlert} title="This page could not be shown">
      <p>Your changes are kept. Reload the page, or go back to your cases.</p>
      <a className="button" href={`${urlPrefix}/`}>
        All cases
      </a>
    </EmptyState>
    <Notices />
  </>
);

/** Every page gets the header from one of two layout routes: `SectionLayout` or `CasePage`. */
export const routes: RouteObject[] = [
  {
    element: (
      <>
        <Outlet />
        <Notices />
      </>
    ),
    errorElement,
    children: [
      {
        Component: SectionLayout,
        children: [
          { index: true, Component: Worklist },
          { path: "review/*", Component: createLazyComponent("review", () => import("../review/ReviewPage")) },
          { path: "people/*", Component: createLazyComponent("people", () => import("../people/PeoplePage")) },
        ],
      },
      {
        path: "cases/:caseId",
        Component: CasePage,
        children: [
          { index: true, Component: ItemPage },
          { path: "items/:itemId", Component: ItemPage },
          { path: "replay/:itemId", Component: createLazyComponent("replay", () => import("../review/ReplayPage")) },
          {
            path: "readings",
            Component: createLazyComponent("readings", () => import("../cases/workflow/ReadingsPage")),
          },
          { path: ":pagePath", Component: TaskPage },
        ],
      },
    ],
  },
];
