"""Mapping of a table that exceeds the limits of a point file, such as the cells of a slide, one block at a time."""

import re
from collections.abc import Iterator
from itertools import chain

from structip_web.errors import InputError
from structip_web.imaging import Source, limits
from structip_web.matching.formats.units import UnitError
from structip_web.matching.io.inputs import read_point_list
from structip_web.matching.mapping.point_files import map_points_of_file
from structip_web.matching.mapping.registration import Direction, MappedFile

NON_TABLE_PATTERN = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|LM3?\s*=|point\s+\d|index\s+\d)", re.IGNORECASE)


def is_large_table(source: Source) -> bool:
    if NON_TABLE_PATTERN.match(source.data):
        return False
    return source.size > limits.MAX_TABLE_BYTES or len(re.findall(rb"(\d).*", source.data)) > limits.MAX_POINTS


def map_large_table(source: Source, direction: Direction, unit: str) -> MappedFile:
    """Map each block of `source` as a file of its own, below a copy of the header."""
    blocks = _split_blocks(source.data)
    first_block = next(blocks)
    first_file = read_point_list(Source(source.name, first_block), direction.source, unit)
    if first_file.cells is None:
        raise InputError(f"{source.name} exceeds the limits of a point file, and is not a table.")
    header = b"".join(first_block.splitlines(keepends=True)[: first_file.cells.rows[0].line - 1])
    parts, line_offset = [header], 0
    for block in chain([first_block.removeprefix(header)], blocks):
        block_source = Source(source.name, header + block)
        try:
            point_file = read_point_list(block_source, direction.source, unit)
        except InputError as error:
            raise type(error)(_shift_line_number(str(error), line_offset)) from error
        if (point_file.unit, point_file.angle_unit) != (first_file.unit, first_file.angle_unit):
            raise UnitError(f"{source.name} states no unit, and its rows suggest several. Add it to the header.")
        mapped_file = map_points_of_file(block_source, point_file, direction)
        parts.append(mapped_file.data.removeprefix(header))
        line_offset += block.count(b"\n")
    return MappedFile(mapped_file.name, b"".join(parts), mapped_file.notes)


def _split_blocks(data: bytes) -> Iterator[bytes]:
    """Yield blocks of whole rows. The last one takes the remainder, so that none is too short to show its unit."""
    row_bytes = len(data) / (data.count(b"\n") + 1)
    block_bytes, start = int(min(limits.MAX_TABLE_BYTES, limits.MAX_POINTS * row_bytes) / 4), 0
    while len(data) - start > 2 * block_bytes:
        end, quote_count = start + block_bytes, data.count(b'"', start, start + block_bytes)
        while line_end := data.find(b"\n", end) + 1:
            quote_count, end = quote_count + data.count(b'"', end, line_end), line_end
            if quote_count % 2 == 0:  # The line break is not inside a cell.
                break
        if not line_end or len(data) - end < block_bytes / 2:
            break
        yield data[start:end]
        start = end
    yield data[start:]


def _shift_line_number(message: str, offset: int) -> str:
    return re.sub(r"(?<=, line )\d+(?=:)", lambda number: str(int(number[0]) + offset), message, count=1)
