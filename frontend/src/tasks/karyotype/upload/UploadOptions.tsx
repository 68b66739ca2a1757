import { create } from "zustand";

export const useUploadOptions = create<{ banding?: string; kind?: string }>(() => ({}));

/** Overrides what is detected from subsequent uploads. It is set in advance, so that a drop needs no dialog. */
export function UploadOptions() {
  const { banding = "", kind = "" } = useUploadOptions();
  return (
    <>
      <select
        aria-label="Image type of new cells"
        value={kind}
        onChange={({ target }) => useUploadOptions.setState({ kind: target.value || undefined })}
      >
        <option value="">Detect type</option>
        <option value="spread">Spreads</option>
        <option value="cutouts">Cut-outs</option>
        <option value="sheet">Karyogram sheets</option>
      </select>
      <select
        aria-label="Banding of new cells"
        value={banding}
        onChange={({ target }) => useUploadOptions.setState({ banding: target.value || undefined })}
      >
        <option value="">Detect banding</option>
        <option value="G">G-banded</option>
        <option value="Q">Q-banded</option>
      </select>
    </>
  );
}
