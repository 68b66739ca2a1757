"""Exports cells as machine-learning data sets: COCO, and the layout that `structip train` reads."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import cv2
import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source, encode_image
from structip_web.imaging.tables import write_csv
from structip_web.karyotype.classes import MARKER
from structip_web.karyotype.export.cutting import crop_chromosome
from structip_web.karyotype.export.records import CaseRecord, CellRecord, format_rearrangement
from structip_web.karyotype.hypothesis import CellThing
from structip_web.karyotype.iscn.syntax import COUNTED_LABELS

REARRANGED_CATEGORY = "rearranged"
COCO_CATEGORIES = (*COUNTED_LABELS, REARRANGED_CATEGORY)
KEYPOINT_NAMES = ("p tip", "centromere", "q tip")
CSV_HEADERS = {
    "cells.csv": ["cell", "case", "split", "file"],
    "boxes.csv": ["cell", "label", "x0", "y0", "x1", "y1", "rearrangement"],
    "labels.csv": ["cell", "member", "label", "rearrangement"],
}


def generate_coco_files(case: CaseRecord) -> Iterator[Source]:
    """Yield the images of the included cells, and COCO annotations with a polygon mask for each chromosome."""
    images, annotations, annotation_ids = [], [], count(1)
    for cell in case.included_cells:
        name, (width, height) = f"cell-{cell.number}.png", cell.hypothesis["size"]
        yield Source(f"images/{name}", encode_image(cell.read_image(), "png"))
        images.append(
            {
                "id": cell.number,
                "file_name": name,
                "width": width,
                "height": height,
                "checked": cell.is_accepted,
                "iscn": case.format_cell_iscn(cell),
            }
        )
        annotations += [
            {"id": next(annotation_ids), "image_id": cell.number, **_build_annotation(chromosome)}
            for chromosome in cell.chromosomes.values()
        ]
    categories = [
        {
            "id": number,
            "name": name,
            "supercategory": "chromosome",
            "keypoints": KEYPOINT_NAMES,
            "skeleton": [[1, 2], [2, 3]],
        }
        for number, name in enumerate(COCO_CATEGORIES, 1)
    ]
    info = {"description": f"{'Synthetic c' if case.synthetic else 'C'}hromosomes, exported by StructIP"}
    document = {"info": info, "licenses": [], "categories": categories, "images": images, "annotations": annotations}
    yield Source("annotations.json", json.dumps(document).encode())


def _build_annotation(chromosome: CellThing) -> dict[str, Any]:
    # COCO's origin is the corner of the top-left pixel, whereas a hypothesis's origin is that pixel's centre.
    outline = np.add(chromosome.outline, 0.5).round(2)
    points = np.add([chromosome.axis[0], chromosome.centromere, chromosome.axis[-1]], 0.5).round(2).tolist()
    attributes: dict[str, Any] = {"confidence": chromosome.confidence, "locked": chromosome.locked}
    if record := chromosome.rearrangement:
        attributes |= {"label": chromosome.answer, "rearrangement": record.model_dump(exclude={"chromosomes"})}
    return {
        "category_id": COCO_CATEGORIES.index(REARRANGED_CATEGORY if record else chromosome.answer) + 1,
        "segmentation": [outline.ravel().tolist()],
        "bbox": [*outline.min(0).tolist(), *np.ptp(outline, axis=0).round(2).tolist()],
        "area": round(cv2.contourArea(outline.astype(np.float32)), 1),
        "iscrowd": 0,
        "keypoints": [value for point in points for value in (*point, 2)],
        "num_keypoints": len(KEYPOINT_NAMES),
        "attributes": attributes,
    }


def is_trainable(cell: CellRecord) -> bool:
    """Return whether a user has verified the labels. Accepting a cell that is only counted does not verify them."""
    return cell.is_included and cell.is_accepted and cell.use != "counted"


def select_trainable_cells(case: CaseRecord) -> list[CellRecord]:
    """Return the verified cells of `case`, less those that may have a rearranged chromosome with no record."""
    return [cell for cell in case.cells if is_trainable(cell) and not case.has_unrecorded_rearrangement(cell)]


def _get_training_label(chromosome: CellThing) -> tuple[str, str]:
    """Return the label and the rearrangement. A product is a marker, because it is no example of a normal class."""
    record = chromosome.rearrangement
    return (MARKER, format_rearrangement(record)) if record else (chromosome.answer, "")


def generate_training_files(cells: Iterable[tuple[str, CellRecord]]) -> Iterator[Source]:
    """Return the files of the spreads/ and cutouts/ data sets. `cells` holds (case id, cell) pairs.

    Raise InputError at once, before any file is generated, if no cell is trainable.
    """
    if not (trainable_cells := [(case_id, cell) for case_id, cell in cells if is_trainable(cell)]):
        raise InputError(
            "There is no checked cell to learn from. Accept a cell that is analysed or karyotyped, "
            "and record on its chromosomes each rearrangement that the string names."
        )
    return _generate_dataset_files(trainable_cells)


def _generate_dataset_files(cells: list[tuple[str, CellRecord]]) -> Iterator[Source]:
    tables: dict[tuple[str, str], list[list[Any]]] = defaultdict(list)
    for case_id, cell in cells:
        cell_id, image = f"{case_id}-{cell.number}", cell.read_image()
        if cell.kind == "spread":
            directory, image_path = "spreads", f"images/{cell_id}.png"
            yield Source(f"{directory}/{image_path}", encode_image(image, "png"))
            for chromosome in cell.chromosomes.values():
                label, rearrangement = _get_training_label(chromosome)
                tables[directory, "boxes.csv"].append([cell_id, label, *chromosome.box, rearrangement])
        else:
            directory, image_path = "cutouts", f"images/{cell_id}"
            for number, chromosome in enumerate(cell.chromosomes.values(), 1):
                yield Source(
                    f"{directory}/{image_path}/{number}.png",
                    encode_image(_isolate_chromosome(image, chromosome, cell), "png"),
                )
                tables[directory, "labels.csv"].append([cell_id, f"{number}.png", *_get_training_label(chromosome)])
        tables[directory, "cells.csv"].append([cell_id, case_id, "train", image_path])
    for (directory, name), rows in tables.items():
        yield Source(f"{directory}/{name}", write_csv([CSV_HEADERS[name], *rows]))


def _isolate_chromosome(sheet: np.ndarray, chromosome: CellThing, cell: CellRecord) -> np.ndarray:
    background = 0 if cell.banding == "Q" else 255
    pixels, mask, _ = crop_chromosome(sheet, chromosome, relative_dilation=0.3)
    return np.pad(np.where(mask, pixels, background).astype(np.uint8), 4, constant_values=background)
