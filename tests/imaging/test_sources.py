import struct
import tracemalloc
import zipfile
from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structip_web.errors import InputError
from structip_web.imaging import Source, limits, read_sources, stream_zip, unpack_zip

EXPECTED_NAMES = ["cell/2.png", "cell/10.png", "Cell/deep/1.png", "клетка.png"]
IGNORED_NAMES = ["__MACOSX/cell/._2.png", "cell/Thumbs.db", ".DS_Store", "cell/._2.png", "desktop.ini"]


def build_zip(members, method=zipfile.ZIP_DEFLATED):
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def patch_directory_entry(data, offset, struct_format, value):
    """Return the zip `data` with `value` written at `offset` in its first central directory entry."""
    data = bytearray(data)
    struct.pack_into(struct_format, data, data.index(b"PK\1\2") + offset, value)
    return bytes(data)


def test_zip_members_are_sorted_naturally(tmp_path):
    path = tmp_path / "cells.ZIP"
    path.write_bytes(build_zip({"cell/": "", **{name: name for name in IGNORED_NAMES + EXPECTED_NAMES[::-1]}}))
    assert read_sources(path) == [Source(name, name.encode()) for name in EXPECTED_NAMES]


def test_directory_files_are_sorted_naturally(tmp_path):
    names = [name.lower() for name in EXPECTED_NAMES]
    for name in names + IGNORED_NAMES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(name.encode())
    assert read_sources(tmp_path) == [Source(name, name.encode()) for name in names]
    assert read_sources(tmp_path / names[0]) == [Source("2.png", names[0].encode())]


def test_zip_stream_consumes_members_lazily():
    members = [Source("a.png", b"first"), Source("é/b.csv", b"second")]
    member_iterator = iter(members)
    assert b"first" in next(stream_zip(member_iterator))
    assert list(member_iterator) == members[1:]
    assert unpack_zip(Source("z", b"".join(stream_zip(members)))) == members


def test_member_paths_cannot_traverse_directories():
    data = build_zip({"../../a.png": "1", "/b.png": "2", "c\\..\\d.png": "3"})
    assert [member.name for member in unpack_zip(Source("z", data))] == ["a.png", "b.png", "c/d.png"]


def test_utf8_name_without_flag_is_decoded():
    data = build_zip({"123456.png": "1"}).replace(b"123456", "细胞".encode())
    assert unpack_zip(Source("z", data))[0].name == "细胞.png"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (build_zip({}), "holds no files"),
        (build_zip({"a": "1"})[:-9], "damaged or incomplete"),
        (build_zip({"a": "1"}, zipfile.ZIP_BZIP2), "compression method"),
        (patch_directory_entry(build_zip({"a": "1"}), 8, "<H", 1), "password"),
        (patch_directory_entry(build_zip({"a": "1"}), 24, "<I", 400_000_000), "expands more than 100 times"),
        (patch_directory_entry(build_zip({"a": "1"}), 24, "<I", 4_000_000_000), "limit is 2,000 MB"),
        (
            build_zip({str(number): "" for number in range(limits.MAX_MEMBERS + 1)}, zipfile.ZIP_STORED),
            "more than 10,000 files",
        ),
        (build_zip({"a": "1"}) + b"PK\1\2" * limits.MAX_ZIP_ENTRIES, "more than 10,000 files"),
        (
            build_zip(dict.fromkeys("ab", patch_directory_entry(build_zip({"a": "1"}), 24, "<I", 150_000_000))),
            "expands more than 100",
        ),
    ],
    ids=range(9),
)
def test_invalid_zip_error_names_file_and_cause(data, cause):
    with pytest.raises(InputError, match=f"cells.zip .*{cause}"):
        unpack_zip(Source("cells.zip", data))


def test_member_with_understated_size_is_not_expanded():
    data = patch_directory_entry(build_zip({"a": bytes(30_000_000)}), 24, "<I", 10)
    tracemalloc.start()
    with pytest.raises(InputError, match="damaged"):
        unpack_zip(Source("z", data))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1_000_000


def test_missing_and_oversized_file_errors_name_file(tmp_path):
    with pytest.raises(InputError, match="missing cannot be read"):
        read_sources(tmp_path / "missing")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + limits.MEGABYTE)
    with pytest.raises(InputError, match="huge takes 501 MB; the limit is 500 MB"):
        read_sources(tmp_path / "huge")


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(4, 300), st.integers(0, 255), max_size=3))
def test_corrupted_zip_never_returns_wrong_data(byte_changes):
    data = bytearray(build_zip({"a.png": "first" * 9, "é.png": "second" * 9}))
    for offset, value in byte_changes.items():
        data[4 + offset % (len(data) - 4)] = value
    with suppress(InputError):
        assert {member.data for member in unpack_zip(Source("z", bytes(data)))} <= {b"first" * 9, b"second" * 9}


def test_member_with_false_zero_size_is_rejected():
    with pytest.raises(InputError, match="damaged"):
        unpack_zip(Source("z", patch_directory_entry(build_zip({"a": "content"}), 24, "<I", 0)))
