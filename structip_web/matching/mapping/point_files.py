"""Mapping of tables and point files. Only their coordinates change."""

from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source
from structip_web.imaging.calibration import MICROMETRES_PER_UNIT
from structip_web.imaging.tables import read_table
from structip_web.matching.formats import FORMATS, ImageInfo, PointFile, slicer
from structip_web.matching.formats.counted import write_elastix
from structip_web.matching.formats.tps import Specimen
from structip_web.matching.formats.units import UnitError, get_spacing
from structip_web.matching.io.inputs import read_point_list
from structip_web.matching.mapping.registration import Direction, MappedFile

TABLE_EXTENSIONS = (".csv", ".tsv", ".txt", ".fcsv", ".xyt")
MAX_UNCHANGED_SCALE_ERROR = 0.01  # A transform's scale within this of 1 leaves tpsDig's SCALE as it is.


def map_point_file(source: Source, direction: Direction, unit: str) -> MappedFile:
    """Map the points in `source`, and return them in the same format and unit."""
    return map_points_of_file(source, read_point_list(source, direction.source, unit), direction)


def map_points_of_file(source: Source, point_file: PointFile, direction: Direction) -> MappedFile:
    """Map `point_file`, which was read from `source`."""
    assert point_file.unit is not None
    is_y_up = point_file.specimen or (point_file.minutia_convention and point_file.minutia_convention.is_y_up)
    if is_y_up and not (direction.registration.describes_images or (direction.source and direction.target)):
        raise InputError(
            f"{source.name} measures y from the bottom, but the transform has no image sizes. Give both images."
        )
    stem, extension = f"mapped-to-{direction.target_side}", FORMATS[point_file.format].extension
    if point_file.specimen:
        return MappedFile(stem + extension, _map_specimen(point_file.specimen, direction).encode(direction.target))

    target, notes = _get_calibrated_target(source.name, point_file, direction)
    is_index_list = point_file.format == "elastix" and point_file.unit == "px"  # Indices cannot be fractional.
    offset = point_file.centre_offset if target or point_file.unit == "px" else 0
    spacing = get_spacing("itk" if is_index_list else point_file.unit, target)
    values = (direction.map_points(point_file.points) + offset) * spacing
    if point_file.angles is not None:
        transform = direction.registration.transform
        angles = transform.map_angles(point_file.points, point_file.angles, inverse=direction.inverse)
        if point_file.minutia_convention:
            values = point_file.minutia_convention.encode_rows(values, angles, target)
        elif angle_unit := point_file.angle_unit:
            values = np.column_stack([values, np.sign(angle_unit) * angles % 360 / abs(angle_unit)])
    if point_file.cells:
        byte_order_mark = "\ufeff" * source.data.startswith("\ufeff".encode())
        data = (byte_order_mark + point_file.cells.replace_values(values)).encode()
        own_extension = PurePosixPath(source.name).suffix.lower()
        extension = own_extension if own_extension in TABLE_EXTENSIONS else extension
    elif point_file.row_mask:
        data = slicer.replace_json_positions(read_table(source).text, values, point_file.row_mask).encode()
    else:
        data = write_elastix(values, point_file.names, target)
    return MappedFile(stem + extension, data, (*point_file.notes, *notes))


def _get_calibrated_target(
    file_name: str, point_file: PointFile, direction: Direction
) -> tuple[ImageInfo | None, list[str]]:
    """Return the target image, with a pixel size if `point_file` needs one, and notes on what was assumed."""
    if point_file.unit not in MICROMETRES_PER_UNIT:
        return direction.target, []
    if not direction.source or not direction.target:
        if not direction.registration.describes_images:
            raise UnitError(
                f"{file_name} is in physical units, but the transform has no pixel sizes. Give both images."
            )
        side = direction.target_side if direction.source else direction.source_side
        return direction.target, [
            f"The {side} side has no image, so its coordinates are not converted to another unit."
        ]
    target = direction.calibrate_target(direction.source)
    if target is None or target == direction.target or target.calibration.pixel_size is None:
        return target, []
    pixel_width = target.calibration.pixel_size[0]
    return target, [f"{target.name} has no pixel size, so {pixel_width:g} µm was derived from the transform."]


def _map_specimen(specimen: Specimen, direction: Direction) -> Specimen:
    """Map the landmarks and curves of `specimen`. SCALE is a length per pixel, so it follows the transform's scale."""
    mapped_specimen = specimen.map_points(direction.map_points)
    scale = np.sqrt(abs(np.linalg.det(direction.compute_jacobian(np.nanmean(specimen.landmarks, axis=0)))))
    try:
        pixel_size = float(specimen.fields["SCALE"].replace(",", "."))
    except KeyError, ValueError:
        return mapped_specimen
    if abs(scale - 1) <= MAX_UNCHANGED_SCALE_ERROR:
        return mapped_specimen
    return replace(mapped_specimen, fields=specimen.fields | {"SCALE": f"{pixel_size / scale:.6g}"})
