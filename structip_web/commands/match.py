"""The `structip match` command."""

import json
from pathlib import Path
from statistics import median
from typing import Any

import click

from structip_web.commands.matching_options import INPUT_FILE, NOT_ALIGNED_EXIT_STATUS, format_error, unit_option
from structip_web.commands.output import write_results

# Duplicated from the library, so that `--help` does not import NumPy, SciPy and OpenCV. A test checks that they match.
KINDS = ("translation", "rigid", "similarity", "affine", "projective", "warp", "spline")
DETECTORS = ("auto", "harris", "sift")
FORMATS = (
    "csv",
    "csv-pairs",
    "imagej",
    "bigwarp",
    "qgis",
    "qgis-old",
    "slicer",
    "slicer-ras",
    "slicer-json",
    "napari",
    "elastix",
    "tps",
)

REPORT_FILE_NAME = "match.json"


@click.command()
@click.argument("moving", type=INPUT_FILE)
@click.argument("fixed", type=INPUT_FILE, required=False)
@click.option("--moving-points", type=INPUT_FILE, help="Points on the moving image.")
@click.option("--fixed-points", type=INPUT_FILE, help="Points on the fixed image.")
@click.option("--pairs", type=INPUT_FILE, help="Known correct pairs, which constrain the search: CSV, BigWarp or QGIS.")
@unit_option
@click.option("--moving-pixel-size", type=float, metavar="MICROMETRES", help="Replaces the moving image's pixel size.")
@click.option("--fixed-pixel-size", type=float, metavar="MICROMETRES", help="Replaces the fixed image's pixel size.")
@click.option("--moving-channel", metavar="NAME", help="The moving channel to match on, by name or number.")
@click.option("--fixed-channel", metavar="NAME", help="The fixed channel to match on, by name or number.")
@click.option("--kind", type=click.Choice(["auto", *KINDS]), default="auto", help="The transform to fit.")
@click.option(
    "--mirrored/--not-mirrored",
    default=None,
    help="Whether one side is a mirror image of the other. By default, both are tried for two images.",
)
@click.option("--detector", type=click.Choice(DETECTORS), default="auto", help="How points are found in images.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="A directory for images, pairs and JSON.",
)
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="csv-pairs",
    show_default=True,
    metavar="NAME",
    help=f"For the pairs: {', '.join(FORMATS)}.",
)
@click.option("--itk", "writes_itk", is_flag=True, help="Also write an ITK transform and a displacement field.")
@click.option("--map", "map_to_fixed", type=INPUT_FILE, help="A file on the moving side, to map to the fixed side.")
@click.option(
    "--map-back", "map_to_moving", type=INPUT_FILE, help="A file on the fixed side, to map to the moving side."
)
def command(
    moving: Path,
    fixed: Path | None,
    moving_points: Path | None,
    fixed_points: Path | None,
    pairs: Path | None,
    unit: str,
    moving_pixel_size: float | None,
    fixed_pixel_size: float | None,
    moving_channel: str | None,
    fixed_channel: str | None,
    writes_itk: bool,
    as_json: bool,
    output_directory: Path | None,
    format: str,
    map_to_fixed: Path | None,
    map_to_moving: Path | None,
    **solver_options: Any,
) -> None:
    """Match two images or point files, and fit the transform from MOVING to FIXED.

    With a single file of pairs, fit the transform to those pairs.
    If no alignment is found, the exit status is 3.
    """
    from structip_web.imaging import is_image, limits, open_source
    from structip_web.matching.io.batch import match_inputs
    from structip_web.matching.io.inputs import MatchInput, read_match_input
    from structip_web.matching.mapping import itk

    if (map_to_fixed or map_to_moving or writes_itk) and not output_directory:
        raise click.UsageError("Mapped files and ITK exports are written to a directory: add --out.")
    if fixed:
        result = match_inputs(
            read_match_input(moving, moving_points, unit=unit, pixel_size=moving_pixel_size, channel=moving_channel),
            read_match_input(fixed, fixed_points, unit=unit, pixel_size=fixed_pixel_size, channel=fixed_channel),
            pairs,
            unit=unit,
            **solver_options,
        )
    elif pairs or moving_points or fixed_points or is_image(open_source(moving)):
        raise click.UsageError("Missing argument 'FIXED'.")
    else:
        result = match_inputs(MatchInput(moving.name), MatchInput(moving.name), moving, **solver_options)

    report = result.to_json()
    if output_directory:
        mapping_requests = [(map_to_fixed, False), (map_to_moving, True)] if result.hypothesis.aligned else []
        mapped_files = [result.map_file(path, inverse=inverse, unit=unit) for path, inverse in mapping_requests if path]
        report["notes"] += [note for file in mapped_files for note in file.notes]
        files = [*mapped_files, *result.build_files(format)]
        if writes_itk and result.hypothesis.aligned:
            files.append(itk.build_itk_transform_file(result.registration))
            fixed_image = result.registration.fixed
            if fixed_image and limits.fits_in_memory(fixed_image.width, fixed_image.height, itk.VECTOR_BYTES):
                files.append(itk.build_displacement_file(result.registration))
            elif fixed_image:
                report["notes"].append("The fixed image is too large for a displacement field. Use transform.tfm.")
        contents = {file.name: file for file in files}
        report["files"] = list(contents)
        input_paths = [
            path for path in (moving, fixed, moving_points, fixed_points, pairs, map_to_fixed, map_to_moving) if path
        ]
        write_results(
            output_directory,
            contents | {REPORT_FILE_NAME: json.dumps(report, indent=2).encode()},
            REPORT_FILE_NAME,
            input_paths,
        )
    click.echo(json.dumps(report, indent=2) if as_json else _format_summary(report, output_directory))
    if not result.hypothesis.aligned:
        raise SystemExit(NOT_ALIGNED_EXIT_STATUS)


def _format_summary(report: dict[str, Any], output_directory: Path | None) -> str:
    from structip_web.matching.points.solver import REVIEW_PROBABILITY_THRESHOLD

    if report["aligned"]:
        pairs = report["pairs"]
        lines = [
            f"Aligned: {len(pairs)} of {len(report['partner'])} moving points are paired.",
            f"Transform: {report['transform']['kind']}{', mirrored' if report['mirrored'] else ''}.",
        ]
        if errors := [pair["error"] for pair in pairs if pair["error"] is not None]:
            fixed_image = report["transform"]["fixed"] or {}
            median_error, max_error = (
                format_error(error, fixed_image.get("pixel_size")) for error in (median(errors), max(errors))
            )
            lines.append(f"Leave-one-out error: median {median_error}, largest {max_error}.")
        if doubtful_pairs := [pair for pair in pairs if pair["probability"] < REVIEW_PROBABILITY_THRESHOLD]:
            doubtful_pairs.sort(key=lambda pair: pair["probability"])
            names = ", ".join(pair["moving"]["name"] for pair in doubtful_pairs[:5])
            lines.append(f"Doubtful pairs: {len(doubtful_pairs)}. Check these moving points first: {names}.")
    elif report["mirrored"] is None:
        lines = ["Add --mirrored or --not-mirrored, or give a known pair off the axis of symmetry with --pairs."]
    else:
        lines = [
            f"No alignment was found between {report['moving']} and {report['fixed']}, so there is no transform.",
            "Give two or more known pairs with --pairs, or add --mirrored if a file of points is flipped.",
        ]
    if output_directory:
        lines.append(f"Wrote {', '.join([*report['files'], REPORT_FILE_NAME])} to {output_directory}.")
    elif report["aligned"]:
        lines.append("Add --out DIR for the pairs, the transform and pictures.")
    return "\n".join([*report["notes"], *lines])
