import { useEffect, useEffectEvent, useState } from "react";

/** Call `onDrop` when files are dropped anywhere in the window, and return whether some are being dragged over it. */
export function useFileDrop(onDrop: (event: DragEvent) => void) {
  const [isDraggingOver, setIsDraggingOver] = useState(false);
  const handleDrag = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    const hasOwnTarget = event.target instanceof Element && event.target.matches("input[type=file]");
    setIsDraggingOver(!hasOwnTarget && event.type === "dragover");
    if (hasOwnTarget) return;
    event.preventDefault(); // otherwise the browser navigates to the file
    if (event.type === "drop") onDrop(event);
  });
  useEffect(() => {
    const controller = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, (event) => handleDrag(event), { capture: true, signal: controller.signal });
    return () => controller.abort();
  }, []);
  return isDraggingOver;
}
