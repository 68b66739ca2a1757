"""A region of interest, which a user draws around one cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from structip_web.errors import InputError

MIN_SIDE_PIXELS = 16
CROP_MARGIN_FRACTION = 0.1  # of the region's size, so that a chromosome on its edge stays whole


@dataclass(frozen=True, eq=False)
class Region:
    polygon: np.ndarray  # float32 (x, y) pixels

    @classmethod
    def from_points(cls, points: Sequence[Sequence[float]], image_shape: Sequence[int]) -> Self:
        """Return the polygon `points`, or the rectangle of which they are two opposite corners."""
        polygon = np.array(points, np.float32)
        if polygon.shape[1:] != (2,) or len(polygon) < 2 or not np.isfinite(polygon).all():
            raise InputError("A region is a list of two or more (x, y) points.")
        x0, y0, x1, y1 = map(float, (*polygon.min(0), *polygon.max(0)))
        height, width = image_shape
        if min(min(x1, width) - max(x0, 0), min(y1, height) - max(y0, 0)) < MIN_SIDE_PIXELS:
            raise InputError(f"The region covers too little of the {width} x {height} image. Draw around a whole cell.")
        if len(polygon) == 2:
            polygon = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float32)
        return cls(polygon)

    def contains_middle(self, path: Sequence[Sequence[float]]) -> bool:
        """Return whether the middle point of `path` is in the region."""
        x, y = path[len(path) // 2]
        return cv2.pointPolygonTest(self.polygon, (x, y), measureDist=False) >= 0

    def crop_image(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the part of `image` around the region, and the (x, y) of its first pixel."""
        low, high = self.polygon.min(0), self.polygon.max(0)
        margin = CROP_MARGIN_FRACTION * (high - low).clip(max=image.shape[::-1])
        (x0, y0), (x1, y1) = np.clip([low - margin, high + margin], 0, image.shape[::-1]).astype(int)
        return image[y0:y1, x0:x1], np.array([x0, y0])
