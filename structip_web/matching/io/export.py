"""Export of a match: the transform as JSON, and the moving image warped onto the fixed image."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from structip_web.imaging import limits
from structip_web.imaging.slide_levels import TiledPlane, to_opencv_dtype
from structip_web.imaging.slide_writer import TILE_SIDE_PIXELS, iter_tile_slices
from structip_web.matching.transforms.transform import Transform

MAX_PATCH_SIDE_PIXELS = 2048

CONVENTIONS = {
    "direction": "Maps moving coordinates to fixed ones.",
    "coordinates": "(x, y) in pixels of the image as displayed, with its EXIF orientation applied. "
    "x runs right, y runs down, and (0, 0) is the centre of the top left pixel.",
}
MATRIX_CONVENTIONS = {
    "matrix": "[x', y', w] = matrix @ [x, y, 1], and the fixed point is (x'/w, y'/w).",
    "scikit-image": "warp(moving, ProjectiveTransform(matrix).inverse, output_shape=fixed.shape[:2], order=1)",
}
WARP_CONVENTIONS = {
    "warp": "No matrix describes a warp: base is only its similarity part. "
    "structip_web.matching.Transform.from_json reads this file, and maps points both ways.",
}


def describe_transform(transform: Transform) -> dict[str, Any]:
    """Return the JSON form of `transform`, with a description of its conventions."""
    kind_conventions = WARP_CONVENTIONS if transform.matrix is None else MATRIX_CONVENTIONS
    return {**transform.to_json(), "conventions": CONVENTIONS | kind_conventions}


def warp_image(moving: np.ndarray, transform: Transform, fixed_shape: tuple[int, ...]) -> np.ndarray:
    """Resample `moving` onto a pixel grid of `fixed_shape` with bilinear interpolation, keeping its dtype."""
    return warp_planes([moving], transform, fixed_shape)[0]


def warp_planes(
    planes: Sequence[np.ndarray | TiledPlane],
    transform: Transform,
    shape: tuple[int, ...],
    *,
    inverse: bool = False,
    nearest: bool = False,
) -> np.ndarray:
    """Resample equally sized moving `planes`, or fixed ones if `inverse`, onto the other side's grid of `shape`.

    Pixels that map outside the planes are 0. The output is computed by tiles, so peak memory is close to its size.
    """
    height, width = shape[:2]
    limits.check_image_size("The warped image", width, height, len(planes) * planes[0][:1, :1].nbytes)
    warped = np.zeros((len(planes), height, width, *planes[0].shape[2:]), planes[0].dtype)
    for tile_slices, source_coordinates in iter_source_coordinates(transform, shape, inverse=inverse):
        for plane, warped_plane in zip(planes, warped, strict=True):
            resample_tile(plane, source_coordinates, warped_plane[tile_slices], nearest=nearest)
    return warped


def iter_source_coordinates(
    transform: Transform, shape: tuple[int, ...], *, inverse: bool = False
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Yield the slices of each tile of a fixed grid of `shape`, and its pixels' moving (x, y) as (2, height, width).

    If `inverse`, the sides are swapped. The transform is evaluated on a coarse grid and interpolated bilinearly.
    """
    grid_step, map_to_source = _compute_grid_step(transform, inverse), transform if inverse else transform.inverse
    for rows, columns in iter_tile_slices(shape[0], shape[1]):
        top, left, height, width = rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start
        y_offsets, x_offsets = (np.arange(0, length - 1 + grid_step, grid_step) for length in (height, width))
        grid_nodes = np.stack(np.meshgrid(left + x_offsets, top + y_offsets), axis=-1).reshape(-1, 2)
        source_coordinates = map_to_source(grid_nodes).T.reshape(2, len(y_offsets), len(x_offsets))
        if grid_step > 1:
            row_weights, column_weights = (
                np.maximum(0, 1 - np.abs(np.arange(length)[:, None] - offsets) / grid_step)
                for length, offsets in ((height, y_offsets), (width, x_offsets))
            )
            source_coordinates = row_weights @ source_coordinates @ column_weights.T
        yield (rows, columns), source_coordinates


def _compute_grid_step(transform: Transform, inverse: bool) -> int:
    """Return the spacing, in pixels of the output, within which `transform` is approximately linear."""
    if transform.basis is not None:
        warp_radius = transform.basis.reach * (1 if inverse else np.sqrt(abs(np.linalg.det(transform.base))))
        return int(max(np.clip(warp_radius / 100, 2, 16), min(warp_radius / 300, 64)))
    return 1 if transform.base[2, :2].any() else TILE_SIDE_PIXELS


def resample_tile(
    image: np.ndarray | TiledPlane, source_coordinates: np.ndarray, tile: np.ndarray, *, nearest: bool
) -> None:
    """Fill `tile`, which must be zero, with `image` sampled at `source_coordinates`.

    Only the covered patch of `image` is read, in parts if it is large. OpenCV limits the size of its input.
    """
    image_size = np.array(image.shape[1::-1])
    patch_start = np.floor(source_coordinates.min(axis=(1, 2))).clip(0, image_size).astype(int)
    patch_end = (np.floor(source_coordinates.max(axis=(1, 2))) + 2).clip(0, image_size).astype(int)
    if (patch_end <= patch_start).any():
        return
    if (patch_end - patch_start).max() > MAX_PATCH_SIDE_PIXELS:
        split_axis = int(tile.shape[1] > tile.shape[0])
        for half_coordinates, half_tile in zip(
            np.array_split(source_coordinates, 2, split_axis + 1), np.array_split(tile, 2, split_axis), strict=True
        ):
            resample_tile(image, half_coordinates, half_tile, nearest=nearest)
        return
    patch = image[patch_start[1] : patch_end[1], patch_start[0] : patch_end[0]]
    patch_coordinates = source_coordinates - patch_start[:, None, None]
    if nearest:
        x, y = np.floor(patch_coordinates + 0.5)
        is_inside = (x >= 0) & (x < patch.shape[1]) & (y >= 0) & (y < patch.shape[0])
        tile[is_inside] = patch[y[is_inside].astype(int), x[is_inside].astype(int)]
    else:
        x, y = patch_coordinates.astype(np.float32).clip(-2, MAX_PATCH_SIDE_PIXELS + 1)
        values = cv2.remap(to_opencv_dtype(patch), x, y, cv2.INTER_LINEAR)
        tile[:] = values if patch.dtype.kind == "f" or values.dtype == patch.dtype else values.round()
