"""Files that are read by byte range, so that a header or a tile does not need the whole file in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from io import BufferedReader, RawIOBase
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple

from structip_web.errors import InputError
from structip_web.imaging import limits
from structip_web.imaging.sources import Readable, Source, decode_file_name, load_source

BUFFER_BYTES = 256 * 1024


class LazySource(Source):
    """A `Source` whose `data` is loaded on first use. A subclass implements `size` and `fetch_range`."""

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "name", name)

    def fetch_range(self, offset: int, byte_count: int) -> bytes:
        """Return a non-empty range that lies within the file. It may be called from several threads."""
        raise NotImplementedError

    @cached_property
    def data(self) -> bytes:
        limits.check_byte_count(self.name, self.size)
        return self.read_range(0, self.size)

    def read_range(self, offset: int, byte_count: int) -> bytes:
        if "data" in vars(self):
            return super().read_range(offset, byte_count)
        byte_count = min(byte_count, self.size - offset)
        return self.fetch_range(offset, byte_count) if byte_count > 0 else b""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield a stream. A storage error is raised on exit even if a parser has taken it for a damaged file."""
        reader = _RangeReader(self)
        try:
            yield BufferedReader(reader, BUFFER_BYTES)
        finally:
            if reader.error:
                raise reader.error


class _RangeReader(RawIOBase):
    def __init__(self, source: Source) -> None:
        self.source, self.size, self.position = source, source.size, 0
        self.error: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self.position, self.size)[whence]
        if position < 0:
            raise ValueError(f"position must not be negative, got {position}")
        self.position = position
        return position

    def readinto(self, buffer: Any) -> int:
        try:
            data = self.source.read_range(self.position, len(buffer))
        except Exception as error:
            self.error = error
            raise
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class PathSource(LazySource):
    """A file on disk."""

    def __init__(self, path: Path) -> None:
        super().__init__(decode_file_name(path.name))
        self.path = path

    @cached_property
    def size(self) -> int:
        with self._open_file() as file:
            return file.seek(0, os.SEEK_END)

    def fetch_range(self, offset: int, byte_count: int) -> bytes:
        with self._open_file() as file:
            file.seek(offset)
            return file.read(byte_count)

    @contextmanager
    def _open_file(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}.") from error


class StreamSource(LazySource):
    """An open, seekable `stream`, which the caller closes."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        super().__init__(name)
        self._stream, self._size, self._lock = stream, stream.seek(0, os.SEEK_END), Lock()

    @property
    def size(self) -> int:
        return self._size

    def fetch_range(self, offset: int, byte_count: int) -> bytes:
        with self._lock:
            self._stream.seek(offset)
            return self._stream.read(byte_count)


class Extent(NamedTuple):
    source: Source
    start: int
    size: int


class CompositeSource(LazySource):
    """The concatenation of `extents` of other sources."""

    def __init__(self, name: str, extents: Sequence[Extent]) -> None:
        super().__init__(name)
        self._extents = extents

    @cached_property
    def size(self) -> int:
        return sum(extent.size for extent in self._extents)

    def fetch_range(self, offset: int, byte_count: int) -> bytes:
        parts, position = [], 0
        for source, start, size in self._extents:
            first, last = max(offset - position, 0), min(offset + byte_count - position, size)
            if first < last:
                parts.append(source.read_range(start + first, last - first))
            position += size
        return b"".join(parts)


def open_source(file: Readable) -> Source:
    """Open a file without loading it, unless it cannot be read by range, as a pipe cannot.

    Parameters
    ----------
    file : Source or path-like
        The file to open.

    Returns
    -------
    Source
        `file` itself, or a source whose `data` is loaded on first use.

    Raises
    ------
    InputError
        If the path does not exist.
    """
    if isinstance(file, Source):
        return file
    return PathSource(Path(file)) if Path(file).is_file() else load_source(file)
