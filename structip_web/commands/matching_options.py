"""The options and messages that the matching commands share."""

from collections.abc import Sequence
from pathlib import Path

import click

# Duplicated from the library, so that `--help` does not import NumPy, SciPy and OpenCV. A test checks that they match.
UNITS = ("auto", "px", "nm", "um", "mm")

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NOT_ALIGNED_EXIT_STATUS = 3  # invalid input exits with 1, and a usage error with 2

unit_option = click.option(
    "--unit", type=click.Choice(UNITS), default="auto", help="The unit of point files that do not state one."
)
output_directory_option = click.option(
    "--out",
    "output_directory",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A directory for the results.",
)


def format_error(error: float, pixel_size: Sequence[float] | None) -> str:
    """Format `error`, a distance in pixels, with its length in micrometres if there is a `pixel_size`."""
    from structip_web.imaging.calibration import format_physical_length

    return f"{error:.2f} px{format_physical_length(error, pixel_size)}"
