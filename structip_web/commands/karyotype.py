"""`structip karyotype`."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import click

from structip_web.commands.output import write_results
from structip_web.commands.progress import track_progress
from structip_web.errors import InputError

if TYPE_CHECKING:  # the libraries are imported on use, so that `--help` is fast
    from structip_web.karyotype.export.drawing import KaryogramFormat
    from structip_web.karyotype.export.records import CaseRecord, CellRecord
    from structip_web.karyotype.input_kind import InputKind
    from structip_web.karyotype.inputs import CellInput
    from structip_web.karyotype.solving import Json
    from structip_web.karyotype.vision.normalization import Banding

INDEX_FILE_NAME = "karyotype.json"

type Box = tuple[float, float, float, float]


class CellError(InputError):
    """The input `name` gave no cell, so the result must say that one is missing."""

    def __init__(self, error: InputError, name: str) -> None:
        super().__init__(str(error))
        self.name = name


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--banding", type=click.Choice(["G", "Q"]), help="Inferred from each image unless given.")
@click.option(
    "--kind", type=click.Choice(["spread", "cutouts", "sheet"]), help="Inferred from the images unless given."
)
@click.option("--region", type=float, nargs=4, metavar="X0 Y0 X1 Y1", help="Analyse only this rectangle of each image.")
@click.option("--acquired-in", metavar="ISCN", help="For an acquired study, the constitutional karyotype: 46,XY.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="A directory for pictures, JSON and a PDF.",
)
@click.option(
    "--format", "file_format", type=click.Choice(["png", "tiff", "svg"]), default="png", help="The karyogram format."
)
def command(
    inputs: Sequence[Path],
    banding: Banding | None,
    kind: InputKind | None,
    region: Box | None,
    acquired_in: str | None,
    as_json: bool,
    output_directory: Path | None,
    file_format: KaryogramFormat,
) -> None:
    """Karyotype spreads, or directories or zips of spreads or of one cell's cut-outs. All inputs form one case.

    An unusable file is reported and skipped, and the exit status is then 1.
    """
    from structip_web.karyotype import cell_iscn
    from structip_web.karyotype.export.records import CaseRecord, FailedCell
    from structip_web.karyotype.export.result import to_json
    from structip_web.karyotype.solving import compute_pooled_hypotheses

    cell_iscn([], acquired_in)  # validates `acquired_in` before the slow analysis
    if output_directory and any(
        path.is_dir() and output_directory.resolve().is_relative_to(path.resolve()) for path in inputs
    ):
        raise click.UsageError("--out is inside an input folder, so the next run would take its pictures for cells.")
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)  # fails before the slow analysis too

    cells, evidences, errors = [], [], []
    for outcome in _analyze_inputs(inputs, banding, kind, region):
        if isinstance(outcome, InputError):
            errors.append(outcome)
            click.echo(f"Error: {outcome}", err=True)
        else:
            cell, evidence = outcome
            cells.append(cell)
            evidences.append(evidence)
            if not as_json:
                iscn = CaseRecord([], acquired_in).format_cell_iscn(cell)
                click.echo(f"{cell.number:>3}  {cell.name}  {iscn}{_format_doubts(cell)}")
    if len(cells) > 1:
        hypotheses = compute_pooled_hypotheses(evidences, [dict(cell.hypothesis) for cell in cells])
        cells = [replace(cell, hypothesis=hypothesis) for cell, hypothesis in zip(cells, hypotheses, strict=True)]

    failures = [error for error in errors if isinstance(error, CellError)]
    failed_cells = [FailedCell(number, error.name, str(error)) for number, error in enumerate(failures, len(cells) + 1)]
    case = CaseRecord(cells, acquired_in, failed_cells=failed_cells)
    result = {**to_json(case), "problems": list(map(str, errors))}
    if output_directory and cells:
        contents = _render_files(case, file_format, inputs[0].resolve().name + (" and others" if inputs[1:] else ""))
        result["files"] = list(contents)
        write_results(
            output_directory, contents | {INDEX_FILE_NAME: json.dumps(result).encode()}, INDEX_FILE_NAME, inputs
        )
    if as_json or cells:
        click.echo(json.dumps(result) if as_json else _format_summary(result, output_directory))
    if errors:
        raise SystemExit(1)


def _group_inputs(inputs: Sequence[Path], kind: InputKind | None) -> Iterator[CellInput | InputError]:
    """Group files into cells as an upload does. Consecutive files from one directory may be one cell's cut-outs."""
    from structip_web.imaging import load_source, read_sources
    from structip_web.karyotype.inputs import group_files

    for (_, directory), paths in groupby(inputs, lambda path: (path.is_dir(), path if path.is_dir() else path.parent)):
        sources, directory_name = [], ""
        for path in paths:
            directory_name = path.resolve().name if path.is_dir() else ""
            try:
                sources += read_sources(path) if path.is_dir() else [load_source(path)]
            except InputError as error:
                yield CellError(error, path.name)
        for outcome in group_files(sources, kind, PurePosixPath(directory.as_posix()), directory_name):
            if isinstance(outcome, InputError):
                names = [source.name for source in sources if source.name in str(outcome)]
                outcome = CellError(outcome, max(names, key=len, default=directory_name or "unnamed"))
            yield outcome


def _analyze_inputs(
    inputs: Sequence[Path], banding: Banding | None, kind: InputKind | None, region: Box | None
) -> Iterator[tuple[CellRecord, Json] | InputError]:
    from structip_web.karyotype.inputs import disambiguate_names

    names_by_fingerprint: dict[str, str] = {}
    for cell_input in disambiguate_names(_group_inputs(inputs, kind)):
        if isinstance(cell_input, InputError):
            yield cell_input
        elif original_name := names_by_fingerprint.get(cell_input.fingerprint):
            yield InputError(
                f"{cell_input.name} is the same as {original_name}, so it was left out: it would fake a clone."
            )
        else:
            try:
                yield _analyze_cell(cell_input, len(names_by_fingerprint) + 1, banding, kind, region)
                names_by_fingerprint[cell_input.fingerprint] = cell_input.name
            except InputError as error:
                yield CellError(error, cell_input.name)


def _analyze_cell(
    cell_input: CellInput, number: int, banding: Banding | None, input_kind: InputKind | None, region: Box | None
) -> tuple[CellRecord, Json]:
    """Return the cell, solved by itself, and its evidence."""
    from structip_web.karyotype.evidence import build_evidence, encode_picture
    from structip_web.karyotype.export.records import CellRecord, read_cell_image
    from structip_web.karyotype.inputs import analyze_files
    from structip_web.karyotype.solving import compute_hypothesis

    cell, kind = analyze_files(cell_input.files, banding, input_kind, [region[:2], region[2:]] if region else None)
    evidence = build_evidence(cell, kind)
    source = cell_input.files[0] if kind == "spread" else encode_picture(cell.image)  # as in the web app
    read_image = partial(read_cell_image, source, evidence["image"])
    return CellRecord(number, cell_input.name, compute_hypothesis(evidence, {}), read_image, cell.model), evidence


def _render_files(case: CaseRecord, file_format: KaryogramFormat, title: str) -> dict[str, bytes]:
    from structip_web.karyotype.export import tables
    from structip_web.karyotype.export.karyogram import render_karyogram, render_partial_karyogram
    from structip_web.karyotype.export.outlines import render_outlines
    from structip_web.karyotype.export.report import render_report

    files = {}
    for cell in track_progress(case.included_cells, "Drawing"):
        stem = re.sub(r"[^\w-]+", "_", f"{cell.number}-{PurePosixPath(cell.name).stem[:50]}")
        files[f"{stem}-karyogram.{file_format}"] = render_karyogram(case, cell, file_format)
        if cell.rearrangements:
            files[f"{stem}-partial.{file_format}"] = render_partial_karyogram(case, cell, file_format)
        files[f"{stem}-outlines.png"] = render_outlines(cell)
    files |= {"cells.csv": tables.write_cells_csv(case), "chromosomes.csv": tables.write_chromosomes_csv(case)}
    return files | {"report.pdf": render_report(case, title)}


def _format_doubts(cell: CellRecord) -> str:
    """Return the counts of the objects that may change the string of `cell`, or "" if there are none."""
    from structip_web.karyotype.vision.strays import STRAY_PREFIX

    counts = {
        "to check": cell.doubtful_count,
        "set aside": sum(STRAY_PREFIX in entity["name"] for entity in cell.hypothesis["things"].values()),
        "unexplained": len(cell.hypothesis["unexplained"]),
    }
    text = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    return f"  ({text})" if text else ""


def _format_summary(result: dict[str, Any], output_directory: Path | None) -> str:
    lines = ["", f"Result: {result['iscn'] or 'none found'}"]
    for key, title in (("other_findings", "In too few cells to make a clone"), ("unconfirmed", "Suggested")):
        if groups := result[key]:
            descriptions = (f"{group['text']} (cell {', '.join(map(str, group['cells']))})" for group in groups)
            lines.append(f"{title}: {'; '.join(descriptions)}.")
    if result["iscn"]:
        lines += [f"Provisional. {' '.join(result['provisional'])}", result["mosaicism_note"], result["scope"]]
    if output_directory:
        lines.append(f"Wrote {INDEX_FILE_NAME} and {len(result['files'])} more files to {output_directory}.")
    elif result["iscn"]:
        lines.append("Add --out DIR for the karyograms, tables and a report.")
    return "\n".join(lines)
