#let data = json(bytes(sys.inputs.data))
#let (result, versions) = (data.result, data.versions)
#let current = versions.last()
#let is-draft = current.signer == ""
#let (muted, border, alert) = (rgb("#525a68"), 0.5pt + rgb("#c9cdd4"), rgb("#9a3412"))

#let format-count(count, noun) = str(count) + " " + noun + if count != 1 { "s" }
#let small(body) = text(8pt, muted, body)
// Isolates user text, so that its writing direction does not affect the surrounding sentence.
#let isolate-direction(string) = "\u{2068}" + string + "\u{2069}"
#let allow-breaks(string) = isolate-direction(string).clusters().chunks(20).map(part => part.join()).join("\u{200b}")
#let paragraph(string) = {
  let is-rtl = string.contains(regex("^\P{L}*[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}]"))
  block(text(dir: if is-rtl { rtl } else { ltr }, string))
}
#let paragraphs(string) = for line in string.split("\n").filter(line => line.trim() != "") { paragraph(line) }
#let karyotype(string) = string.matches(regex("[^,/]{1,40}[,/]?|[,/]")).map(part => box(part.text)).join()
#let callout(title, lines) = block(width: 100%, inset: 7pt, radius: 2pt, fill: rgb("#fdf2dc"))[
  #strong(title)
  #for line in lines [\ #line]
]
#let fields(..rows) = grid(
  columns: (30mm, 1fr), row-gutter: 7pt,
  ..rows.pos().map(((name, value)) => (text(muted, name), value)).flatten(),
)
#let group-table(name, groups) = table(
  columns: (1fr, 18mm, 1.4fr),
  table.header(small(name), small[Cells], small[Which]),
  ..groups.map(group => (karyotype(group.text), str(group.cells.len()), group.cells.map(str).join(", "))).flatten(),
)

#set document(title: "Karyotype report: " + data.title + if is-draft { " (DRAFT)" })
#set text(9.5pt, rgb("#1b1f26"), font: "Noto Sans", lang: "en", hyphenate: false)
#set par(spacing: 0.9em)
#set block(spacing: 0.9em)
#set table(stroke: (_, _) => (bottom: border), inset: (left: 0pt, right: 6pt, y: 4pt))
#show heading: set text(10.5pt)
#show heading: set block(above: 16pt, below: 8pt)
// Allows line breaks in a long run without spaces, which would otherwise overflow the page.
#show regex("[!-~\p{Latin}\p{Cyrillic}\p{Greek}]{41,}"): run => run.text.clusters().chunks(8).map(part => box(part.join())).join()
#set page(
  "a4",
  margin: (x: 20mm, top: 24mm, bottom: 22mm),
  header: small(grid(
    columns: (1fr, auto), column-gutter: 12pt,
    isolate-direction(data.title.clusters().slice(0, calc.min(data.title.clusters().len(), 60)).join(default: "")),
    [#if data.synthetic [Synthetic data · ]Version #current.number · #if is-draft { text(alert)[*DRAFT*, not signed] } else [Signed]],
  )),
  footer: context small[
    StructIP is for research and teaching, not for diagnosis. #h(1fr) Page #counter(page).display("1 of 1", both: true)
  ],
  foreground: if is-draft { rotate(-40deg, text(120pt, rgb("#80808020"), weight: "bold")[DRAFT]) },
)

#text(18pt, weight: "bold", if current.number > 1 [Amended karyotype report] else [Karyotype report])
#v(6pt)

#fields(
  ("Case", paragraph(data.title)),
  ..data.details.map(((name, value)) => (name, paragraphs(value))),
  ..if current.amendment != "" { (("Amendment", paragraphs(current.amendment)),) },
)

= Result
#block(width: 100%, inset: 10pt, radius: 2pt, stroke: border)[
  #text(15pt, weight: "bold", if result.iscn == "" [No result] else { karyotype(result.iscn) })

  #small(if result.edited [
    ISCN 2024, written by a person. The cells alone give #karyotype(if result.automatic == "" { "no result" } else { result.automatic }).
  ] else [ISCN 2024. #result.scope])
]
#if result.provisional != () { callout("Provisional", result.provisional) }
#if data.disagreements != () { callout("The string disagrees with the cells", data.disagreements) }
#if data.unchecked != () { callout("Not checked against the cells", data.unchecked) }

#let tally = result.tally
#format-count(tally.counted, "cell") counted, #tally.analysed analysed, #tally.karyotyped karyotyped and #tally.excluded excluded.
#if tally.failed > 0 [#format-count(tally.failed, "cell") could not be analysed.]
#result.mosaicism_note

#if result.lines.len() > 1 [
  = Cell lines
  #group-table("Line", result.lines)
]
#if result.other_findings != () [
  = Other findings, in too few cells to make a clone
  #group-table("Finding", result.other_findings)
]
#if result.unconfirmed != () [
  = Suggested by the model, not confirmed
  #group-table("Suggestion", result.unconfirmed)
]

= Interpretation
#if data.interpretation.trim() == "" { text(muted)[None given.] } else { paragraphs(data.interpretation) }

= Signatures
#for version in versions.rev() {
  let is-signed = version.signer != ""
  let name = "Version " + str(version.number)
  block(fields((name, {
    if is-signed [
      #strong(isolate-direction(version.signer)) · #version.meaning · #version.time
      #if version.analysts != () [\ Analysed by #version.analysts.map(isolate-direction).join(", ").]
      #if version.self_signed [\ #text(alert)[*Self-signed*: the signer also worked on this case.]]
    ] else [Not signed. This is a draft.]
    if version.amendment != "" [\ Amended because: #isolate-direction(version.amendment)]
    if versions.any(later => later.number > version.number and later.signer != "") [\ Superseded by version #(version.number + 1).]
    if is-signed [\ #small(version.log_reference)]
  })))
}

#if result.cells != () or data.failed_cells != () [
  = Cells
  #set text(8.5pt)
  #table(
    columns: (9mm, 1.2fr, 12mm, 1.6fr, 13mm, 0.8fr, 15mm),
    table.header(..([Cell], [Image], [Count], [Karyotype], [Bands], [Use], [Checked]).map(small)),
    ..(result.cells + data.failed_cells).sorted(key: cell => cell.number).map(cell => (
      str(cell.number),
      {
        allow-breaks(cell.name)
        for (name, key) in (("Culture", "culture"), ("Slide", "slide")) {
          if cell.at(key, default: "") != "" [\ #small[#name #allow-breaks(cell.at(key))]]
        }
      },
      ..if "total" in cell {(
        str(cell.total),
        karyotype(cell.iscn),
        if cell.total > 0 [#if cell.band_resolution_estimated [\~]#cell.band_resolution] else [],
        [#cell.use#if cell.reason != "" [: #isolate-direction(cell.reason)]],
        if cell.checked [yes] else [no],
      )} else {
        (table.cell(colspan: 5)[Could not be analysed: #isolate-direction(cell.reason)],)
      },
    )).flatten(),
  )

  #if data.models != () { small[Labels were proposed by model #data.models.join(", ").] }
]

#if data.partials != () [= Partial karyograms]
#for partial in data.partials {
  block(breakable: false, above: 14pt)[
    #strong(karyotype(partial.iscn)) #h(6pt) #small[Cell #partial.number]
    #image(bytes(partial.svg), format: "svg", width: calc.min(partial.width * 0.19mm, 170mm), alt: "Partial karyogram, " + partial.iscn)
  ]
}

#if data.karyograms != () [= Karyograms]
#for cell in data.karyograms {
  block(breakable: false, above: 14pt)[
    *Cell #cell.number* #h(6pt) #karyotype(cell.iscn) \ #small(cell.warnings)
    // A placeholder, which figures.py replaces.
    #let unit = calc.min(170mm / cell.width, 101mm / cell.height)
    #block(width: 100%, height: 101mm, align(center + horizon, image(
      bytes((255,) * cell.figure), format: (encoding: "luma8", width: cell.figure, height: 1),
      width: cell.width * unit, height: cell.height * unit, fit: "stretch", alt: "Karyogram, " + cell.iscn,
    )))
  ]
  for note in cell.notes { block(text(8.5pt, note)) }
}
