"""The zip archive of an export: a point file for each side, paired row by row, and optionally the transform."""

import json
from dataclasses import replace
from itertools import compress
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source, is_zip, limits, unpack_zip
from structip_web.matching.formats import EXPORT_UNIT, ImageInfo, PointFile, read_points
from structip_web.matching.transforms.transform import Transform


def find_member(members: list[Source], stem: str) -> Source | None:
    """Return the only one of `members` whose file name, without its extensions, is `stem`, or None."""
    matches = [member for member in members if PurePosixPath(member.name).name.partition(".")[0] == stem]
    return matches[0] if len(matches) == 1 else None


def read_archived_pairs(
    archive: Source, moving_image: ImageInfo | None, fixed_image: ImageInfo | None, unit: str = "auto"
) -> PointFile | None:
    """Return the pairs in `archive`, or None if it does not hold one moving-points and one fixed-points file."""
    members = unpack_zip(archive)
    moving_file, fixed_file = find_member(members, "moving-points"), find_member(members, "fixed-points")
    if moving_file is None or fixed_file is None:
        return None
    if unit == "auto" and (document := read_transform_document(archive)):
        unit = EXPORT_UNIT if "moving" in document else "px"  # Release 0.1.0 wrote every format in pixels.
    moving = read_points(moving_file, image=moving_image, unit=unit)
    fixed = read_points(fixed_file, image=fixed_image, unit=unit)
    moving_mask, fixed_mask = (np.array(side.row_mask or [True] * len(side.points)) for side in (moving, fixed))
    if len(moving_mask) != len(fixed_mask):
        raise InputError(
            f"{archive.name}: {len(moving_mask):,} moving points cannot be paired row by row "
            f"with {len(fixed_mask):,} fixed ones."
        )
    has_fixed_point, has_moving_point = fixed_mask[moving_mask], moving_mask[fixed_mask]
    if not has_fixed_point.any():
        raise InputError(f"{archive.name} has no row with both a moving and a fixed point.")
    return replace(
        moving,
        points=moving.points[has_fixed_point],
        names=list(compress(moving.names, has_fixed_point)),
        partners=fixed.points[has_moving_point],
        partner_names=list(compress(fixed.names, has_moving_point)),
        skipped=list(dict.fromkeys(moving.skipped + fixed.skipped)),
        notes=moving.notes + fixed.notes,
    )


def read_transform_document(file: Source) -> dict[str, Any] | None:
    """Return the JSON in `file`, which is a transform.json or an archive with one. Otherwise return None."""
    source = find_member(unpack_zip(file), "transform") if is_zip(file) else file
    if source is None or source.size > limits.MAX_TABLE_BYTES:
        return None
    try:
        document = json.loads(source.data)
    except ValueError, RecursionError:
        return None
    return document if isinstance(document, dict) and "kind" in document else None


def read_transform(file: Source, moving_image: ImageInfo | None, fixed_image: ImageInfo | None) -> Transform | None:
    """Return the transform in `file`, which is a transform.json or an archive with one. Otherwise return None.

    Raise InputError if it was exported for images of other sizes.
    """
    if (document := read_transform_document(file)) is None:
        return None
    for side, image in (("moving", moving_image), ("fixed", fixed_image)):
        match document.get(side):
            case {"width": int(width), "height": int(height)} if image and (width, height) != (
                image.width,
                image.height,
            ):
                raise InputError(
                    f"{file.name} is for a {side} image of {width} x {height} pixels, but {image.name} has "
                    f"{image.width} x {image.height}. Check the file and which side is moving."
                )
    try:
        return Transform.from_json(document)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error
