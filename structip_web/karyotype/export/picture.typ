// Renders an SVG on a page of the same size.
#let data = json(bytes(sys.inputs.data))
#set page(width: data.width * 1pt, height: auto, margin: 0pt)
#set text(font: "Noto Sans")
#image(bytes(data.svg), format: "svg", width: 100%)
