"""Inserts figures into a typeset PDF, because Typst holds the decoded pixels of all of a document's figures at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from tempfile import TemporaryFile
from zipfile import ZipFile

import pikepdf

from structip_web.karyotype.export.typesetting import render_template


class FigureStore:
    """Keeps one-page PDF files on disk. In a document, an image of n x 1 pixels is the placeholder of the nth."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive

    def add_figure(self, svg: str, width: int) -> int:
        """Typeset `svg`, and return its number, from 1."""
        number = len(self._archive.infolist()) + 1
        figure = render_template("picture.typ", {"svg": svg, "width": width}, "pdf", pdf_tags=False)
        self._archive.writestr(str(number), figure)
        return number

    def fill_placeholders(self, document: bytes) -> bytes:
        """Return `document` with each figure stretched over its placeholder. Tags and page numbers are unchanged."""
        with pikepdf.open(BytesIO(document)) as pdf, TemporaryFile() as output:
            for page in pdf.pages:
                for name, image in page.get_images(recursive=False).items():
                    if image.Height == 1 and image.Filter != pikepdf.Name.DCTDecode:
                        page.resources.XObject[name] = self._import_figure(pdf, int(image.Width))
            pdf.save(output, deterministic_id=True)
            output.seek(0)
            return output.read()

    def _import_figure(self, pdf: pikepdf.Pdf, number: int) -> pikepdf.Object:
        """Copy a figure into `pdf`, as a form that fills the unit square, as an image does."""
        with pikepdf.open(BytesIO(self._archive.read(str(number)))) as source:
            form = source.pages[0].as_form_xobject()
            form.write(form.read_bytes())  # qpdf would otherwise read the content after `source` is closed
            figure = pdf.copy_foreign(form)
        bounds = pikepdf.Rectangle(pikepdf.Array(figure.BBox.as_list()))
        figure.Matrix = pikepdf.Matrix().scaled(1 / bounds.width, 1 / bounds.height).as_array()
        return figure


@contextmanager
def open_figure_store() -> Iterator[FigureStore]:
    with TemporaryFile() as file, ZipFile(file, "w") as archive:  # the file has no name, so a crash leaves no image
        yield FigureStore(archive)
