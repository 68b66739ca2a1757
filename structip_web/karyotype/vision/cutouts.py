"""Recognition of cut-out chromosomes, and their arrangement on one sheet, which is then treated as a spread."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import binary_fill_holes

from structip_web.errors import InputError
from structip_web.imaging import Source, compute_pixel_digest, is_image, read_first_field, to_grey
from structip_web.imaging.pixels import LUMA_WEIGHTS
from structip_web.karyotype.geometry.shapes import Shape, extract_shape
from structip_web.karyotype.vision.normalization import Banding

MAX_CUTOUT_COUNT = 200
MAX_CUTOUT_SIDE_PIXELS = 2000
MAX_OBJECT_COUNT = 7  # allows for debris and parts of neighbours
THUMBNAIL_SIDE_PIXELS = 480
MIN_OBJECT_AREA_PIXELS = 20  # in the thumbnail


def is_cutouts(sources: Sequence[Source]) -> bool:
    """Return whether `sources` are cut-outs of one chromosome each, rather than spreads.

    Parameters
    ----------
    sources : sequence of Source
        The files to test. Those that are not images are ignored.

    Returns
    -------
    bool
        True if there are at least two images, and most of a sample of them are cut-outs.
    """
    image_sources = [source for source in sources if is_image(source)]
    if len(image_sources) < 2:
        return False
    votes = []
    for source in image_sources[:: max(1, len(image_sources) // 5)]:
        try:
            votes.append(is_cutout(to_grey(read_first_field(source))))
        except InputError:  # raised again when the cell is analysed
            continue
    return 2 * sum(votes) > len(votes)


def is_cutout(grey: np.ndarray) -> bool:
    """Return whether `grey` has few scattered objects at every threshold.

    No single threshold works: a nucleus may be far darker than a spread, and a pale chromosome falls into its bands.
    An object must rise well above the threshold, so that noise does not count.
    """
    if max(grey.shape) > MAX_CUTOUT_SIDE_PIXELS:
        return False
    if (scale := THUMBNAIL_SIDE_PIXELS / max(grey.shape)) < 1:
        size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    # A chromosome may fill a small image, and the border of a large one may be a frame.
    background = np.median(border if min(grey.shape) < THUMBNAIL_SIDE_PIXELS / 2 else grey)
    contrast = np.abs(cv2.GaussianBlur(grey, (0, 0), 1) - background)
    for threshold in np.geomspace(0.03, 0.5, 8) * contrast.max():
        _, labels, stats, centroids = cv2.connectedComponentsWithStats((contrast > threshold).astype(np.uint8))
        rows = np.unique(labels[contrast > 1.5 * threshold])
        rows = rows[stats[rows, cv2.CC_STAT_AREA] > MIN_OBJECT_AREA_PIXELS]
        if len(rows) > MAX_OBJECT_COUNT:
            transverse_variance = np.linalg.eigvalsh(np.cov(centroids[rows].T))[0]
            if transverse_variance > np.median(stats[rows, cv2.CC_STAT_AREA]):  # bands would lie along a line
                return False
    return True


def _read_usable_cutout(source: Source, allow_spread: bool) -> np.ndarray:
    """Return `source` as grey. Raise InputError if it is unreadable, blank or, unless `allow_spread`, a spread."""
    grey = to_grey(_read_cutout(source))
    if not (allow_spread or is_cutout(grey)):
        raise InputError(f"{source.name} looks like a whole spread, not a cut-out of one chromosome.")
    _extract_cutout_shape(source, np.pad(np.abs(grey - _estimate_background([grey])), 2))
    return grey


def select_cutouts(sources: Sequence[Source], allow_spreads: bool) -> tuple[list[Source], list[InputError]]:
    """Return the usable cut-outs among `sources`, and an error for each unusable file.

    A copy of a file would fake a gain, so only one of "5.png", "5.jpg" and "5 - Copy.png" is returned. Equal
    images with unrelated names are kept, since two crossing chromosomes may share one cut-out.
    """
    cutouts, errors = [], []
    seen_keys: set[tuple[str, object]] = set()
    for source in sorted(sources, key=lambda source: len(source.name)):  # a copy's name is longer
        try:
            grey = _read_usable_cutout(source, allow_spreads)
        except InputError as error:
            errors.append(InputError(f"{error} It was left out, so the cell may lack a chromosome."))
            continue
        path = PurePosixPath(source.name)
        # In "cell.001" or a DICOM UID, the suffix identifies the image and not its format.
        has_format_suffix = path.suffix.lower() in Image.registered_extensions()
        stem = str(path.with_suffix("") if has_format_suffix else path)
        keys = {(stem, grey.shape), (path.stem.partition(" ")[0], compute_pixel_digest(grey))}
        if seen_keys.isdisjoint(keys):
            cutouts.append(source)
        seen_keys |= keys
    return sorted(cutouts, key=sources.index), errors


def _estimate_background(images: Sequence[np.ndarray]) -> float:
    """Return the median brightness of the corner pixels of `images`."""
    return float(np.median([image[[0, 0, -1, -1], [0, -1, 0, -1]] for image in images]))


def build_cutout_sheet(
    sources: Sequence[Source], banding: Banding | None = None
) -> tuple[np.ndarray, Banding, list[Shape]]:
    """Arrange `sources` on one 8-bit grey image, and return (sheet, banding, shapes), with a shape for each source."""
    if len(sources) > MAX_CUTOUT_COUNT:
        raise InputError(f"{len(sources)} cut-outs are too many for one cell; the limit is {MAX_CUTOUT_COUNT}.")
    images = [_read_cutout(source) for source in sources]
    background = _estimate_background(images)
    banding = banding or ("Q" if np.mean([image.mean() for image in images]) > background else "G")
    tiles, shapes = [], []
    for source, image in zip(sources, images, strict=True):
        intensity = np.pad(((image - background) * (1 if banding == "Q" else -1)).clip(0), 2)
        shape = _extract_cutout_shape(source, intensity)
        x0, y0, x1, y1 = (shape.box + np.array([-2, -2, 3, 3])).clip(0).astype(int)
        tiles.append(intensity[y0:y1, x0:x1])
        shapes.append(shape.translate_by(-np.array([x0, y0])))
    gap = round(np.median([shape.area / shape.length for shape in shapes])) + 2
    corners, sheet_shape = _pack_tiles([tile.shape for tile in tiles], gap)
    sheet = np.zeros(sheet_shape, np.float32)
    for tile, (x, y) in zip(tiles, corners, strict=True):
        sheet[y : y + tile.shape[0], x : x + tile.shape[1]] = tile
    sheet_image = (sheet * (255 / sheet.max())).round().astype(np.uint8)
    sheet_shapes = [shape.translate_by(np.array(corner)) for shape, corner in zip(shapes, corners, strict=True)]
    return sheet_image if banding == "Q" else 255 - sheet_image, banding, sheet_shapes


def _read_cutout(source: Source) -> np.ndarray:
    """Read `source` as grey without stretching its contrast, since the cut-outs' relative brightness is evidence."""
    pixels = read_first_field(source)
    if (side := max(pixels.shape)) > MAX_CUTOUT_SIDE_PIXELS:
        raise InputError(
            f"{source.name} has a side of {side} pixels; the limit for a cut-out is {MAX_CUTOUT_SIDE_PIXELS}."
        )
    max_value = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "ui" else 1
    return ((pixels if pixels.ndim == 2 else pixels @ LUMA_WEIGHTS) / max_value).astype(np.float32)


def _extract_cutout_shape(source: Source, intensity: np.ndarray) -> Shape:
    if (shape := extract_shape(_threshold_cutout(intensity), np.zeros(2))) is None:
        raise InputError(f"{source.name} shows no chromosome.")
    return shape


def _threshold_cutout(intensity: np.ndarray) -> np.ndarray:
    blurred = cv2.GaussianBlur(intensity, (0, 0), 0.8)
    if not blurred.any():
        return blurred > 0
    mask = (blurred > 0.22 * np.median(blurred[blurred > 0.25 * blurred.max()])).astype(np.uint8)
    return binary_fill_holes(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3))))


def _pack_tiles(tile_shapes: list[tuple[int, ...]], gap: int) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    """Pack (height, width) tiles in rows, and return each one's (x, y) corner and the sheet's (height, width)."""
    total_area = sum((height + gap) * (width + gap) for height, width in tile_shapes)
    sheet_width = max(round(1.4 * total_area**0.5), max(width for _, width in tile_shapes) + 2 * gap)
    corners, x, y, bottom = [], gap, gap, gap
    for height, width in tile_shapes:
        if x + width + gap > sheet_width:
            x, y = gap, bottom
        corners.append((x, y))
        x, bottom = x + width + gap, max(bottom, y + height + gap)
    return corners, (bottom, sheet_width)
