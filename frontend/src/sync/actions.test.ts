import { expect, test, vi } from "vitest";

// Version 0.1.0 wrote these keys and records. Browsers may still hold them, so do not update them.
const STORED_ENTRIES = {
  "outbox:/lab/7:a1":
    '{"id":"a1","case":"c1","item":"i1","itemName":"Cell 1","revision":3,"action":{"type":"undo"},"order":1798761600001}',
  "outbox:/lab/7:a0":
    '{"id":"a0","case":"c1","item":"i1","itemName":"Cell 1","revision":2,"action":{"type":"redo"},"order":1798761600000,"refusal":"Nothing to redo."}',
};

vi.setConfig({ testTimeout: 60_000 }); // the import inside the test includes its compilation

test("on startup, a pending entry stored by version 0.1.0 is sent and a rejected one is retained", async () => {
  document.body.innerHTML = '<script id="start" type="application/json">{"prefix": "/lab", "me": {"id": 7}}</script>';
  for (const [key, value] of Object.entries(STORED_ENTRIES)) localStorage.setItem(key, value);
  const requests: [path: string, body: unknown][] = [];
  vi.stubGlobal("fetch", async (request: Request) => {
    requests.push([new URL(request.url).pathname, await request.json()]);
    return Response.json({ number: 0 });
  });

  const { outbox } = await import("./actions");

  await expect.poll(() => localStorage.getItem("outbox:/lab/7:a1")).toBeNull();
  expect(requests).toEqual([
    ["/lab/api/items/i1/actions/", { id: "a1", revision: 3, action: { type: "undo" }, author: 7 }],
  ]);
  expect(outbox.readEntries()).toMatchObject([{ id: "a0", itemName: "Cell 1", refusal: "Nothing to redo." }]);
});
