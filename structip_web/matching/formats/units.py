"""Conversion between the unit of a point file and pixels.

A unit is "px", a key of MICROMETRES_PER_UNIT, or the convention of a program: "imagej" or "itk".
"""

from dataclasses import replace

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging.calibration import MICROMETRES_PER_UNIT
from structip_web.matching.formats.records import ImageInfo, PointFile

UNIT_CHOICES = ("auto", "px", "nm", "um", "mm")
MIN_INSIDE_FRACTION = 0.9  # of the points, for a unit to be plausible
# For each program: the other units that it may have written on an image that has a pixel size.
PHYSICAL_UNITS_BY_PROGRAM_UNIT = {"px": (), "imagej": ("um",), "itk": ("imagej", "um", "mm")}

type ImageInfos = tuple[ImageInfo | None, ImageInfo | None]


class UnitError(InputError):
    """A point file cannot be converted to pixels unless the user gives its unit or the image's pixel size."""


def get_spacing(unit: str, image: ImageInfo | None) -> np.ndarray:
    """Return the width and height of a pixel of `image` in `unit`. Without an image, coordinates are not converted."""
    if image is None or unit == "px":
        return np.ones(2)
    if unit not in MICROMETRES_PER_UNIT:
        return np.array(image.calibration.imagej_spacing if unit == "imagej" else image.calibration.itk_spacing)
    if image.calibration.pixel_size is None:
        raise UnitError(
            f"The points are in {unit.replace('um', 'µm')}, but {image.name or 'the image'} has no pixel size. "
            "Give its pixel size, or points in pixels."
        )
    return np.array(image.calibration.pixel_size) / MICROMETRES_PER_UNIT[unit]


def convert_to_pixels(
    point_file: PointFile, file_name: str, images: ImageInfos, program_unit: str, requested_unit: str
) -> PointFile:
    """Return `point_file` in pixels of `images`, with the unit that it was read in.

    That is the unit that the file states, or else `requested_unit`. If that is "auto", the unit is inferred from
    `program_unit`, the convention of the file's format.
    """
    if requested_unit not in (*UNIT_CHOICES, *PHYSICAL_UNITS_BY_PROGRAM_UNIT):
        raise InputError(f"unit must be one of {', '.join(UNIT_CHOICES)}, got {requested_unit!r}.")
    unit, notes = point_file.unit or requested_unit, []
    sides = [
        (points, image)
        for points, image in zip((point_file.points, point_file.partners), images, strict=True)
        if points is not None and image is not None
    ]
    if unit == "auto":
        unit = _infer_unit(sides, file_name, program_unit) if sides else program_unit
        if any((get_spacing(name, image) != 1).any() for name in (unit, program_unit) for _, image in sides):
            notes.append(f"{file_name} states no unit, and was read in {_describe_unit(unit, sides)}.")
    try:
        spacings = get_spacing(unit, images[0]), get_spacing(unit, None if point_file.partners is None else images[1])
    except UnitError as error:
        raise UnitError(f"{file_name}: {error}") from error
    return replace(
        point_file,
        points=point_file.points / spacings[0] - (point_file.centre_offset if images[0] or unit == "px" else 0),
        partners=None if point_file.partners is None else point_file.partners / spacings[1],
        unit=unit,
        notes=(*point_file.notes, *notes),
    )


def _infer_unit(sides: list[tuple[np.ndarray, ImageInfo]], file_name: str, program_unit: str) -> str:
    """Return the unit under which the points lie inside their images and span the most of them.

    Raise UnitError if the format does not suggest that unit, unless it is pixels and the only one that fits.
    """
    has_pixel_size = all(image.calibration.pixel_size for _, image in sides)
    expected_units = [program_unit, *(PHYSICAL_UNITS_BY_PROGRAM_UNIT[program_unit] if has_pixel_size else ())]
    other_units = ["px", *(("imagej", "um") if has_pixel_size else ())]

    def is_plausible(unit: str) -> bool:
        return all(
            image.contains_points(points / get_spacing(unit, image)).mean() >= MIN_INSIDE_FRACTION
            for points, image in sides
        )

    def compute_pixel_area(unit: str) -> float:
        return float(np.prod([get_spacing(unit, image) for _, image in sides]).astype(np.float32))

    plausible_units = list(filter(is_plausible, expected_units + other_units))
    best_unit = min(plausible_units, key=compute_pixel_area, default=program_unit)
    if best_unit in expected_units or (best_unit == "px" and not set(plausible_units) & set(expected_units)):
        return best_unit
    raise UnitError(
        f"{file_name} states no unit, and its points could be in {_describe_unit(program_unit, sides)} "
        f"or in {_describe_unit(best_unit, sides)}. Choose the unit."
    )


def _describe_unit(unit: str, sides: list[tuple[np.ndarray, ImageInfo]]) -> str:
    for _, image in sides:
        spacing, pixel_size = get_spacing(unit, image)[0], image.calibration.pixel_size
        if spacing != 1:
            names = [
                name.replace("um", "µm")
                for name, micrometres in MICROMETRES_PER_UNIT.items()
                if pixel_size and np.isclose(spacing * micrometres, pixel_size[0])
            ]
            return f"{names[0] if names else 'units of the print resolution'} ({spacing:.4g} per pixel)"
    return "pixels"
