"""Images that are read by region: one page of a tiled TIFF file, and the pyramid of such pages."""

from collections.abc import Sequence
from itertools import product
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache

from structip_web.imaging import limits
from structip_web.imaging.decoders import check_tiff_segment
from structip_web.imaging.images import report_damage
from structip_web.imaging.sources import Source

OVERVIEW_SIDE_PIXELS = 2048
MAX_BLOCK_SIDE_PIXELS = 2048  # of a level, in one read
SAMPLE_TILE_COUNT = 12
SAMPLE_SIDE_PIXELS = 512

_tile_cache: LRUCache[tuple[object, int], np.ndarray] = LRUCache(48 * limits.MEGABYTE, lambda tile: tile.nbytes)
_tile_cache_lock = Lock()


class TiledPlane:
    """The `samples` of a tifffile `page`, as an array that supports only `plane[top:bottom, left:right]`."""

    def __init__(self, source: Source, page: Any, samples: range) -> None:
        self._source, self._page, self._samples, self._cache_key = source, page, samples, object()
        self.shape: tuple[int, ...] = (page.imagelength, page.imagewidth, 3)[: 2 + (len(samples) == 3)]
        self.dtype = np.dtype(page.dtype).newbyteorder("=")
        # A strip is a tile that spans the page.
        self._tile_height, self._tile_width = page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth
        self._column_count = -(-page.imagewidth // self._tile_width)
        self._tile_count = self._column_count * -(-page.imagelength // self._tile_height)
        self._is_planar = page.planarconfig == 2
        self._decode = page.decode  # Building it reads the file, which is open only now.
        if len(page.dataoffsets) != self._tile_count * (page.samplesperpixel if self._is_planar else 1):
            raise ValueError(f"a page has {len(page.dataoffsets)} tiles, which does not match its size")

    def __getitem__(self, slices: tuple[slice, slice]) -> np.ndarray:
        top, bottom, _ = slices[0].indices(self.shape[0])
        left, right, _ = slices[1].indices(self.shape[1])
        region = np.empty((bottom - top, right - left, *self.shape[2:]), self.dtype)
        for tile_top, tile_left in product(
            range(top - top % self._tile_height, bottom, self._tile_height),
            range(left - left % self._tile_width, right, self._tile_width),
        ):
            tile = self._get_tile(tile_top // self._tile_height * self._column_count + tile_left // self._tile_width)
            y, x = max(top, tile_top), max(left, tile_left)
            part = tile[y - tile_top : bottom - tile_top, x - tile_left : right - tile_left]
            region[y - top : y - top + part.shape[0], x - left : x - left + part.shape[1]] = part
        return region

    def read_samples(self) -> list[np.ndarray]:
        """Return parts of evenly spaced tiles, and of those that compress least, which have the most detail."""
        first_index = self._samples[0] * self._tile_count if self._is_planar else 0
        byte_counts = self._page.databytecounts[first_index : first_index + self._tile_count]
        largest_indices = np.argsort(byte_counts)[-SAMPLE_TILE_COUNT:]
        spaced_indices = np.linspace(0, self._tile_count - 1, SAMPLE_TILE_COUNT).astype(int)
        samples = []
        for index in np.union1d(largest_indices, spaced_indices).tolist():
            top, left = index // self._column_count * self._tile_height, index % self._column_count * self._tile_width
            height, width = min(self._tile_height, SAMPLE_SIDE_PIXELS), min(self._tile_width, SAMPLE_SIDE_PIXELS)
            samples.append(self[top : top + height, left : left + width])
        return samples

    def _get_tile(self, index: int) -> np.ndarray:
        with _tile_cache_lock:
            tile = _tile_cache.get((self._cache_key, index))
        if tile is None:
            if self._is_planar:
                tile = np.dstack([self._decode_segment(index + sample * self._tile_count) for sample in self._samples])
            else:
                tile = np.ascontiguousarray(self._decode_segment(index)[..., self._samples.start : self._samples.stop])
            tile = tile if len(self._samples) == 3 else tile[..., 0]
            tile = np.nan_to_num(tile, posinf=0, neginf=0) if self.dtype.kind == "f" else tile
            with _tile_cache_lock:
                _tile_cache[self._cache_key, index] = tile
        return tile

    def _decode_segment(self, index: int) -> np.ndarray:
        """Return a segment with the axes (row, column, sample)."""
        page = self._page
        data = self._source.read_range(page.dataoffsets[index], page.databytecounts[index])
        with report_damage(self._source.name):
            if data:
                check_tiff_segment(self._source.name, page, data, limits.MAX_SLIDE_TILE_BYTES)
            segment, _, shape = self._decode(data or None, index, jpegtables=page.jpegtables)
        if segment is None:  # Scanners omit the tiles that show only glass.
            return np.full(shape[1:], 255 if len(self._samples) == 3 and self.dtype == np.uint8 else 0, self.dtype)
        return segment[0]


class SlideImage:
    """A grey or RGB image at one or more resolutions. `shape` and `dtype` are those of the first, finest, level."""

    def __init__(self, levels: Sequence[TiledPlane | np.ndarray]) -> None:
        self.levels, self.shape, self.dtype = levels, levels[0].shape, levels[0].dtype
        self.downsamples = [_compute_downsample(self.shape, level.shape) for level in levels]

    def select_level(self, downsample: float) -> tuple[TiledPlane | np.ndarray, np.ndarray]:
        """Return the coarsest level that resolves `downsample` pixels, and the (x, y) size of its pixels."""
        index = max(0, sum(factors.max() <= 1.01 * downsample for factors in self.downsamples) - 1)
        return self.levels[index], self.downsamples[index]

    def read_region(self, left: int, top: int, width: int, height: int, downsample: float | np.ndarray) -> np.ndarray:
        """Return a region of this image as reduced by `downsample`, a factor or an (x, y) pair of factors."""
        import cv2  # on demand, because every process imports this package

        level, factors = self.select_level(float(np.min(downsample)))
        ratios, level_size = downsample / factors, np.array(level.shape[1::-1])
        step = max(1, int(MAX_BLOCK_SIDE_PIXELS / ratios.max()))
        region = np.empty((height, width, *self.shape[2:]), self.dtype)
        for y, x in product(range(0, height, step), range(0, width, step)):
            block = region[y : y + step, x : x + step]
            origin, block_size = np.array([left + x, top + y]), block.shape[1::-1]
            start = np.round(origin * ratios).clip(0, level_size - 1).astype(int)
            end = np.round((origin + block_size) * ratios).clip(start + 1, level_size).astype(int)
            pixels = level[start[1] : end[1], start[0] : end[0]]
            block[:] = cv2.resize(to_opencv_dtype(pixels), block_size, interpolation=cv2.INTER_AREA)
        return region


type Raster = np.ndarray | SlideImage


def to_opencv_dtype(pixels: np.ndarray) -> np.ndarray:
    """Return `pixels`, as float64 if OpenCV cannot interpolate their dtype."""
    return pixels if pixels.dtype in (np.uint8, np.uint16, np.float32) else pixels.astype(np.float64)


def to_slide_image(image: Raster) -> SlideImage:
    return image if isinstance(image, SlideImage) else SlideImage([image])


def read_overview(image: Raster, max_side: int = OVERVIEW_SIDE_PIXELS) -> np.ndarray:
    """Return all of a slide, reduced to at most `max_side`. An array is returned unchanged."""
    if isinstance(image, np.ndarray):
        return image
    full_size = np.array(image.shape[1::-1])
    size = np.round(full_size * min(1, max_side / full_size.max())).clip(1).astype(int)
    return image.read_region(0, 0, int(size[0]), int(size[1]), full_size / size)


def read_samples(image: Raster) -> list[np.ndarray]:
    """Return representative parts of a slide at full resolution, or all of an array."""
    level = to_slide_image(image).levels[0]
    return [level] if isinstance(level, np.ndarray) else level.read_samples()


def _compute_downsample(full_shape: tuple[int, ...], level_shape: tuple[int, ...]) -> np.ndarray:
    """Return the (x, y) size of a level's pixels. It is an integer if rounding explains the level's shape."""
    full_size, level_size = np.array(full_shape[1::-1]), np.array(level_shape[1::-1])
    factor = np.round(full_size.max() / level_size.max())
    return np.full(2, factor) if np.abs(full_size / factor - level_size).max() < 1 else full_size / level_size
