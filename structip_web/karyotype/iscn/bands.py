"""The bands of each chromosome, and their positions along its ideogram.

bands.json is derived from NCBI's ideogram tables (CC0). The front end imports the same file.
"""

import json
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

BAND_LEVELS = (400, 550, 850)
# ISCN 2024 uses these breakpoints, which its ideograms do not show.
_UNDRAWN_BANDS = {"17": ["p11.3"]}


class Band(NamedTuple):
    """A band. `start` and `end` are measured from pter, in a unit that all classes and levels share."""

    name: str
    start: int
    end: int
    stain: int | str  # a darkness from 0 to 100, or "acen", "gvar" or "stalk"


@cache
def load_bands(level: int = 850) -> dict[str, tuple[Band, ...]]:
    """Return the bands of each class from pter to qter, at one of BAND_LEVELS."""
    table = json.loads(files(__package__).joinpath("bands.json").read_text())[str(level)]
    return {
        label: tuple(
            Band(name, rows[index - 1][1] if index else 0, end, stain) for index, (name, end, stain) in enumerate(rows)
        )
        for label, rows in table.items()
    }


def has_band(label: str, band: str) -> bool:
    """Return whether class `label` has `band`, which may be an arm, a region, a band or a sub-band."""
    known_bands = ("p10", "q10", *(known.name for known in load_bands()[label]), *_UNDRAWN_BANDS.get(label, ()))
    return any(known_band.startswith(band) for known_band in known_bands)


def get_band_position(label: str, band: str, level: int = 850) -> float:
    """Return the position of a breakpoint on the ideogram of class `label`: the midpoint of `band`.

    `band` may be "pter", "qter", "cen", "p10" or "q10". A sub-band that `level` does not show resolves to its parent.
    """
    bands = load_bands(level)[label]
    if band in ("pter", "qter"):
        return 0 if band == "pter" else bands[-1].end
    if band in ("cen", "p10", "q10"):
        return next(known.start for known in bands if known.name[0] == "q")
    while not (matches := [known for known in bands if known.name.startswith(band)]):
        band = band[:-1]
    return (matches[0].start + matches[-1].end) / 2


def extract_certain_bands(text: str) -> list[str]:
    """Return the certain part of each band in the breakpoint `text`: q13 and q21 for "q13~21", or q2 for "q2?3"."""
    match = re.match(r"([pq])(\d*(?:\.\d+)?)(?:[~-]([pq]?)(\d\d(?:\.\d+)?))?", text)
    if not match:
        return []
    return [match[1] + match[2], *([(match[3] or match[1]) + match[4]] if match[4] else [])]
