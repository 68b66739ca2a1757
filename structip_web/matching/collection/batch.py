"""Landmarking of a batch of image files, from a tpsDig file of examples to output files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from structip_web.imaging import Source, encode_image
from structip_web.imaging.headers import read_columns
from structip_web.imaging.tables import quote_cell, read_table, write_csv
from structip_web.matching.collection import overlays
from structip_web.matching.collection.results import SpecimenRow, Superimposition, encode_tps, encode_wide_table
from structip_web.matching.collection.transfer import MAX_LANDMARK_COUNT, LandmarkModel
from structip_web.matching.formats.tps import Specimen, find_specimens, read_specimens
from structip_web.matching.io.inputs import read_image_input

type Corrections = dict[int, np.ndarray | None]


@dataclass(frozen=True, eq=False)
class Entry(SpecimenRow):
    """A specimen of the batch. `status` is "example", "proposed" or "not aligned"."""

    path: Path
    uncertainty: np.ndarray | None = None
    doubtful: Sequence[int] = ()
    preview: bytes | None = None


class CollectionBatch:
    """The examples in the tpsDig file `examples_path`, and the entries that are proposed from them."""

    def __init__(self, examples_path: Path, image_paths: Sequence[Path]) -> None:
        table = read_table(examples_path)
        self.entries: list[Entry] = []
        for specimen in read_specimens(table):
            if (path := _find_image(specimen, examples_path.parent, image_paths)) is None:
                raise table.build_error(
                    specimen.line,
                    f"the image {quote_cell(specimen.image_name)} of this specimen's IMAGE= line is neither beside "
                    "the file nor among the given images.",
                )
            if self.entries and len(specimen.landmarks) != self.landmark_count:
                raise table.build_error(specimen.line, f"expected LM={self.landmark_count}, as in the first specimen.")
            image = read_image_input(path).image_info
            assert image is not None
            specimen = specimen.flip_y_axis(image)
            if specimen.present_mask.any():  # An earlier run writes a specimen that it could not align as all missing.
                image.check_contains_points(specimen.landmarks[specimen.present_mask], table.name)
                self.entries.append(Entry(image, specimen, "example", path))
        example_paths = {entry.path.resolve() for entry in self.entries}
        self.pending_paths = list(
            {path.resolve(): path for path in image_paths if path.resolve() not in example_paths}.values()
        )
        point_lists = [_list_points(entry.specimen) for entry in self.entries]
        layouts = {tuple(map(len, lists)) for lists in point_lists}
        self._has_shared_curves = len(layouts) == 1 and sum(layouts.pop()) <= MAX_LANDMARK_COUNT
        self._model = LandmarkModel(
            (entry.path, np.vstack(lists if self._has_shared_curves else lists[:1]))
            for entry, lists in zip(self.entries, point_lists, strict=True)
        )

    @property
    def landmark_count(self) -> int:
        return len(self.entries[0].specimen.landmarks)

    def read_corrections(self, path: Path) -> dict[Path, Corrections]:
        """Read a table with the columns image, landmark (from 1), x and y. NA marks a landmark as missing."""
        table, rows = read_columns(path, "image", "landmark", "x", "y")
        corrections: dict[Path, Corrections] = {}
        for row in rows:
            image_name, number_cell, x_cell, _ = row.cells
            paths = [path for path in self.pending_paths if image_name in (path.name, path.stem, str(path))]
            if len(paths) != 1:
                raise table.build_error(
                    row.line, f"{quote_cell(image_name)} does not name one of the images to landmark."
                )
            if (number := table.parse_numbers([row], [1]).item()) not in range(1, self.landmark_count + 1):
                raise table.build_error(
                    row.line, f"landmark must be from 1 to {self.landmark_count}, got {quote_cell(number_cell)}."
                )
            position = None if x_cell.upper() == "NA" else table.parse_numbers([row], [2, 3])[0]
            corrections.setdefault(paths[0], {})[int(number) - 1] = position
        return corrections

    def add_image(self, path: Path, corrections: Corrections | None = None) -> None:
        """Propose the landmarks of the image at `path`. If it is not aligned, only `corrections` are kept."""
        image_input = read_image_input(path)
        assert image_input.image is not None
        assert image_input.image_info is not None
        proposal = self._model.propose(image_input.image, corrections)
        points = np.where((proposal.aligned | (proposal.uncertainty == 0))[:, None], proposal.points.round(2), np.nan)
        template = self.entries[0].specimen if self._has_shared_curves else Specimen(self.entries[0].specimen.landmarks)
        point_lists = iter(np.split(points, np.cumsum(list(map(len, _list_points(template))))[:-1]))
        landmarks = next(point_lists)
        curves = {keyword: [next(point_lists) for _ in curves] for keyword, curves in template.curves.items()}
        doubtful = [index for index in proposal.doubtful if index < len(landmarks)]
        preview = encode_image(overlays.draw_landmarks(image_input.image, proposal.points, doubtful), "png")
        specimen = Specimen(landmarks, curves, {"ID": path.stem})
        status = "proposed" if proposal.aligned else "not aligned"
        self.entries.append(
            Entry(image_input.image_info, specimen, status, path, proposal.uncertainty, doubtful, preview)
        )

    def build_results(self) -> tuple[dict[str, Any], list[Source]]:
        """Return the report and the output files."""
        superimposition = Superimposition.fit(np.array([entry.specimen.landmarks for entry in self.entries]))
        review_rows: list[list[Any]] = []
        records, previews = [], []
        for index, entry in enumerate(self.entries):
            landmarks = entry.specimen.landmarks
            if entry.uncertainty is not None and entry.preview:
                errors = entry.uncertainty.round(2)
                review_rows += [[entry.path.name, k + 1, *landmarks[k], errors[k]] for k in entry.doubtful]
                previews.append(Source(f"{index + 1}-{entry.path.stem}.png", entry.preview))
            records.append(
                {
                    "image": entry.path.name,
                    "status": entry.status,
                    "doubtful": [landmark_index + 1 for landmark_index in entry.doubtful],
                    "procrustes_distance": superimposition.get_distance(index),
                    "outlier": bool(superimposition.outlier_mask[index]),
                }
            )
        review_rows.sort(key=lambda row: -row[-1])
        files = [
            Source("landmarks.tps", encode_tps(self.entries)),
            Source("landmarks.csv", encode_wide_table(self.entries, [""] * self.landmark_count)),
            Source("review.csv", write_csv([["image", "landmark", "x", "y", "expected_error"], *review_rows])),
            Source("procrustes.png", encode_image(overlays.draw_procrustes_overlay(superimposition), "png")),
            *previews,
        ]
        has_unused_curves = not self._has_shared_curves and any(entry.specimen.curves for entry in self.entries)
        notes = ["The examples' curves differ in length or are too long, so none are proposed."] * has_unused_curves
        return {"specimens": records, "notes": notes}, files


def _list_points(specimen: Specimen) -> list[np.ndarray]:
    return [specimen.landmarks, *(curve for curves in specimen.curves.values() for curve in curves)]


def _find_image(specimen: Specimen, directory: Path, image_paths: Sequence[Path]) -> Path | None:
    """Return the image that `specimen` names: relative to `directory`, or else the only match in `image_paths`."""
    relative_path = PureWindowsPath(specimen.fields.get("IMAGE", "")).as_posix()
    for path in (directory / relative_path, directory / specimen.image_name):
        if path.is_file():
            return path
    matching_paths = [path for path in image_paths if find_specimens([specimen], path.name)]
    return matching_paths[0] if len(matching_paths) == 1 else None
