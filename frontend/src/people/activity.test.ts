import { afterEach, expect, test, vi } from "vitest";
import { watchActivity } from "./activity";

afterEach(() => vi.useRealTimers());

test("a burst of input is reported at its start and its end, and nothing is reported while idle", () => {
  vi.useFakeTimers();
  const [target, reportActivity] = [new EventTarget(), vi.fn()];
  watchActivity(target, 1000, reportActivity);
  vi.advanceTimersByTime(10_000);
  expect(reportActivity).toHaveBeenCalledTimes(0);
  for (const eventType of ["keydown", "pointermove", "wheel"]) target.dispatchEvent(new Event(eventType));
  expect(reportActivity).toHaveBeenCalledTimes(1);
  vi.advanceTimersByTime(10_000);
  expect(reportActivity).toHaveBeenCalledTimes(2);
});
