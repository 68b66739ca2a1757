"""Adapts the library's file grouping and analysis to the task protocol."""

from collections.abc import Iterator, Sequence

from structip_web.errors import InputError
from structip_web.imaging import Source
from structip_web.interaction.protocol import Analysis, ItemUpload
from structip_web.karyotype.cell import Cell
from structip_web.karyotype.evidence import build_evidence, encode_picture
from structip_web.karyotype.hypothesis import CellKind
from structip_web.karyotype.input_kind import InputKind
from structip_web.karyotype.inputs import analyze_files, disambiguate_names, group_files
from structip_web.karyotype.vision.normalization import Banding
from structip_web.tasks.karyotype import UPLOAD_ROLE


def group_uploads(sources: Sequence[Source], kind: InputKind | None = None) -> Iterator[ItemUpload | InputError]:
    for result in disambiguate_names(group_files(sources, kind)):
        if isinstance(result, InputError):
            yield result
        else:
            yield ItemUpload(result.name, {UPLOAD_ROLE: result.files}, result.fingerprint)


def analyse_upload(sources: Sequence[Source], banding: Banding | None, kind: InputKind | None = None) -> Analysis:
    return build_analysis(*analyze_files(sources, banding, kind))


def build_analysis(cell: Cell, kind: CellKind = "spread") -> Analysis:
    return Analysis(build_evidence(cell, kind), [encode_picture(cell.image)], cell.model)
