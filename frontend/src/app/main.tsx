import "../ui/theme.css";
import "../ui/controls.css";
import "../people/account-pages.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { createBrowserRouter, RouterProvider } from "react-router";
import { queryClient } from "../api/client";
import { urlPrefix } from "../api/session";
import { TaskRegistryContext } from "../cases/taskRegistry";
import { routes } from "./routes";
import { TASKS } from "./tasks";

const router = createBrowserRouter(routes, { basename: urlPrefix || "/" });

createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <TaskRegistryContext value={TASKS}>
      <RouterProvider router={router} />
    </TaskRegistryContext>
  </QueryClientProvider>,
);
