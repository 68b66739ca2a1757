"""Derivation of a dataset of spreads with boxes, from cut-outs and their spreads or from class masks."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skimage.measure import label as label_components
from skimage.measure import regionprops

from structip_web.errors import InputError
from structip_web.imaging import read_grey, read_image
from structip_web.imaging.tables import write_csv
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.geometry.boxes import compute_median_diagonal
from structip_web.karyotype.vision.cutouts import build_cutout_sheet
from structip_web.karyotype.vision.detection import WORKING_DIAGONAL_PIXELS
from structip_web.karyotype.vision.normalization import (
    correct_illumination,
    create_disc_kernel,
    detect_banding,
    normalize_intensity,
)
from structip_web.training.datasets import BOX_COLUMNS, LabelledCell, read_cells
from structip_web.training.examples import BOX_MARGIN_PIXELS
from structip_web.training.locating import locate_cutouts
from structip_web.training.parallel import map_cells

MASK_SUFFIX = "-classes.png"
# 240 is nominally Y, but the public M-FISH masks use it for crossings, and leave the Y itself unlabelled.
MASK_LABELS = {10 * number: label for number, label in enumerate(CLASSES, 1) if label != "Y"}
MAX_CROSSING_WIDTHS = 1.5  # the longest gap in a class's mask that another chromosome explains
MIN_AREA_SQUARE_WIDTHS = 0.5
UNLABELLED_AREA_SQUARE_WIDTHS = (0.7, 8)  # the range in which unlabelled stain is taken for a chromosome


def derive_boxes(directory: Path) -> list[LabelledCell | None]:
    """Return each training cell of `directory` as a spread with boxes, or None if any of its boxes is unknown."""
    if mask_paths := sorted(directory.glob(f"train/*{MASK_SUFFIX}")):
        return list(map_cells(_read_masked_cell, mask_paths))
    spread_paths = {path.stem: path for path in directory.glob("spreads/*")}
    if not spread_paths:
        raise InputError(f"{directory} has neither a folder named spreads, nor train/NAME{MASK_SUFFIX} files.")
    return list(map_cells(partial(_locate_cell, spread_paths), read_cells(directory, "train")))


def write_dataset(cells: Sequence[LabelledCell], directory: Path) -> None:
    """Write the spreads `cells` as the training split of a dataset in `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    cell_rows, box_rows = [["cell", "case", "split", "file"]], [["cell", "label", *BOX_COLUMNS]]
    for cell in cells:
        assert cell.boxes is not None
        name = cell.path.name
        shutil.copyfile(cell.path, directory / name)
        cell_rows.append([name, cell.case, "train", name])
        box_rows += [[name, label, *box] for label, box in zip(cell.labels, cell.boxes.round(1).tolist(), strict=True)]
    (directory / "cells.csv").write_bytes(write_csv(cell_rows))
    (directory / "boxes.csv").write_bytes(write_csv(box_rows))


def _add_margins(boxes: np.ndarray) -> np.ndarray:
    """Loosen tight `boxes` by the margin that training expects."""
    margin = BOX_MARGIN_PIXELS * compute_median_diagonal(boxes) / WORKING_DIAGONAL_PIXELS
    return boxes + margin * np.array([-1, -1, 1, 1])


def _normalize_spread(grey: np.ndarray) -> np.ndarray:
    banding = detect_banding(grey)
    return normalize_intensity(correct_illumination(grey, banding), banding)


def _locate_cell(spread_paths: dict[str, Path], cell: LabelledCell) -> LabelledCell | None:
    if (path := spread_paths.get(cell.path.name.removesuffix(".zip"))) is None:
        return None
    spread, (sheet, banding, shapes) = _normalize_spread(read_grey(path)), build_cutout_sheet(cell.read_cutouts())
    boxes = [shape.box for shape in locate_cutouts(spread, normalize_intensity(sheet, banding), shapes) if shape]
    if len(boxes) < len(shapes):
        return None
    return replace(cell, path=path, boxes=_add_margins(np.array(boxes)), members=None)


def _read_masked_cell(mask_path: Path) -> LabelledCell | None:
    name = mask_path.name.removesuffix(MASK_SUFFIX)
    path = mask_path.with_name(f"{name}.png")
    grey, classes = read_grey(path), read_image(mask_path)
    if classes.shape != grey.shape or not np.isin(classes, range(0, 250, 10)).all():
        raise InputError(f"{mask_path} must be a grey image of the size of {path.name}, with values 0, 10, ..., 240.")
    if not classes.any() or not (chromosomes := list(_find_masked_chromosomes(_normalize_spread(grey), classes))):
        return None
    labels, boxes = zip(*chromosomes, strict=True)
    tight_boxes = np.array(boxes)[:, [1, 0, 3, 2]] - [0, 0, 1, 1]
    return LabelledCell(path, name, list(labels), _add_margins(tight_boxes), None)


def _find_masked_chromosomes(spread: np.ndarray, classes: np.ndarray) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield the label and scikit-image's bounding box of each chromosome. One that `classes` omits is a marker."""
    is_labelled = classes > 0
    depths = cv2.distanceTransform(is_labelled.astype(np.uint8), cv2.DIST_L2, 3)
    width = 3.5 * float(np.median(depths[is_labelled]))  # a rod's pixels lie about a quarter of its width deep
    for value, label in MASK_LABELS.items():
        mask = (classes == value).astype(np.uint8)
        closed_mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, create_disc_kernel(2 * MAX_CROSSING_WIDTHS * width))
        for region in regionprops(label_components(closed_mask * is_labelled) * mask):
            if region.area > MIN_AREA_SQUARE_WIDTHS * width**2:
                yield label, region.bbox
    # Without a box, an unlabelled chromosome would be learnt as debris.
    is_near_label = cv2.dilate(is_labelled.astype(np.uint8), create_disc_kernel(width / 2)) > 0
    is_unlabelled = (spread > np.median(spread[is_labelled])) & ~is_near_label
    opened_mask = cv2.morphologyEx(is_unlabelled.astype(np.uint8), cv2.MORPH_OPEN, create_disc_kernel(width / 2))
    min_area, max_area = np.multiply(UNLABELLED_AREA_SQUARE_WIDTHS, width**2)
    for region in regionprops(label_components(opened_mask)):
        if min_area < region.area < max_area:
            yield "mar", region.bbox
