"""Writing of OME-TIFF files: a stack in one piece, or a pyramid tile by tile."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from io import SEEK_END
from itertools import product
from tempfile import TemporaryFile
from typing import IO, Any

import cv2
import imagecodecs
import numpy as np
import tifffile

from structip_web.imaging.calibration import Spacing
from structip_web.imaging.slide_levels import to_opencv_dtype

TILE_SIDE_PIXELS = 512
JPEG_QUALITY = 90
ENCODER_BUFFER_BYTES = 16_000_000


def build_ome_options(
    shape: tuple[int, ...], dtype: np.dtype, channel_names: Sequence[str], pixel_size: Spacing | None
) -> tuple[bool, dict[str, Any]]:
    """Return whether OME supports `dtype`, and the options of `TiffWriter.write` for the axes ZCYX or ZCYXS."""
    metadata: dict[str, Any] = {"axes": "ZCYXS"[: len(shape)]}
    if any(channel_names):
        metadata["Channel"] = {"Name": [name or str(number) for number, name in enumerate(channel_names, 1)]}
    if pixel_size:
        metadata |= {"PhysicalSizeX": pixel_size[0], "PhysicalSizeY": pixel_size[1]}
    return dtype not in (np.int64, np.uint64, np.float16), {
        "photometric": "rgb" if len(shape) == 5 else "minisblack",
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "metadata": metadata,
    }


def iter_tile_slices(height: int, width: int) -> Iterator[tuple[slice, slice]]:
    """Yield the (rows, columns) of each tile of an image, in row-major order."""
    for top, left in product(range(0, height, TILE_SIDE_PIXELS), range(0, width, TILE_SIDE_PIXELS)):
        yield slice(top, min(top + TILE_SIDE_PIXELS, height)), slice(left, min(left + TILE_SIDE_PIXELS, width))


def write_pyramid(
    stream: IO[bytes],
    tiles: Iterable[np.ndarray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    *,
    channel_names: Sequence[str] = (),
    pixel_size: Spacing | None = None,
    lossy: bool = False,
    labels: bool = False,
    on_progress: Callable[[float], None] | None = None,
) -> None:
    """Write a pyramidal OME-TIFF file of `shape`, with the axes ZCYX or ZCYXS, to the seekable `stream`.

    `tiles` yields each plane's tiles as `iter_tile_slices` orders them. If `lossy`, 8-bit pixels are stored as JPEG.
    If `labels`, the reduced levels are subsampled, not averaged. `on_progress` receives the fraction written.
    """
    is_ome, options = build_ome_options(shape, dtype, channel_names, pixel_size)
    if lossy and dtype == np.uint8:
        options |= {"compression": "jpeg", "compressionargs": {"level": JPEG_QUALITY}}
    options |= {"dtype": dtype, "tile": (TILE_SIDE_PIXELS, TILE_SIDE_PIXELS), "buffersize": ENCODER_BUFFER_BYTES}
    plane_count, sizes = shape[0] * shape[1], [(shape[2], shape[3])]
    while max(sizes[-1]) > TILE_SIDE_PIXELS:
        sizes.append(((sizes[-1][0] + 1) // 2, (sizes[-1][1] + 1) // 2))
    total_count = plane_count * sum(_count_tiles(height) * _count_tiles(width) for height, width in sizes)
    written_count = 0

    def pad_and_spool(level_tiles: Iterable[np.ndarray], spool: _ReducedTiles) -> Iterator[np.ndarray]:
        nonlocal written_count
        for tile in level_tiles:
            padded_tile = _pad_tile(tile)
            spool.append(padded_tile)
            written_count += 1
            if on_progress:
                on_progress(written_count / total_count)
            yield padded_tile

    handle = tifffile.FileHandle(stream, name="image.tif", size=0)  # tifffile fails on a stream that has no path.
    with TemporaryFile() as spool_file, tifffile.TiffWriter(handle, bigtiff=True, ome=is_ome) as writer:
        for level_index, size in enumerate(sizes):
            spool = _ReducedTiles(spool_file, shape[4:], dtype, labels)
            writer.write(
                pad_and_spool(tiles, spool),
                shape=(*shape[:2], *size, *shape[4:]),
                **options | ({"subfiletype": 1, "metadata": None} if level_index else {"subifds": len(sizes) - 1}),
            )
            tiles = spool.iter_merged_tiles(plane_count, *size)


def _count_tiles(length: int) -> int:
    return -(-length // TILE_SIDE_PIXELS)


def _pad_tile(tile: np.ndarray) -> np.ndarray:
    """Extend `tile` to the full size by its edge pixels. Zeros would darken the edge of the next level."""
    padding = [(0, TILE_SIDE_PIXELS - length) for length in tile.shape[:2]]
    return np.pad(tile, padding + [(0, 0)] * (tile.ndim - 2), "edge") if np.any(padding) else tile


class _ReducedTiles:
    """The tiles of a level at half size, on disk. The next level can be written only after the whole of this one."""

    def __init__(self, file: IO[bytes], sample_shape: tuple[int, ...], dtype: np.dtype, labels: bool) -> None:
        self._file, self._dtype, self._labels = file, dtype, labels
        self._shape = (TILE_SIDE_PIXELS // 2, TILE_SIDE_PIXELS // 2, *sample_shape)
        self._ranges: list[tuple[int, int]] = []  # (offset, byte count)

    def append(self, tile: np.ndarray) -> None:
        if self._labels:
            reduced = tile[::2, ::2]
        else:
            reduced = cv2.resize(to_opencv_dtype(tile), self._shape[:2], interpolation=cv2.INTER_AREA)
        data = imagecodecs.lz4_encode(reduced.astype(self._dtype).tobytes(), header=True)
        self._ranges.append((self._file.seek(0, SEEK_END), self._file.write(data)))

    def iter_merged_tiles(self, plane_count: int, height: int, width: int) -> Iterator[np.ndarray]:
        """Yield the tiles of the next level, given the `height` and `width` of this one."""
        row_count, column_count = _count_tiles(height), _count_tiles(width)
        for plane_index, top, left in product(range(plane_count), range(0, row_count, 2), range(0, column_count, 2)):
            rows = [plane_index * row_count + row for row in range(top, min(top + 2, row_count))]
            columns = range(left, min(left + 2, column_count))
            quadrants = [[self._read_tile(row * column_count + column) for column in columns] for row in rows]
            yield np.vstack([np.hstack(pair) for pair in quadrants])

    def _read_tile(self, index: int) -> np.ndarray:
        offset, byte_count = self._ranges[index]
        self._file.seek(offset)
        data = imagecodecs.lz4_decode(self._file.read(byte_count), header=True)
        return np.frombuffer(data, self._dtype).reshape(self._shape)
