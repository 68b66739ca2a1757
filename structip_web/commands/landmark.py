"""The `structip landmark` command."""

import json
from pathlib import Path
from typing import Any

import click

from structip_web.commands.matching_options import INPUT_FILE, NOT_ALIGNED_EXIT_STATUS, output_directory_option
from structip_web.commands.output import write_results
from structip_web.commands.progress import track_progress

REPORT_FILE_NAME = "landmark.json"


@click.command()
@click.argument("images", nargs=-1, required=True, type=INPUT_FILE, metavar="IMAGE...")
@click.option("--examples", required=True, type=INPUT_FILE, help="A tpsDig file of finished specimens.")
@click.option("--corrections", type=INPUT_FILE, help="A table of checked landmarks: image, landmark, x, y.")
@output_directory_option
def command(images: tuple[Path, ...], examples: Path, corrections: Path | None, output_directory: Path) -> None:
    """Propose the landmarks of the finished specimens on each IMAGE.

    If an image does not resemble the examples, its landmarks are written as missing and the exit status is 3.
    """
    from structip_web.matching.collection.batch import CollectionBatch

    batch = CollectionBatch(examples, images)
    corrections_by_path = batch.read_corrections(corrections) if corrections else {}
    for path in track_progress(batch.pending_paths, "Landmarking"):
        batch.add_image(path, corrections_by_path.get(path))
    report, files = batch.build_results()
    contents = {file.name: file.data for file in files}
    report["files"] = list(contents)
    contents[REPORT_FILE_NAME] = json.dumps(report, indent=2).encode()
    input_paths = [examples, *(entry.path for entry in batch.entries), *([corrections] if corrections else [])]
    write_results(output_directory, contents, REPORT_FILE_NAME, input_paths)
    click.echo(_format_summary(report, output_directory))
    if any(specimen["status"] == "not aligned" for specimen in report["specimens"]):
        raise SystemExit(NOT_ALIGNED_EXIT_STATUS)


def _format_summary(report: dict[str, Any], output_directory: Path) -> str:
    specimens, lines = report["specimens"], list(report["notes"])
    for specimen in sorted(specimens, key=lambda specimen: -len(specimen["doubtful"])):
        if specimen["status"] == "not aligned":
            lines.append(f"{specimen['image']}: not aligned. Give two or more of its landmarks with --corrections.")
        elif specimen["doubtful"]:
            lines.append(f"{specimen['image']}: check landmarks {', '.join(map(str, specimen['doubtful']))}.")
        if specimen["outlier"]:
            lines.append(f"{specimen['image']}: its shape is an outlier. See procrustes.png.")
    proposed_count = sum(specimen["status"] == "proposed" for specimen in specimens)
    example_count = sum(specimen["status"] == "example" for specimen in specimens)
    return "\n".join(
        [*lines, f"Examples: {example_count}. Proposed: {proposed_count}. Results are in {output_directory}."]
    )
