"""Reading of labelled cells from a directory in the documented layout, and their split for validation."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source, load_source, read_sources
from structip_web.imaging.headers import read_columns
from structip_web.imaging.tables import Row, Table, quote_cell
from structip_web.karyotype.classes import LABELS

BOX_COLUMNS = ("x0", "y0", "x1", "y1")
SPLITS = ("train", "val", "test")
LABEL_BY_FOLDED_NAME = {label.casefold(): label for label in LABELS if label}


@dataclass(frozen=True, eq=False)
class LabelledCell:
    """A spread with one of `boxes` for each label, or a zip or directory with one of `members` for each label."""

    # These names are hashed by run_directory.get_run_directory.
    path: Path
    case: str
    labels: list[str]
    boxes: np.ndarray | None
    members: list[str] | None

    def read_cutouts(self) -> list[Source]:
        """Read the cut-out files, in the order of `labels`."""
        sources = {source.name: source for source in read_sources(self.path)}
        if missing_members := [member for member in self.members or () if member not in sources]:
            raise InputError(f"{self.path} has no {missing_members[0]}, which labels.csv names.")
        return [sources[member] for member in self.members or ()]


@dataclass(frozen=True)
class LabelledDataset:
    """The `train` split of one directory, divided into training and validation cells."""

    name: str
    train_cells: list[LabelledCell]
    validation_cells: list[LabelledCell]
    is_upright: bool = False  # the cut-outs are stored p arm up

    @classmethod
    def from_directory(cls, directory: Path, is_upright: bool = False) -> LabelledDataset:
        train_cells, validation_cells = split_by_case(read_cells(directory, "train"))
        if not train_cells:
            raise InputError(f"{directory} needs training cells of at least two cases, since one case is held back.")
        return cls(directory.resolve().name, train_cells, validation_cells, is_upright)


def read_cells(directory: Path, split: str) -> list[LabelledCell]:
    """Read the cells of `split` from the tables in `directory`. Raise InputError if a table is invalid."""
    has_boxes = (directory / "boxes.csv").exists()
    annotations_path = directory / ("boxes.csv" if has_boxes else "labels.csv")
    if missing_paths := [path for path in (directory / "cells.csv", annotations_path) if not path.exists()]:
        raise InputError(f"{missing_paths[0]} is missing. A set has cells.csv, and boxes.csv or labels.csv.")
    table, rows = _read_table(directory / "cells.csv", "cell", "case", "split", "file")
    _check_unique_keys(table, rows, 1)
    annotations = _read_annotations(annotations_path, has_boxes)
    cells = []
    for line, (cell_name, case, row_split, relative_path) in rows:
        if row_split.casefold() not in SPLITS:  # otherwise a typo would silently omit the cell
            raise table.build_error(line, f"the split {quote_cell(row_split)} is not one of {', '.join(SPLITS)}.")
        if row_split.casefold() == split:
            if not annotations[cell_name]:
                raise table.build_error(
                    line, f"{annotations_path.name} has no row for the cell {quote_cell(cell_name)}."
                )
            if not (path := directory / _normalize_separators(relative_path)).exists():
                raise table.build_error(line, f"{path} does not exist.")
            labels, locations = map(list, zip(*annotations[cell_name], strict=True))
            boxes, members = (np.array(locations, np.float32), None) if has_boxes else (None, locations)
            cells.append(LabelledCell(path, case, labels, boxes, members))
    if not cells:
        raise InputError(f"{table.name} has no cell whose split is {split!r}.")
    return cells


def _read_table(path: Path, *columns: str) -> tuple[Table, list[Row]]:
    """Read `columns` from `path`. Errors give the full path, since every dataset uses the same file names."""
    return read_columns(Source(str(path), load_source(path).data), *columns)


def _read_annotations(path: Path, has_boxes: bool) -> dict[str, list[tuple[str, Any]]]:
    """Return the (label, box) or (label, member) of each chromosome, by cell name."""
    table, rows = _read_table(path, "cell", *(BOX_COLUMNS if has_boxes else ["member"]), "label")
    locations: Any
    if has_boxes:
        locations = table.parse_numbers(rows, range(1, 5))
        if not (is_valid := (np.isfinite(locations).all(1) & (locations[:, 2:] > locations[:, :2]).all(1))).all():
            raise table.build_error(rows[is_valid.argmin()].line, "a box needs x0 < x1 and y0 < y1.")
    else:
        _check_unique_keys(table, rows, 2)
        locations = [_normalize_separators(row.cells[1]) for row in rows]
    annotations = defaultdict(list)
    for (line, (cell_name, *_, label)), location in zip(rows, locations, strict=True):
        if label.casefold() not in LABEL_BY_FOLDED_NAME:
            raise table.build_error(line, f"the label {quote_cell(label)} is not 1 to 22, X, Y or mar.")
        annotations[cell_name].append((LABEL_BY_FOLDED_NAME[label.casefold()], location))
    return annotations


def _check_unique_keys(table: Table, rows: list[Row], key_column_count: int) -> None:
    """Raise InputError if two of `rows` agree in their first `key_column_count` columns.

    A spreadsheet converts the names 7.1 and 7.10 to the same number, which would merge two cells.
    """
    line_by_key: dict[tuple[str, ...], int] = {}
    for line, values in rows:
        key = tuple(values[:key_column_count])
        if (first_line := line_by_key.setdefault(key, line)) != line:
            raise table.build_error(line, f"{quote_cell(key[-1])} is on line {first_line} too. Name each only once.")


def _normalize_separators(path: str) -> str:
    return path.replace("\\", "/")


def subsample_cells(cells: list[LabelledCell], max_count: int | None) -> list[LabelledCell]:
    """Return at most `max_count` evenly spaced `cells`, or all of them if it is None."""
    sample_count = min(len(cells), max_count or len(cells))
    return [cells[index * len(cells) // sample_count] for index in range(sample_count)]


def split_by_case(cells: list[LabelledCell]) -> tuple[list[LabelledCell], list[LabelledCell]]:
    """Split `cells` into (train_cells, validation_cells), with no case in both.

    Validation gets 6% of the cells, or up to 25% where that is needed to reach ten cells.
    """
    min_validation_count = max(0.06 * len(cells), min(10, len(cells) / 4))
    cells_by_case = defaultdict(list)
    for cell in cells:
        cells_by_case[cell.case].append(cell)
    train_cells: list[LabelledCell] = []
    validation_cells: list[LabelledCell] = []
    for case in sorted(cells_by_case, key=lambda case: hashlib.sha256(case.encode()).digest()):
        (validation_cells if len(validation_cells) < min_validation_count else train_cells).extend(cells_by_case[case])
    return train_cells, validation_cells
