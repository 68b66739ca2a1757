import { useQuery } from "@tanstack/react-query";
import { useLayoutEffect, useMemo, useRef, useState } from "react";
import { getPictureUrl } from "../../../api/client";
import type { Cell } from "./cell";
import type { CellImage } from "./pixels";

/** Load a cell's image, with the metadata that is needed to extract its chromosomes. */
export function useCellImage(item: string, cell?: Cell) {
  const query = useQuery({
    queryKey: ["cell picture", item],
    async queryFn() {
      const image = new Image();
      image.src = getPictureUrl(item, "cell.webp");
      await image.decode().catch(() => Promise.reject(new Error("The cell's picture did not arrive.")));
      return image;
    },
    staleTime: Number.POSITIVE_INFINITY,
  });
  const image = query.data;
  const { size, levels, banding } = cell ?? {};
  const cellImage = useMemo(
    (): CellImage | undefined => image && size && levels && banding && { image, size, levels, banding },
    [image, size, levels, banding],
  );
  return { query, cellImage };
}

/** Track the size of the element given `ref`. It is 0 by 0 until the element is mounted. */
export function useElementSize() {
  const ref = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const updateSize = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(updateSize);
    observer.observe(element);
    updateSize();
    return () => observer.disconnect();
  }, []);
  return { ref, ...size };
}
