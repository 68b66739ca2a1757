import "./rearrangement.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { isTransientError } from "../../../api/client";
import { Button } from "../../../ui/Button";
import { Dialog } from "../../../ui/Dialog";
import { Field, Options } from "../../../ui/Field";
import type { BandLevel } from "../model/bands";
import { DISCARDED, estimateProducts, getLabelsById, type Product, sortChromosomes } from "../model/cell";
import { usePreferences, type WorkspaceState } from "../useWorkspaceState";
import { BreakpointPicker } from "./BreakpointPicker";
import {
  assignProducts,
  changeKind,
  type Draft,
  formatDraft,
  ISCN_CLASSES,
  KINDS,
  type Kind,
  parseDraft,
} from "./draft";
import { ProductsFigure } from "./ProductsFigure";
import { createProductsQuery } from "./queries";

const MAX_ISCN_LENGTH = 200;
const BAND_LEVEL_OPTIONS = { 400: "400 bands", 550: "550 bands", 850: "850 bands" };
const SITE_TITLES: Partial<Record<Kind, string[]>> = { der: ["Centromere", "Donor"], ins: ["Recipient", "Donor"] };

/** Fetch the products of `iscn`. While the server is unreachable, they are estimated and have no segments. */
function useProducts(iscn: string) {
  const query = useQuery({ ...createProductsQuery(iscn), enabled: Boolean(iscn), placeholderData: keepPreviousData });
  const isOffline = isTransientError(query.error);
  const isCurrent = query.isSuccess && !query.isPlaceholderData;
  return {
    products: iscn ? (query.data?.products ?? estimateProducts(iscn)) : [],
    /** The products that would be recorded. While a request is in flight, `products` are those of the previous string. */
    currentProducts: isCurrent ? query.data.products : estimateProducts(iscn),
    normalisedIscn: isCurrent ? query.data.iscn : iscn,
    error: query.error && !isOffline ? query.error.message : undefined,
    isOffline,
    isLoading: Boolean(iscn) && !isCurrent && !query.error,
  };
}

/** Records a rearrangement on the selected chromosomes, from a kind and breakpoints or from typed ISCN. */
export function Editor({ workspace }: { workspace: WorkspaceState }) {
  const { chromosomes, cellImage } = workspace;
  const bandLevel = usePreferences((preferences) => preferences.bandLevel);
  // Frozen, so that a colleague's action cannot change the form.
  const [{ record, preferredIds, preferredLabels }] = useState(() => {
    const record = workspace.chromosome?.rearrangement;
    const preferredIds = [
      ...new Set([...(record?.chromosomes ?? []), workspace.selectedId ?? "", ...workspace.extraSelectedIds]),
    ];
    const labels = preferredIds.map((id) => chromosomes[id]?.answer ?? "");
    return { record, preferredIds, preferredLabels: labels.filter((label) => ISCN_CLASSES.includes(label)) };
  });
  const emptyDraft = changeKind({ sites: [] }, "t", preferredLabels);
  const [{ text, draft }, setForm] = useState<{ text: string; draft?: Draft }>({
    text: record?.iscn ?? "",
    draft: record ? parseDraft(record.iscn) : emptyDraft,
  });
  const setDraft = (newDraft: Draft) => setForm({ draft: newDraft, text: formatDraft(newDraft) });
  const [submittedText, setSubmittedText] = useState<string>();
  const [isTyping, setIsTyping] = useState(false);
  const { products, currentProducts, normalisedIscn, error, isOffline, isLoading } = useProducts(text.trim());

  // Keyed by class and occurrence, so that a choice survives a change of kind or breakpoints.
  const [chosenIds, setChosenIds] = useState<Record<string, string>>({});
  const getKeys = (list: Product[]) =>
    list.map(({ label }, index) => `${label}.${list.slice(0, index).filter((other) => other.label === label).length}`);
  const entries = sortChromosomes(chromosomes).filter(
    ([id, { answer }]) => answer !== DISCARDED || preferredIds.includes(id),
  );
  const assignIds = (list: Product[]) =>
    assignProducts(
      list.map(({ label }) => label),
      getKeys(list).map((key) => chosenIds[key]),
      preferredIds,
      getLabelsById(entries),
    );
  const draftLabels = draft?.sites
    .slice(0, draft.kind === "t" || draft.kind === "ins" ? 2 : 1)
    .map(({ label }) => label);
  const placeholders = (draftLabels ?? preferredLabels)
    .filter(Boolean)
    .map((label) => ({ name: `der(${label})`, label, segments: [] }));
  const shownProducts = products.length && !error ? products : placeholders;
  const shownIds = assignIds(shownProducts);
  function chooseChromosome(productIndex: number, id: string) {
    const otherChoices = Object.entries(chosenIds).filter(([, chosenId]) => chosenId !== id);
    setChosenIds({ ...Object.fromEntries(otherChoices), [getKeys(shownProducts)[productIndex] ?? ""]: id });
  }

  const productIds = assignIds(currentProducts);
  const unassignedProduct = currentProducts[productIds.indexOf(undefined)];
  const replacedRecord = productIds
    .map((id) => chromosomes[id ?? ""]?.rearrangement)
    .find((other) => other?.confirmed && other.iscn !== record?.iscn);
  const canRecord = currentProducts.length > 0 && !error && !unassignedProduct;
  const closeEditor = () => workspace.setIsEditingStructure(false);
  function submitRecord() {
    setIsTyping(false);
    setSubmittedText(isLoading ? text : undefined);
    if (!canRecord || isLoading) return;
    const ids = productIds.flatMap((id) => id ?? []);
    // The new record replaces the edited one only if they share a chromosome.
    if (record && !record.chromosomes.some((id) => ids.includes(id)))
      workspace.dispatchAction?.({ type: "reject", chromosomes: record.chromosomes });
    workspace.dispatchAction?.({ type: "rearrange", iscn: normalisedIscn, chromosomes: ids });
    workspace.setExtraSelectedIds([]);
    if (!ids.includes(workspace.selectedId ?? "")) workspace.selectEntity(ids[0] ?? null);
    closeEditor();
  }

  // Enter can precede the server's response to the last keystroke.
  useEffect(() => void (submittedText === text && !isLoading && submitRecord()), [isLoading]);

  function getHint() {
    if (!text.trim()) return "Choose the classes and click each breakpoint, or type the rearrangement.";
    if (unassignedProduct) return `Click the chromosome that is ${unassignedProduct.name}, or choose it in the list.`;
    if (replacedRecord) return `This replaces ${replacedRecord.iscn}.`;
    if (isOffline) return "The server cannot be reached. It will check and draw this once it is back.";
  }
  // An incomplete string is not reported as an error while it is being typed.
  const shownError = error && (!isTyping || /\)\(.*\)$/.test(text.trim())) ? error : undefined;
  return (
    <Dialog title={record ? "Edit the rearrangement" : "Record a rearrangement"} wide onClose={closeEditor}>
      <form
        className="cell-editor"
        data-banding={cellImage.banding}
        aria-busy={isLoading}
        onSubmit={(event) => {
          event.preventDefault();
          submitRecord();
        }}
        // Enter submits from a select or a breakpoint too, as it does from the text field.
        onKeyDown={(event) => {
          if (event.key !== "Enter" || !(event.target as Element).matches("select, [role=slider]")) return;
          event.preventDefault();
          submitRecord();
        }}
      >
        <div className="cell-editor-fields">
          <Field label="ISCN">
            <input
              type="text"
              value={text}
              placeholder="t(9;22)(q34;q11.2)"
              maxLength={MAX_ISCN_LENGTH}
              spellCheck={false}
              autoCapitalize="off"
              autoComplete="off"
              aria-invalid={Boolean(shownError)}
              autoFocus
              onChange={({ target: { value } }) => {
                setIsTyping(true);
                setForm({ text: value, draft: value.trim() ? parseDraft(value) : emptyDraft });
              }}
              onBlur={() => setIsTyping(false)}
            />
          </Field>
          <Field label="Kind">
            <select
              value={draft?.kind ?? ""}
              onChange={({ target }) =>
                setDraft(changeKind(draft ?? emptyDraft, target.value as Kind, preferredLabels))
              }
            >
              {!draft && <option value="">As typed</option>}
              <Options options={KINDS} />
            </select>
          </Field>
          <Field label="Resolution">
            <select
              value={bandLevel}
              onChange={({ target }) => usePreferences.setState({ bandLevel: target.value as BandLevel })}
            >
              <Options options={BAND_LEVEL_OPTIONS} />
            </select>
          </Field>
        </div>
        <div className="cell-editor-panes">
          {draft?.sites.map((site, index) => (
            <BreakpointPicker
              key={index}
              {...{ bandLevel, site }}
              title={SITE_TITLES[draft.kind]?.[index] ?? (index ? "Partner" : "Class")}
              breakCount={KINDS[draft.kind].breakCounts[index] ?? 0}
              isInverted={cellImage.banding === "Q"}
              onChange={(newSite) => setDraft({ ...draft, sites: draft.sites.with(index, newSite) })}
            />
          ))}
          <div className="cell-editor-preview">
            <div className="row">
              {shownProducts.map(({ name }, index) => (
                <label key={index} className="row">
                  {name} is
                  <select
                    value={shownIds[index] ?? ""}
                    onChange={({ target }) => chooseChromosome(index, target.value)}
                  >
                    {!shownIds[index] && <option value="">not chosen</option>}
                    <Options
                      options={entries.map(([id, chromosome]) => ({
                        id,
                        name: `${chromosome.answer}: ${chromosome.name}`,
                      }))}
                    />
                  </select>
                </label>
              ))}
            </div>
            <ProductsFigure
              {...{ cellImage, chromosomes }}
              products={shownProducts.map((product, index) => ({ ...product, id: shownIds[index] }))}
              onChoose={chooseChromosome}
            />
          </div>
        </div>
        <div className="row">
          <p
            className={shownError ? "spacer cell-editor-error" : "spacer muted"}
            role={shownError ? "alert" : "status"}
          >
            {shownError ?? getHint()}
          </p>
          <Button onPress={closeEditor}>Cancel</Button>
          <Button variant="primary" type="submit" isDisabled={!canRecord && !isLoading}>
            Record
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
