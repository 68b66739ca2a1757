import { expect, test } from "vitest";
import { matchesBinding } from "./keys";

test.each([
  ["[Shift]+ArrowUp", [true, true]],
  ["Shift+ArrowUp", [false, true]],
  ["ArrowUp", [true, false]],
])("%s, without Shift and with it", (binding, expected) => {
  const events = [false, true].map((shiftKey) => new KeyboardEvent("keydown", { key: "ArrowUp", shiftKey }));
  expect(events.map((event) => matchesBinding(event, binding))).toEqual(expected);
});
