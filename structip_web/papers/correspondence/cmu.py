"""The CMU House and Hotel landmarks."""

from pathlib import Path

import numpy as np

from structip_web.errors import InputError
from structip_web.matching.formats import read_points

SEQUENCES = ("hotel", "house")
FRAME_GAPS = (50, 60, 70, 80)
CREDIT = "the CMU VASC House and Hotel sequences, with the landmarks of Caetano et al."
_EXPECTED_FORMAT = (
    f"Expected {CREDIT}: directories house and hotel, each with more than {max(FRAME_GAPS)} frames named in order "
    "(000.csv, 001.csv, ...), each frame a header x,y and then the same landmarks in the same order."
)


def read_sequence(directory: Path) -> np.ndarray:
    """Read the landmarks in `directory` as an array indexed [frame, landmark, axis]."""
    frames = [_read_frame(path) for path in sorted(directory.glob("*.csv"))]
    if len(frames) <= max(FRAME_GAPS):
        raise InputError(f"{directory} has {len(frames)} frames. {_EXPECTED_FORMAT}")
    if len({len(frame) for frame in frames}) > 1 or len(frames[0]) < 2:
        raise InputError(
            f"The frames in {directory} differ in their number of landmarks, or have just one. {_EXPECTED_FORMAT}"
        )
    return np.array(frames)


def _read_frame(path: Path) -> np.ndarray:
    try:
        return read_points(path).points
    except InputError as error:
        raise InputError(f"In {path.parent}: {error} {_EXPECTED_FORMAT}") from error
