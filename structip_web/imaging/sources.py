"""Named in-memory files, read from an upload, a file, a directory or a zip archive."""

import os
import re
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO

from structip_web.errors import InputError
from structip_web.imaging import limits

IGNORED_NAMES = {"__macosx", "thumbs.db", "desktop.ini"}
ZIP_ENCRYPTED_FLAG, ZIP_UTF8_NAME_FLAG = 0x1, 0x800
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OverflowError, ValueError)


@dataclass(frozen=True)
class Source:
    """A named file held in memory.

    Attributes
    ----------
    name : str
        The file name, or its relative path in a directory or archive. Error messages show it.
    data : bytes
        The content.
    """

    name: str
    data: bytes = field(repr=False)

    @property
    def size(self) -> int:
        """The length of the content, in bytes."""
        return len(self.data)

    def read_range(self, offset: int, byte_count: int) -> bytes:
        """Return up to `byte_count` bytes of the content, from `offset`."""
        return self.data[offset : offset + byte_count]

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Return a context manager for a seekable stream of the content."""
        return BytesIO(self.data)

    def write_to(self, stream: IO[bytes], on_progress: Callable[[float], None] | None = None) -> None:
        """Write the content to the seekable `stream`. A slow file calls `on_progress` with the fraction written."""
        with self.open() as content:
            shutil.copyfileobj(content, stream)

    def save(self, path: str | os.PathLike[str], on_progress: Callable[[float], None] | None = None) -> None:
        """Write the content to `path`, as `write_to` does. An incomplete file is deleted."""
        with Path(path).open("wb") as stream:
            try:
                self.write_to(stream, on_progress)
            except BaseException:
                stream.close()
                if Path(path).is_file():
                    Path(path).unlink()
                raise


Readable = Source | str | os.PathLike[str]


def load_source(file: Readable) -> Source:
    """Load a file into memory, unless it is a `Source` already.

    Parameters
    ----------
    file : Source or path-like
        The file to load.

    Returns
    -------
    Source
        `file` itself, or the content at that path under its base name.

    Raises
    ------
    InputError
        If the file is unreadable or larger than `limits.MAX_FILE_BYTES`.
    """
    if isinstance(file, Source):
        limits.check_byte_count(file.name, len(file.data))  # This also loads a lazy source.
        return file
    path = Path(file)
    return _read_file(path, path.name)


def read_sources(path: Readable) -> list[Source]:
    """Load a file, or recursively the files in a directory or zip archive.

    Parameters
    ----------
    path : Source or path-like
        A file, directory or zip archive. Hidden files and operating system metadata inside it are skipped.

    Returns
    -------
    list of Source
        The files, named by relative path, in natural sort order.

    Raises
    ------
    InputError
        If `path` is unreadable, contains no files, or exceeds a size limit.
    """
    if isinstance(path, Source) or not Path(path).is_dir():
        return unpack_zip(load_source(path))
    directory = Path(path)
    files = list(islice(_walk_files(directory), limits.MAX_MEMBERS + 1))
    _check_members(str(directory), [file.stat().st_size for file in files])
    return _sort_naturally([_read_file(file, file.relative_to(directory).as_posix()) for file in files])


def is_zip(source: Source) -> bool:
    """Return whether `source` starts with a zip signature.

    Parameters
    ----------
    source : Source
        The file to test.

    Returns
    -------
    bool
        True for any zip container, including an .xlsx workbook.
    """
    return source.read_range(0, 4) in (b"PK\x03\x04", b"PK\x05\x06")


def unpack_zip(source: Source) -> list[Source]:
    """Extract the members of a zip archive. Nested archives are not extracted.

    Parameters
    ----------
    source : Source
        A zip archive, or any other file.

    Returns
    -------
    list of Source
        The members in natural sort order, or `[source]` if it is not a zip archive.

    Raises
    ------
    InputError
        If the archive is damaged, encrypted, empty, over a size limit, or compressed by a method other than Deflate.
    """
    if not is_zip(source):
        return [source]
    try:
        with _open_zip(source) as archive:
            members = [member for member in archive.infolist() if _is_included_member(member)]
            _check_archive(source, members)
            sources = [_read_member(archive, member) for member in members]
        # Nested archives can each be within the limits while their total expanded size is not.
        _check_expansion(source, sum(map(_compute_unpacked_size, sources)))
        return _sort_naturally(sources)
    except InputError:
        raise
    except ZIP_ERRORS as error:
        raise InputError(f"{source.name} is a damaged or incomplete zip ({error}).") from error


def stream_zip(sources: Iterable[Source]) -> Iterator[bytes]:
    """Stream a zip archive, so that a response can start before all of its members exist.

    Parameters
    ----------
    sources : iterable of Source
        The members. They are consumed lazily.

    Yields
    ------
    bytes
        One chunk for each member, then the central directory.
    """
    chunks: list[bytes] = []

    def write_chunk(data: bytes) -> int:
        chunks.append(data)
        return len(data)

    # Without `seek`, zipfile writes each size after its member, which some programs can read only with Deflate.
    with zipfile.ZipFile(SimpleNamespace(write=write_chunk, flush=lambda: None), "w", zipfile.ZIP_DEFLATED) as archive:
        for source in sources:
            archive.writestr(source.name, source.data, compresslevel=0 if source.name.endswith(".png") else 1)
            yield b"".join(chunks)
            chunks.clear()
    yield b"".join(chunks)


def decode_file_name(name: str) -> str:
    """Return `name` as valid Unicode. Otherwise it could be neither printed nor stored."""
    return os.fsencode(name).decode(errors="replace")


def _read_file(path: Path, name: str) -> Source:
    name = decode_file_name(name)
    try:
        limits.check_byte_count(name, path.stat().st_size)
        return Source(name, path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _is_ignored_name(name: str) -> bool:
    return name.startswith(".") or name.lower() in IGNORED_NAMES


def _walk_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, file_names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not _is_ignored_name(name)]
        yield from (
            file for name in file_names if not _is_ignored_name(name) and (file := Path(parent, name)).is_file()
        )


def _split_member_path(member: zipfile.ZipInfo) -> list[str]:
    """Return the components of the path of `member`, without "." and "..", which prevents path traversal."""
    name = member.filename
    if not member.flag_bits & ZIP_UTF8_NAME_FLAG:
        with suppress(UnicodeError):  # macOS and Info-ZIP write UTF-8 without setting the flag.
            name = name.encode("cp437").decode()
    return [part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", name)) if part not in ("", ".", "..")]


def _is_included_member(member: zipfile.ZipInfo) -> bool:
    parts = _split_member_path(member)
    return bool(parts) and not member.filename.endswith(("/", "\\")) and not any(map(_is_ignored_name, parts))


def _check_members(name: str, member_sizes: list[int]) -> None:
    if not member_sizes:
        raise InputError(f"{name} holds no files.")
    if len(member_sizes) > limits.MAX_MEMBERS:
        raise InputError(f"{name} holds more than {limits.MAX_MEMBERS:,} files, which is the limit.")
    limits.check_byte_count(f"The content of {name}", sum(member_sizes), limits.MAX_EXPANDED_BYTES)
    limits.check_byte_count(f"A file in {name}", max(member_sizes))


def _check_archive(source: Source, members: list[zipfile.ZipInfo]) -> None:
    member_sizes = [member.file_size for member in members]
    _check_members(source.name, member_sizes)
    _check_expansion(source, sum(member_sizes))
    if any(member.flag_bits & ZIP_ENCRYPTED_FLAG for member in members):
        raise InputError(f"{source.name} is protected by a password. Zip the files again without one.")
    # zipfile bounds the output of Deflate only, so any other method could exhaust memory.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{source.name} uses an unusual compression method. Zip the files again with Deflate.")


def _check_expansion(source: Source, expanded_bytes: int) -> None:
    limits.check_byte_count(f"The content of {source.name}", expanded_bytes, limits.MAX_EXPANDED_BYTES)
    if expanded_bytes > max(limits.EXPANSION_ALLOWANCE_BYTES, limits.MAX_EXPANSION_RATIO * len(source.data)):
        raise InputError(f"{source.name} expands more than {limits.MAX_EXPANSION_RATIO} times, which is the limit.")


def _open_zip(source: Source) -> zipfile.ZipFile:
    # zipfile parses the entire central directory on opening, so count the entry signatures first.
    if source.data.count(b"PK\x01\x02") > limits.MAX_ZIP_ENTRIES:
        raise InputError(f"{source.name} holds more than {limits.MAX_MEMBERS:,} files, which is the limit.")
    return zipfile.ZipFile(BytesIO(source.data))


def _compute_unpacked_size(source: Source) -> int:
    if is_zip(source):
        with suppress(*ZIP_ERRORS), _open_zip(source) as archive:  # The error is reported when it is unpacked.
            return sum(member.file_size for member in archive.infolist())
    return len(source.data)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Source:
    with archive.open(member) as stream:
        # A bounded read keeps a member that understates its size from filling memory; the checksum then fails.
        return Source("/".join(_split_member_path(member)), stream.read(member.file_size + 1))


def build_natural_sort_key(name: str) -> tuple[str, str]:
    """Return a key by which "2.png" sorts before "10.png"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


def _sort_naturally(sources: list[Source]) -> list[Source]:
    return sorted(sources, key=lambda source: build_natural_sort_key(source.name))
