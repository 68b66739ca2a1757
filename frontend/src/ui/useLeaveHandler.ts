import { useEffectEvent, useLayoutEffect } from "react";

/** Call `onLeave` when the component unmounts or the page closes. A focused input gets no blur event in either case. */
export function useLeaveHandler(onLeave: () => void) {
  const handleLeave = useEffectEvent(onLeave);
  useLayoutEffect(() => {
    const listener = () => handleLeave();
    addEventListener("pagehide", listener);
    return () => {
      removeEventListener("pagehide", listener);
      listener();
    };
  }, []);
}
