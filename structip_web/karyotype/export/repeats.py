"""Finds the cells of a case that are pictures of one metaphase, such as a JPEG copy or a second exposure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from structip_web.karyotype.classes import AUTOSOMES

MIN_CLASS_COUNT = 15
MIN_CORRELATION = 0.9  # of the classes' positions, after the best shift, rotation and scaling
MAX_ALIGNMENT = 0.6  # of the chromosomes' directions; 1 if they are parallel, as on every finished sheet


def find_repeats(hypotheses: Sequence[Mapping[str, Any]]) -> dict[int, int]:
    """Return, for the index of each of `hypotheses` that repeats an earlier one's metaphase, the index of that one."""
    positions = np.reshape([_get_class_positions(hypothesis) for hypothesis in hypotheses], (-1, len(AUTOSOMES)))
    is_repeat = np.tril(abs(positions @ positions.conj().T) > MIN_CORRELATION, -1)
    return {index: int(row.argmax()) for index, row in enumerate(is_repeat) if row.any()}


def _get_class_positions(hypothesis: Mapping[str, Any]) -> np.ndarray:
    """Return the summed position of each autosome in a complex unit vector, or zeros if it is not a metaphase."""
    positions = np.zeros(len(AUTOSOMES), complex)
    chromosomes = [entity for entity in hypothesis["things"].values() if entity["answer"] in AUTOSOMES]
    class_indices = [AUTOSOMES.index(entity["answer"]) for entity in chromosomes]
    if hypothesis["kind"] != "spread" or len(set(class_indices)) < MIN_CLASS_COUNT:
        return positions
    starts, ends = (np.array([complex(*entity["axis"][tip]) for entity in chromosomes]) for tip in (0, -1))
    if abs(np.exp(2j * np.angle(ends - starts)).mean()) > MAX_ALIGNMENT:
        return positions
    np.add.at(positions, class_indices, starts + ends - (starts + ends).mean())
    return positions / np.linalg.norm(positions)
