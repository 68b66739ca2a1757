/** Scroll `element` into view. Pass this as the `ref` of a list's current entry. */
export function scrollIntoView(element: HTMLElement | null) {
  element?.scrollIntoView({ block: "nearest" });
}
