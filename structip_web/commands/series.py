"""The `structip series` command."""

import json
from pathlib import Path
from typing import Any

import click

from structip_web.commands.match import KINDS
from structip_web.commands.matching_options import (
    INPUT_FILE,
    NOT_ALIGNED_EXIT_STATUS,
    format_error,
    output_directory_option,
    unit_option,
)
from structip_web.commands.output import write_results
from structip_web.commands.progress import track_progress

REPORT_FILE_NAME = "series.json"


@click.command()
@click.argument("images", nargs=-1, required=True, type=INPUT_FILE, metavar="IMAGE...")
@output_directory_option
@click.option("--reference", type=INPUT_FILE, help="The image whose frame is kept. By default, the middle one.")
@click.option(
    "--pairs",
    "pair_files",
    type=(INPUT_FILE, INPUT_FILE, INPUT_FILE),
    multiple=True,
    metavar="MOVING FIXED FILE",
    help="Known correct pairs between two neighbouring images. May be repeated.",
)
@click.option("--kind", type=click.Choice(["auto", *KINDS]), default="auto", help="The transform to fit.")
@unit_option
def command(
    images: tuple[Path, ...],
    output_directory: Path,
    reference: Path | None,
    pair_files: tuple[tuple[Path, Path, Path], ...],
    kind: str,
    unit: str,
) -> None:
    """Bring serial sections, given in order, into the frame of one of them.

    If an image cannot be aligned, it is bypassed and the exit status is 3.
    """
    from structip_web.matching.series.batch import register_files

    report, files = register_files(
        images, reference, pair_files, kind=kind, unit=unit, track=lambda steps: track_progress(steps, "Matching")
    )
    report["files"] = [file.name for file in files]
    contents = {file.name: file for file in files} | {REPORT_FILE_NAME: json.dumps(report, indent=2).encode()}
    write_results(output_directory, contents, REPORT_FILE_NAME, [*images, *(paths[2] for paths in pair_files)])
    click.echo(_format_summary(report, output_directory))
    if not all(section["aligned"] for section in report["sections"]):
        raise SystemExit(NOT_ALIGNED_EXIT_STATUS)


def _format_summary(report: dict[str, Any], output_directory: Path) -> str:
    aligned_count = sum(section["aligned"] for section in report["sections"])
    lines = [f"Aligned {aligned_count} of {len(report['sections'])} images to {report['reference']}."]
    for link in report["links"]:
        names = f"{link['moving']} and {link['fixed']}"
        if link["aligned"]:
            error = "" if link["error"] is None else f", median error {format_error(link['error'], link['pixel_size'])}"
            lines.append(f"The weakest link is between {names}: {link['pair_count']} pairs{error}.")
            break
        lines.append(f"No alignment was found between {names}. Give known pairs with --pairs.")
    return "\n".join([*lines, f"Results are in {output_directory}. Flip through stack.ome.tif to check them."])
