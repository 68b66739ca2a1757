/** Detects user activity, because the server cannot distinguish the user's requests from the page's polling. */

const INPUT_EVENT_TYPES = ["pointerdown", "pointermove", "keydown", "wheel"];

/** Call `reportActivity` on input to `target`, throttled to `intervalMs` with leading and trailing calls. */
export function watchActivity(target: EventTarget, intervalMs: number, reportActivity: () => void) {
  let [isThrottled, hasUnreportedInput] = [false, false];
  function handleInput() {
    hasUnreportedInput = isThrottled;
    if (isThrottled) return;
    isThrottled = true;
    reportActivity();
    setTimeout(() => {
      isThrottled = false;
      if (hasUnreportedInput) handleInput();
    }, intervalMs);
  }
  for (const eventType of INPUT_EVENT_TYPES)
    target.addEventListener(eventType, handleInput, { capture: true, passive: true });
}
