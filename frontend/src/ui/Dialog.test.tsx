import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { queryClient } from "../api/client";
import { FormDialog } from "./Dialog";

test("a form that is submitted twice sends one request, and can be submitted again after an error", async () => {
  const onSubmit = vi.fn(() => Promise.reject(new Error("Request failed.")));
  const root = createRoot(document.body.appendChild(document.createElement("div")));
  onTestFinished(() => root.unmount());
  root.render(
    <QueryClientProvider client={queryClient}>
      <FormDialog title="Invite" submitLabel="Make link" onSubmit={onSubmit} onClose={() => {}}>
        <input name="note" />
      </FormDialog>
    </QueryClientProvider>,
  );
  const options = { timeout: 20_000 };
  const form = await vi.waitUntil(() => document.querySelector("form"), options);
  form.requestSubmit();
  form.requestSubmit();
  await expect.poll(() => form.textContent, options).toContain("Request failed.");
  expect(onSubmit).toHaveBeenCalledTimes(1);
  form.requestSubmit();
  await expect.poll(() => onSubmit.mock.calls.length, options).toBe(2);
}, 60_000);
