"""The Copenhagen band profiles: reading them, splitting them into two blocks, and assembling karyotypes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging.headers import read_columns
from structip_web.imaging.tables import Row, Table, quote_cell
from structip_web.karyotype.classes import AUTOSOMES

CREDIT = "the Copenhagen chromosome set of Lundsteen, Philip and Granum"
STEP_SYMBOLS = "fedcba=ABCDEF"  # changes in grey level along the axis, from -6 to +6
MAX_STRING_LENGTH = 500
_COLUMNS = ("metaphase", "class", "centromere", "half", "string")
_EXPECTED_FORMAT = (
    f"Expected {CREDIT}, which is not distributed with StructIP, as a file copenhagen.csv with the columns metaphase "
    "(the cell), class (1 to 22), centromere (a position in the string), half (a or b) and string "
    f"(up to {MAX_STRING_LENGTH} of the symbols {STEP_SYMBOLS})."
)


@dataclass(frozen=True)
class Sample:
    """One chromosome. Its repr is hashed into cache keys, so the class and its fields must keep their names."""

    string: str
    centromere: int  # number of symbols before the centromere
    label: int  # 0 for chromosome 1
    metaphase: str = ""
    half: str = "a"

    @property
    def steps(self) -> np.ndarray:
        """The changes in grey level, whose cumulative sum is the band profile."""
        return np.array([STEP_SYMBOLS.index(symbol) - STEP_SYMBOLS.index("=") for symbol in self.string])


type Blocks = tuple[list[Sample], list[Sample]]


def read_samples(data_path: Path) -> list[Sample]:
    """Read the samples from `data_path`, which is copenhagen.csv or its directory."""
    path = data_path if data_path.is_file() else data_path / "copenhagen.csv"
    try:
        table, rows = read_columns(path, *_COLUMNS)
        samples = [_parse_sample(table, row) for row in rows]
        _check_all_classes_present(split_by_half(samples), "half")
        _check_all_classes_present(split_by_metaphase(samples), "set of alternate metaphases")
    except InputError as error:
        raise InputError(f"{error} {_EXPECTED_FORMAT}") from error
    return samples


def _parse_sample(table: Table, row: Row) -> Sample:
    metaphase, label, centromere, half, string = row.cells
    validity = {
        "string": re.fullmatch(f"[{STEP_SYMBOLS}]{{2,{MAX_STRING_LENGTH}}}", string),
        "centromere": re.fullmatch(r"\d{1,9}", centromere) and int(centromere) <= len(string),
        "class": label in AUTOSOMES,
        "half": half.lower() in ("a", "b"),
    }
    for column, is_valid in validity.items():
        if not is_valid:
            raise table.build_error(
                row.line, f"the {column} cannot be {quote_cell(row.cells[_COLUMNS.index(column)])}."
            )
    return Sample(string, int(centromere), AUTOSOMES.index(label), metaphase, half.lower())


def _check_all_classes_present(blocks: Blocks, block_name: str) -> None:
    for block in blocks:
        if missing_labels := set(range(len(AUTOSOMES))) - {sample.label for sample in block}:
            raise InputError(f"One {block_name} has no chromosome {AUTOSOMES[min(missing_labels)]}.")


def split_by_half(samples: Sequence[Sample]) -> Blocks:
    """Return the two balanced blocks in which the set is distributed. Most cells have chromosomes in both."""
    return [sample for sample in samples if sample.half == "a"], [sample for sample in samples if sample.half == "b"]


def split_by_metaphase(samples: Sequence[Sample]) -> Blocks:
    """Return two blocks that share no cell, by assigning the metaphases alternately in numerical order."""
    metaphases = sorted({sample.metaphase for sample in samples}, key=lambda name: (len(name), name))
    first_block = set(metaphases[::2])
    return [sample for sample in samples if sample.metaphase in first_block], [
        sample for sample in samples if sample.metaphase not in first_block
    ]


def assemble_karyotypes(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return random karyotypes as (K, 22) indices into `labels`, with one sample per class in class order.

    The cells of the data set are incomplete. No sample is used twice, so K is the size of the smallest class.
    """
    class_indices = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    karyotype_count = min(map(len, class_indices))
    return np.stack([indices[:karyotype_count] for indices in class_indices], axis=1)
