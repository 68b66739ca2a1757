import { expect, test } from "vitest";
import { assignProducts, changeKind, type Draft, formatDraft, KINDS, type Kind, parseDraft } from "./draft";

const DRAFT: Draft = {
  kind: "ins",
  sites: [
    { label: "22", bands: ["q13", "p11.2"] },
    { label: "14", bands: ["q32", "q22"] },
  ],
};
const EXPECTED_STRINGS: Record<Kind, string> = {
  t: "t(14;22)(q32;q13)",
  der: "der(22)t(14;22)(q32;q13)",
  rob: "der(14;22)(q10;q10)",
  terminalDel: "del(22)(q13)",
  interstitialDel: "del(22)(p11.2q13)",
  dup: "dup(22)(p11.2q13)",
  inv: "inv(22)(p11.2q13)",
  ins: "ins(22;14)(q13;q22q32)",
  i: "i(22)(q10)",
  idic: "idic(22)(q13)",
  dic: "dic(14;22)(q32;q13)",
  r: "r(22)(p11.2q13)",
  add: "add(22)(q13)",
};

test.each(Object.keys(KINDS) as Kind[])("%s is written in ISCN's order, and is parsed back", (kind) => {
  const text = formatDraft(changeKind(DRAFT, kind));
  const parsedDraft = parseDraft(text) as Draft;
  expect([text, parsedDraft.kind, formatDraft(parsedDraft)]).toEqual([EXPECTED_STRINGS[kind], kind, text]);
});

test("an incomplete draft has no string, and other strings have no draft", () => {
  expect(formatDraft(changeKind({ sites: [] }, "t", ["9", "22"]))).toBe("");
  for (const text of ["t(9;22)", "t(9;23)(q34;q11)", "t(2;9;22)(p13;q34;q11.2)", "der(9)del(9)(q22)", "mar"])
    expect(parseDraft(text), text).toBeUndefined();
});

test("products are assigned from the selection, and a homologue is never chosen for the user", () => {
  const labelsById = { a: "9", b: "22", c: "22", m: "mar" };
  expect(assignProducts(["9", "22"], [], ["b", "a"], labelsById)).toEqual(["a", "b"]);
  expect(assignProducts(["9", "22"], [], ["a"], labelsById)).toEqual(["a", undefined]);
  expect(assignProducts(["9", "22"], [undefined, "c"], ["a", "b"], labelsById)).toEqual(["a", "c"]);
  expect(assignProducts(["9", "22"], [], ["a", "m"], labelsById)).toEqual(["a", "m"]);
  expect(assignProducts(["9", "22"], [], ["m"], labelsById)).toEqual([undefined, undefined]);
});
