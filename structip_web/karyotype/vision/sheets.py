"""Recognition of a finished karyogram sheet, and removal of its print and insets."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects, label

from structip_web.karyotype.geometry.shapes import Shape, extract_shape
from structip_web.karyotype.vision.detection import rescale_image
from structip_web.karyotype.vision.normalization import Banding, create_disc_kernel, estimate_background

MAX_SIDE_PIXELS = 1600  # of the copy on which the mask is computed
FOREGROUND_THRESHOLD = 0.2  # of the full contrast
MAX_STROKE_WIDTHS = 0.45  # print is thinner than this, in chromosome widths
MIN_SOLID_WIDTHS = 0.7
MIN_RULE_LENGTH_WIDTHS = 4.0
MAX_PALE_BAND_WIDTHS = 0.8  # of a gap within one chromosome
MIN_CORE_AREA, MIN_SHAPE_AREA = 0.25, 0.4  # in square widths; a condensed 21 has about 0.5
MIN_ROW_HEIGHT_WIDTHS = 1.1
MAX_TEXT_HEIGHT_WIDTHS = 2.5
MIN_INK_CONTRAST_RATIO = 1.25
MIN_INK_UNIFORMITY = 0.95  # the ratio of the 30th to the 90th percentile of an object's contrast
MIN_INSET_WIDTHS = 5.0  # of its shorter side
MIN_INSET_OBJECT_COUNT = 20
MAX_INSET_FRACTION = 0.35  # of the sheet's area
MIN_UPRIGHT_COUNT = 15
MIN_UPRIGHT_FRACTION = 0.75  # a spread has about a third


@dataclass(frozen=True)
class Sheet:
    image: np.ndarray  # without its print
    shapes: list[Shape]  # its connected objects


def extract_sheet(grey: np.ndarray, banding: Banding, *, is_sheet: bool = False) -> Sheet | None:
    """Return the sheet in `grey`, or None if it does not show upright chromosomes and `is_sheet` is false."""
    scale = min(1, MAX_SIDE_PIXELS / max(grey.shape))
    if scale * min(grey.shape) < 16:
        return None
    image = rescale_image(grey, scale) if scale < 1 else grey
    background = estimate_background(image, banding)  # a scan or a photograph is unevenly lit
    background += np.median((image - background)[::4, ::4])
    contrast = (image - background) * (1 if banding == "Q" else -1)
    threshold = FOREGROUND_THRESHOLD * np.percentile(contrast[::2, ::2], 99.5)
    foreground_mask = (contrast > threshold).astype(np.uint8)
    if (width := _estimate_chromosome_width(foreground_mask)) is None:
        return None
    core_mask = _open_mask(foreground_mask, create_disc_kernel(MAX_STROKE_WIDTHS * width))
    stain_mask = (contrast > 0.5 * threshold).astype(np.uint8)
    is_inset = _find_insets(stain_mask, core_mask, width)
    stain_mask[is_inset] = core_mask[is_inset] = 0
    if not (is_sheet or _are_upright(core_mask, width, MIN_UPRIGHT_COUNT)):
        return None

    unruled_mask = stain_mask > _open_mask(stain_mask, np.ones((1, round(MIN_RULE_LENGTH_WIDTHS * width) | 1)))
    solid_mask = _open_mask(stain_mask, create_disc_kernel(MIN_SOLID_WIDTHS * width))
    # A pale chromosome has no core, but is solid. Rules go, except where they cross a chromosome.
    core_mask, chromosome_mask = (core_mask & unruled_mask) | solid_mask, unruled_mask | solid_mask
    _, component_labels, stats, _ = cv2.connectedComponentsWithStats(core_mask)
    is_large = stats[:, cv2.CC_STAT_AREA] > MIN_CORE_AREA * width**2
    is_large[0] = False
    core_mask = _remove_bold_print(is_large[component_labels.astype(int)], contrast, width).astype(np.uint8)
    kept_mask = _grow_cores(core_mask, chromosome_mask, width)
    near_stain_mask = cv2.dilate(stain_mask | is_inset, create_disc_kernel(4))
    is_print = near_stain_mask > cv2.dilate(kept_mask, create_disc_kernel(2 + 0.1 * width))
    print_mask = cv2.resize(is_print.astype(np.uint8), grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
    shapes = [shape.scale_by(1 / scale) for shape in _extract_shapes(foreground_mask, kept_mask, width)]
    return Sheet(np.where(print_mask, cv2.resize(background, grey.shape[::-1]), grey), shapes)


def _open_mask(mask: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel)


def _find_insets(stain_mask: np.ndarray, core_mask: np.ndarray, width: float) -> np.ndarray:
    """Return a mask of the rectangular pictures, such as one of the metaphase, that are tinted or have a frame."""
    is_inset = np.zeros(stain_mask.shape, bool)
    for contour in cv2.findContours(stain_mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, column_count, row_count = cv2.boundingRect(contour)
        window, area = np.s_[y : y + row_count, x : x + column_count], column_count * row_count
        is_rectangle = min(column_count, row_count) > MIN_INSET_WIDTHS * width and cv2.contourArea(contour) > 0.9 * area
        if is_rectangle and area < MAX_INSET_FRACTION * stain_mask.size:
            # A frame may also surround a slot, which has few objects, or a row, whose objects are upright.
            has_many_objects = cv2.connectedComponents(stain_mask[window])[0] > MIN_INSET_OBJECT_COUNT
            is_spread = has_many_objects and not _are_upright(core_mask[window], width, min_count=1)
            is_inset[window] |= is_spread or stain_mask[window].mean() > 0.8
    return is_inset


def _remove_bold_print(core_mask: np.ndarray, contrast: np.ndarray, width: float) -> np.ndarray:
    """Clear what is darker than the chromosomes' median, if it is a low line of text or has no bands, as an arrow."""
    result, median_contrast = core_mask.copy(), np.median(contrast[core_mask]) if core_mask.any() else 0
    for (rows,) in find_objects(label(core_mask.any(axis=1))[0]):
        height = (rows.stop - rows.start) / width
        is_ink = np.median(contrast[rows][core_mask[rows]]) > MIN_INK_CONTRAST_RATIO * median_contrast
        is_too_low = height < MIN_ROW_HEIGHT_WIDTHS and label(core_mask[rows])[1] > 1  # one object may be a marker
        if is_too_low or (is_ink and height < MAX_TEXT_HEIGHT_WIDTHS):
            result[rows] = False
    component_labels = label(result)[0]
    for component_label, window in enumerate(find_objects(component_labels), 1):
        is_member = component_labels[window] == component_label
        low, high = np.percentile(contrast[window][is_member], [30, 90])
        if low > max(MIN_INK_CONTRAST_RATIO * median_contrast, MIN_INK_UNIFORMITY * high):
            result[window][is_member] = False
    return result


def _grow_cores(core_mask: np.ndarray, stain_mask: np.ndarray, width: float) -> np.ndarray:
    """Add to `core_mask` the pale tips and satellites above and below it, but no horizontal rule."""
    thick_mask = cv2.morphologyEx(stain_mask, cv2.MORPH_OPEN, np.ones((max(3, round(0.2 * width)) | 1, 1)))
    thick_mask = cv2.morphologyEx(thick_mask | core_mask, cv2.MORPH_CLOSE, np.ones((round(0.3 * width) | 1, 1)))
    part_labels = cv2.connectedComponents(thick_mask)[1]
    is_near = cv2.dilate(core_mask, np.ones((round(2 * width) | 1, round(0.6 * width) | 1))) > 0
    return (np.isin(part_labels, part_labels[core_mask > 0]) & is_near).astype(np.uint8)


def _extract_shapes(foreground_mask: np.ndarray, kept_mask: np.ndarray, width: float) -> list[Shape]:
    """Return a shape for each component of `kept_mask` that has enough of `foreground_mask` to be a chromosome."""
    bridged_mask = cv2.morphologyEx(kept_mask, cv2.MORPH_CLOSE, np.ones((round(MAX_PALE_BAND_WIDTHS * width) | 1, 1)))
    component_labels, shapes = cv2.connectedComponents(bridged_mask)[1], []
    for component_label, (rows, columns) in enumerate(find_objects(component_labels), 1):
        mask = (component_labels[rows, columns] == component_label) & (kept_mask[rows, columns] > 0)
        origin = np.array([columns.start - 1, rows.start - 1])
        if mask.sum() > MIN_SHAPE_AREA * width**2 and foreground_mask[rows, columns][mask].sum() > 0.2 * width**2:
            shapes.append(extract_shape(np.pad(mask, 1), origin))
    return [shape for shape in shapes if shape]


def _estimate_chromosome_width(foreground_mask: np.ndarray) -> float | None:
    """Return the thickness of the 12th thickest object. A sheet has more chromosomes than that, and fewer logos."""
    component_count, component_labels = cv2.connectedComponents(foreground_mask)
    if component_count <= MIN_UPRIGHT_COUNT:
        return None
    radii, is_foreground = np.zeros(component_count, np.float32), foreground_mask > 0
    distances = cv2.distanceTransform(foreground_mask, cv2.DIST_L2, 3)
    np.maximum.at(radii, component_labels[is_foreground].astype(int), distances[is_foreground])
    width = 2 * float(np.sort(radii)[-12]) - 1
    return width if 4 <= width <= min(foreground_mask.shape) / 6 else None


def _are_upright(core_mask: np.ndarray, width: float, min_count: int) -> bool:
    """Return whether most elongated components of `core_mask`, and at least `min_count`, are vertical."""
    stats = cv2.connectedComponentsWithStats(core_mask)[2][1:]
    widths, heights = stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]
    is_elongated = np.maximum(widths, heights) > 2 * width
    upright_count = int((is_elongated & (heights > 1.4 * widths)).sum())
    return upright_count >= max(min_count, MIN_UPRIGHT_FRACTION * int(is_elongated.sum()))
