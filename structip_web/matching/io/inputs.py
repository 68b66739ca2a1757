"""The moving or fixed input of a match, read from an image, a point file, or both."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Readable, Source, is_image, is_zip, load_source, open_source
from structip_web.imaging.calibration import Calibration, read_calibration
from structip_web.imaging.slide_levels import Raster, SlideImage
from structip_web.imaging.tables import is_workbook
from structip_web.matching.formats import FORMATS, ImageInfo, PointFile, read_points
from structip_web.matching.io.archives import read_archived_pairs, read_transform
from structip_web.matching.io.channels import ImageStack, format_channel_note, open_stack, read_stack
from structip_web.matching.points.solver import MAX_POINTS_PER_SIDE
from structip_web.matching.transforms.transform import Transform

COORDINATE_RESOLUTION = 1e-3


@dataclass(frozen=True, eq=False)
class MatchInput:
    """One side of a match: an optional image, and points with their names."""

    name: str
    image: np.ndarray | None = None
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # messages about file content that is not used
    calibration: Calibration = field(default_factory=Calibration)
    point_file: PointFile | None = None  # the source of the first of `points`
    image_file: Source | None = None
    channel_index: int | None = None  # of `image`, if `image_file` has several channels
    slide: SlideImage | None = None  # replaces `image` if `image_file` is a whole slide
    stack: ImageStack | None = None  # all the channels of `image_file`

    @property
    def raster(self) -> Raster | None:
        return self.slide or self.image

    def list_attributes(self) -> list[dict[str, Any]]:
        """Return each point's "angle" and "type", where it has them."""
        attributes = self.point_file.list_attributes() if self.point_file else []
        return attributes + [{}] * (len(self.points) - len(attributes))

    @property
    def channel_notes(self) -> list[str]:
        if self.stack is None or self.channel_index is None:
            return []
        return [format_channel_note(self.name, self.stack.channel_labels, self.channel_index)]

    @property
    def image_info(self) -> ImageInfo | None:
        if (raster := self.raster) is None:
            return None
        return ImageInfo(raster.shape[1], raster.shape[0], self.name, self.calibration)

    def merge_points(self, points: np.ndarray, names: list[str]) -> tuple[MatchInput, list[int]]:
        """Return a copy with those of `points` that are new appended, and the index in it of each of `points`.

        Points are equal if their coordinates are equal after rounding to COORDINATE_RESOLUTION.
        """
        index_by_position = {_quantize_point(point): index for index, point in enumerate(self.points)}
        indices: list[int] = []
        added_rows: list[int] = []
        for row, point in enumerate(points):
            if (index := index_by_position.pop(_quantize_point(point), None)) is None:
                index = len(self.points) + len(added_rows)
                added_rows.append(row)
            indices.append(index)
        all_names = (*self.names, *(names[row] for row in added_rows))
        return replace(self, points=np.vstack([self.points, points[added_rows]]), names=all_names), indices


def read_image_input(
    file: Readable, *, pixel_size: float | None = None, channel: str | None = None, allow_slide: bool = False
) -> MatchInput:
    """Read the image to match on from `file`.

    `pixel_size`, in micrometres, replaces that of the file. `channel` is a name or a number from 1. With `allow_slide`,
    a whole slide is returned as `slide`, and is not decoded.
    """
    source = open_source(file)
    read_planes = partial(open_stack, require_pyramid=True) if allow_slide else read_stack
    stack = read_planes(source, all_pages=channel is not None)
    channel_index, notes = stack.find_channel(channel, source.name), []
    if stack.has_unread_pages or len(stack.planes[0]) > 1:
        notes.append(f"{source.name} has several pages; the first is used.")
    raster = stack.planes[channel_index][0]
    image_input = MatchInput(
        source.name,
        raster if isinstance(raster, np.ndarray) else None,
        slide=raster if isinstance(raster, SlideImage) else None,
        calibration=read_calibration(source, pixel_size),
        image_file=source,
        stack=stack,
        channel_index=channel_index if len(stack.planes) > 1 else None,
    )
    return replace(image_input, notes=(*image_input.channel_notes, *notes))


def read_match_input(
    file: Readable,
    point_file: Readable | None = None,
    *,
    unit: str = "auto",
    pixel_size: float | None = None,
    channel: str | None = None,
) -> MatchInput:
    """Read `file`, which is an image or a point file. `point_file` optionally gives the points on an image.

    `unit` is as in `read_points`, and the other options are those of `read_image_input`.
    """
    source = open_source(file)
    # Point files contain no NUL bytes, so a file that has them is reported as an unsupported image.
    is_table = is_workbook(source) or (not is_image(source) and b"\0\0" not in source.read_range(0, 1000))
    if point_file is None and is_table:
        match_input, point_file = MatchInput(source.name), source
    else:
        match_input = read_image_input(source, pixel_size=pixel_size, channel=channel, allow_slide=True)
    if point_file is None:
        return match_input
    source = load_source(point_file)
    parsed_file = _check_solver_limit(read_point_list(source, match_input.image_info, unit), source)
    return replace(
        match_input,
        points=parsed_file.points,
        names=tuple(parsed_file.names),
        notes=match_input.notes + build_reading_notes(parsed_file),
        point_file=parsed_file,
    )


def read_point_list(file: Readable, image: ImageInfo | None, unit: str = "auto") -> PointFile:
    """Read the points on `image` from `file`. Raise InputError if the file stores pairs."""
    source = load_source(file)
    parsed_file = read_points(source, image=image, unit=unit)
    if parsed_file.partners is not None:
        raise InputError(f"{source.name} holds pairs, not one side's points. Give it as the known pairs.")
    return parsed_file


def read_pairs(
    file: Readable, moving_image: ImageInfo | None, fixed_image: ImageInfo | None, unit: str = "auto"
) -> PointFile:
    """Read pairs between `moving_image` and `fixed_image` from `file`. Raise InputError if it stores one side."""
    source = load_source(file)
    archived_pairs = read_archived_pairs(source, moving_image, fixed_image, unit) if is_zip(source) else None
    parsed_file = archived_pairs or read_points(source, image=moving_image, fixed_image=fixed_image, unit=unit)
    if parsed_file.partners is None:
        pair_format_names = ", ".join(name for name, format in FORMATS.items() if format.write_pairs)
        raise InputError(
            f"{source.name} holds one side's points, not pairs. These formats hold pairs: {pair_format_names}."
        )
    return _check_solver_limit(parsed_file, source)


def read_pairs_and_transform(
    file: Source, moving_image: ImageInfo | None, fixed_image: ImageInfo | None, unit: str = "auto"
) -> tuple[PointFile | None, Transform | None]:
    """Read a file of pairs, a transform.json, or an exported archive with both."""
    transform = read_transform(file, moving_image, fixed_image)
    return None if transform and not is_zip(file) else read_pairs(file, moving_image, fixed_image, unit), transform


def _check_solver_limit(parsed_file: PointFile, source: Source) -> PointFile:
    """Return `parsed_file`, or raise InputError if it has more points than the solver accepts."""
    if len(parsed_file.points) > MAX_POINTS_PER_SIDE:
        raise InputError(
            f"{source.name} holds {len(parsed_file.points):,} points; the limit is {MAX_POINTS_PER_SIDE:,}."
        )
    return parsed_file


def build_reading_notes(parsed_file: PointFile) -> tuple[str, ...]:
    """Return messages about the inferred unit and the skipped points of `parsed_file`."""
    if not parsed_file.skipped:
        return parsed_file.notes
    skipped_names = ", ".join(parsed_file.skipped)
    return (*parsed_file.notes, f"Left out, as their {parsed_file.format} file marks them unused: {skipped_names}.")


def _quantize_point(point: np.ndarray) -> tuple[float, ...]:
    return tuple(np.round(point / COORDINATE_RESOLUTION))
