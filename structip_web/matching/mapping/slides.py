"""Mapping of an image tile by tile, for a source or a target that is too large to hold in memory."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from io import BytesIO
from typing import IO

import numpy as np

from structip_web.imaging import limits
from structip_web.imaging.calibration import Spacing
from structip_web.imaging.slide_levels import Raster, to_slide_image
from structip_web.imaging.slide_writer import write_pyramid
from structip_web.matching.io.channels import ImageStack
from structip_web.matching.io.export import iter_source_coordinates, resample_tile
from structip_web.matching.mapping.registration import Direction, MappedFile


class MappedSlide(MappedFile):
    """A pyramidal OME-TIFF file that is computed while `save` or `write_to` writes it. `data` loads all of it."""

    def __init__(
        self,
        name: str,
        notes: tuple[str, ...],
        stack: ImageStack,
        direction: Direction,
        pixel_size: Spacing | None,
        *,
        labels: bool,
    ) -> None:
        assert direction.target is not None
        vars(self).update(name=name, notes=notes)  # These fields are frozen.
        self._stack, self._direction, self._pixel_size, self._labels = stack, direction, pixel_size, labels
        self._plane, self._target_shape = stack.planes[0][0], (direction.target.height, direction.target.width)
        bytes_per_pixel = len(stack.list_planes()) * math.prod(self._plane.shape[2:]) * self._plane.dtype.itemsize
        limits.check_slide_size("The warped image", direction.target.width, direction.target.height, bytes_per_pixel)

    @cached_property
    def data(self) -> bytes:
        self.write_to(buffer := BytesIO())
        return buffer.getvalue()

    def write_to(self, stream: IO[bytes], on_progress: Callable[[float], None] | None = None) -> None:
        planes = self._stack.planes
        write_pyramid(
            stream,
            (tile for plane in self._stack.list_planes() for tile in self._iter_tiles(plane)),
            (len(planes[0]), len(planes), *self._target_shape, *self._plane.shape[2:]),
            self._plane.dtype,
            channel_names=self._stack.channel_names,
            pixel_size=self._pixel_size,
            lossy=self._stack.is_lossy and not self._labels,
            labels=self._labels,
            on_progress=on_progress,
        )

    def _iter_tiles(self, plane: Raster) -> Iterator[np.ndarray]:
        direction = self._direction
        # The reduced levels of a mask may have been averaged.
        jacobian = direction.compute_jacobian(np.array(plane.shape[1::-1]) / 2)
        level, factors = to_slide_image(plane).select_level(1 if self._labels else 1 / np.linalg.norm(jacobian, 2))
        factors = factors[:, None, None]
        for _, coordinates in iter_source_coordinates(
            direction.registration.transform, self._target_shape, inverse=direction.inverse
        ):
            tile = np.zeros((*coordinates.shape[1:], *plane.shape[2:]), plane.dtype)
            level_coordinates = coordinates if factors.max() == 1 else (coordinates + 0.5) / factors - 0.5
            resample_tile(level, level_coordinates, tile, nearest=self._labels)
            yield tile
