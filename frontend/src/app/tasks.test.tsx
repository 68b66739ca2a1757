/** Registers a minimal third task and renders the app's routes with it. Only the network is stubbed. */

import { QueryClientProvider } from "@tanstack/react-query";
import { Tag } from "lucide-react";
import { createRoot } from "react-dom/client";
import { createMemoryRouter, RouterProvider } from "react-router";
import { expect, onTestFinished, test, vi } from "vitest";
import { queryClient } from "../api/client";
import { useCase } from "../cases/context";
import { defineTask, type WorkspaceProps } from "../cases/taskDefinition";
import { TaskRegistryContext } from "../cases/taskRegistry";
import { createLazyComponent } from "../ui/lazyComponent";
import { routes } from "./routes";
import { TASKS } from "./tasks";

// The app reads the embedded user and `fetch` at import time.
const { responseBodies, postedBodies } = vi.hoisted(() => {
  const me = { id: 1, name: "Ada", idle_seconds: 3600, clinics: [{ id: 1, name: "Clinic", role: "supervisor" }] };
  document.body.innerHTML = `<script id="start" type="application/json">${JSON.stringify({ prefix: "", me })}</script>`;
  const responseBodies = new Map<string, unknown>();
  const postedBodies: unknown[] = [];
  vi.stubGlobal("fetch", async (request: Request) => {
    if (request.method === "POST") postedBodies.push(await request.json().catch(() => undefined));
    const body = responseBodies.get(new URL(request.url).pathname);
    return Response.json(body ?? {}, { status: body ? 200 : 404 });
  });
  vi.stubGlobal(
    "WebSocket",
    class {
      static OPEN = 1;
      close() {}
    },
  );
  return { responseBodies, postedBodies };
});

const hypothesis = {
  things: { w1: { name: "fox", answer: "noun" } },
  summary: { headline: "1 word tagged", to_check: 0, accepted: false },
};
const item = { id: "i1", name: "Pangram", status: "ready", revision: 1, open_comments: 0, summary: hypothesis.summary };
const timestamp = "2027-01-01T12:00:00Z";
const record = {
  ...{ id: "c1", name: "Corpus", task: "tagging", status: "in_progress", role: "supervisor", clinic: 1 },
  ...{ revision: 2, version: 1, size: 1, updated: timestamp, items: [item] },
  ...{ readings: [], signatures: [], analysts: [], shared_with: [] },
};
const event = {
  number: 2,
  item: "i1",
  revision: 1,
  created: timestamp,
  text: "tagged",
  changes: [],
  patch: hypothesis,
};
responseBodies
  .set("/api/cases/", { results: [record], next: null })
  .set("/api/cases/c1/", record)
  .set("/api/cases/c1/readings/comparison/", [{ item: "i1", agreed: 1, things: 1, differences: [], copies: [] }])
  .set("/api/cases/c1/readings/conclusions/", [])
  .set("/api/items/i1/snapshot/", { id: "i1", revision: 1, hypothesis })
  .set("/api/items/i1/events/", [event]);

type TaggingProps = WorkspaceProps<typeof hypothesis, { type: "tag"; tag: string }>;

const TaggingWorkspace = (props: TaggingProps) => (
  <button type="button" id="word" onClick={() => props.dispatchAction?.({ type: "tag", tag: "verb" })}>
    {props.hypothesis.things.w1.name} is a {props.hypothesis.things.w1.answer}
  </button>
);

const TaggingReport = () => <p>Tags in {useCase().record.name}</p>;

const taggingTask = defineTask({
  name: "Tagging",
  Icon: Tag,
  itemNoun: "sentence",
  entityNoun: "word",
  uploadPrompt: "Drop in text files.",
  Workspace: createLazyComponent("sentence", async () => ({ default: TaggingWorkspace })),
  Uploader: () => null,
  pages: [{ path: "report", name: "Tag report", Component: TaggingReport }], // karyotyping uses the same path
});

function renderApp(path: string) {
  const container = document.body.appendChild(document.createElement("div"));
  const root = createRoot(container);
  root.render(
    <QueryClientProvider client={queryClient}>
      <TaskRegistryContext value={{ ...TASKS, tagging: taggingTask }}>
        <RouterProvider router={createMemoryRouter(routes, { initialEntries: [path] })} />
      </TaskRegistryContext>
    </QueryClientProvider>,
  );
  onTestFinished(() => {
    root.unmount();
    container.remove();
    queryClient.clear();
  });
  return container;
}

const TIMEOUT_MS = 20_000; // the first render of a lazy page includes its compilation
vi.setConfig({ testTimeout: 2 * TIMEOUT_MS });

test.each([
  ["worklist", "/", ["Corpus", "1 sentence", "Tagging"]],
  ["item page", "/cases/c1", ["fox is a noun", "Add sentences", "Sentences", "Tag report"]],
  ["task page", "/cases/c1/report", ["Tags in Corpus"]],
  ["replay", "/cases/c1/replay/i1", ["fox is a noun", "Step 1"]],
  ["double reading page", "/cases/c1/readings", ["fox is a noun", "on 1 of 1 word"]],
])("the %s renders a third task below one header", async (_, path, expectedTexts) => {
  const container = renderApp(path);
  for (const text of expectedTexts)
    await expect.poll(() => container.textContent, { timeout: TIMEOUT_MS }).toContain(text);
  expect(container.querySelectorAll("header")).toHaveLength(1);
});

test("an action of a third task is posted to the server", async () => {
  const container = renderApp("/cases/c1/items/i1");
  const button = await vi.waitUntil(() => container.querySelector<HTMLElement>("#word"), TIMEOUT_MS);
  button.click();
  const expectedBody = expect.objectContaining({ revision: 1, action: { type: "tag", tag: "verb" } });
  await expect.poll(() => postedBodies, { timeout: TIMEOUT_MS }).toContainEqual(expectedBody);
});
