"""Registration of a cell's cut-outs with the spread that they were cut from, which gives the spread's boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from structip_web.karyotype.geometry.shapes import Shape, scale_points
from structip_web.karyotype.vision.detection import rescale_image

SEARCH_WIDTH_PIXELS = 6.5  # a chromosome's width in the exhaustive search
PATCH_SIZE_PIXELS = 21
ANGLES_DEGREES = range(0, 360, 9)
POSE_COUNT = 4  # the best poses of the search, which are refined
OCCLUSION_COST = 0.5  # subtracted from a correlation, if all of the pose lies on background or on another cut-out
MIN_SCORE = 0.5
MIN_MASK_INTENSITY = 0.12
ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 2e-3)


def locate_cutouts(spread: np.ndarray, sheet: np.ndarray, shapes: Sequence[Shape]) -> list[Shape | None]:
    """Return each of `shapes` on `sheet` in the coordinates of `spread`, or None if it is not found there.

    Both images are normalized. The cut-outs may be rotated, have another contrast, and be scaled by up to 15%.
    """
    width = float(np.median([shape.area / shape.length for shape in shapes]))
    target, sheet_bands = SearchImage(spread, width), extract_bands(sheet, width)
    templates = [Template.from_sheet(sheet_bands, shape) for shape in shapes]
    # Large chromosomes are the most distinctive. They give the scale, and leave fewer positions for the small ones.
    indices = sorted(range(len(shapes)), key=lambda index: -shapes[index].area)
    fits = sorted((target.fit_template(templates[index], 1) for index in indices[4:24:2]), key=lambda fit: -fit[0])
    scale = float(np.median([np.sqrt(abs(np.linalg.det(transform[:, :2]))) for _, transform in fits[:5]] or 1))
    located_shapes: list[Shape | None] = [None] * len(shapes)
    for index in indices:
        score, transform = target.fit_template(templates[index], scale)
        if score > MIN_SCORE:
            located_shapes[index] = shape = templates[index].shape.apply_affine(transform)
            cv2.fillPoly(target.free_mask, [shape.outline.round().astype(np.int32)], (0,))
    return located_shapes


def extract_bands(image: np.ndarray, chromosome_width: float) -> np.ndarray:
    """Band-pass the stained pixels of `image`. Outlines are left out, since a neighbour or a crossing changes them."""
    weights = cv2.erode((image > MIN_MASK_INTENSITY).astype(np.float32), np.ones((3, 3)))
    fine, coarse = (
        cv2.GaussianBlur(image * weights, (0, 0), sigma) / (cv2.GaussianBlur(weights, (0, 0), sigma) + 1e-3)
        for sigma in (0.08 * chromosome_width, 0.35 * chromosome_width)
    )
    return (fine - coarse) * cv2.blur(weights, (3, 3))


@dataclass(frozen=True)
class Template:
    bands: np.ndarray
    mask: np.ndarray
    shape: Shape  # in the coordinates of `bands`

    @classmethod
    def from_sheet(cls, sheet: np.ndarray, shape: Shape) -> Self:
        mask, origin = shape.to_mask()
        bands = cv2.warpAffine(sheet, np.c_[np.eye(2), -origin].astype(float), mask.shape[::-1])
        return cls(bands, mask.astype(np.uint8), shape.translate_by(-origin))

    def build_transform(self, angle_degrees: float, scale: float, destination: np.ndarray) -> np.ndarray:
        """Return the transform that rotates and scales about the axis's midpoint, and moves it to `destination`."""
        anchor = self.shape.axis[len(self.shape.axis) // 2]
        transform = cv2.getRotationMatrix2D(anchor.tolist(), angle_degrees, scale)
        transform[:, 2] += destination - anchor
        return transform


class SearchImage:
    """The bands of `spread`, with a reduced patch around each pixel that may lie on an axis."""

    def __init__(self, spread: np.ndarray, chromosome_width: float) -> None:
        self.bands, self.reduction = extract_bands(spread, chromosome_width), SEARCH_WIDTH_PIXELS / chromosome_width
        self.free_mask = (spread > MIN_MASK_INTENSITY).astype(np.uint8)  # stain that no cut-out covers yet
        small_mask = rescale_image(self.free_mask, self.reduction)
        y, x = np.nonzero(cv2.erode(small_mask, np.ones((3, 3))))
        padded_bands = np.pad(rescale_image(self.bands, self.reduction), PATCH_SIZE_PIXELS // 2)
        self.patches = sliding_window_view(padded_bands, (PATCH_SIZE_PIXELS,) * 2)[y, x].reshape(len(x), -1)
        self.squared_patches, self.positions = self.patches**2, scale_points(np.c_[x, y], 1 / self.reduction)

    def fit_template(self, template: Template, scale: float) -> tuple[float, np.ndarray]:
        """Return the score and the affine transform of the best pose of `template`, starting from `scale`."""
        correlations, fits = self._correlate_rotations(template, scale), []
        x, y = self.positions.astype(int).T
        correlations += OCCLUSION_COST / 3 * self.free_mask[y, x, None]
        for _ in range(POSE_COUNT):
            row, angle_index = np.unravel_index(correlations.argmax(), correlations.shape)
            transform = template.build_transform(ANGLES_DEGREES[angle_index], scale, self.positions[row])
            fits.append(self._refine_transform(template, transform))
            is_near = np.linalg.norm(self.positions - self.positions[row], axis=1) * self.reduction < 3
            correlations[np.ix_(is_near, (angle_index + np.arange(-3, 4)) % len(ANGLES_DEGREES))] = -1
        return max(fits, key=lambda fit: fit[0])

    def _correlate_rotations(self, template: Template, scale: float) -> np.ndarray:
        """Return the masked correlation of each patch with the middle of `template`, at each of ANGLES_DEGREES."""
        channels, centre = np.dstack([template.bands, template.mask]), np.full(2, PATCH_SIZE_PIXELS // 2)
        views = [
            cv2.warpAffine(
                channels, template.build_transform(angle, scale * self.reduction, centre), (PATCH_SIZE_PIXELS,) * 2
            )
            for angle in ANGLES_DEGREES
        ]
        values, weights = np.reshape(views, (len(views), -1, 2)).T
        energies = (self.squared_patches @ weights) * (weights * values**2).sum(0)
        return self.patches @ (weights * values) / np.sqrt(energies + 1e-9)

    def _refine_transform(self, template: Template, transform: np.ndarray) -> tuple[float, np.ndarray]:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        region = cv2.warpAffine(self.bands, transform, template.mask.shape[::-1], flags=flags)
        try:
            correlation, to_template = cv2.findTransformECC(
                region,
                template.bands,
                np.eye(2, 3, dtype=np.float32),
                cv2.MOTION_AFFINE,
                ECC_CRITERIA,
                template.mask,
                1,
            )
        except cv2.error:  # it diverged
            return -1, transform
        is_free = cv2.warpAffine(self.free_mask, transform, template.mask.shape[::-1], flags=flags)[template.mask > 0]
        score = correlation - OCCLUSION_COST * (1 - float(is_free.mean()))
        return score, transform @ np.r_[cv2.invertAffineTransform(to_template), [[0, 0, 1]]]
