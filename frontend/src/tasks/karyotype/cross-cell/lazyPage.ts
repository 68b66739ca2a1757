import { createLazyComponent } from "../../../ui/lazyComponent";

/** The workspace prefetches this page, so that it opens during an outage. */
export const LazyCrossCellPage = createLazyComponent("rearrangements", () => import("./CrossCellPage"));
