"""Application of a transform to a file of any supported kind."""

from structip_web.errors import InputError
from structip_web.imaging import Readable, is_image, load_source, open_source
from structip_web.matching.mapping.geojson import is_geojson, map_geojson
from structip_web.matching.mapping.images import map_image
from structip_web.matching.mapping.large_tables import is_large_table, map_large_table
from structip_web.matching.mapping.point_files import map_point_file
from structip_web.matching.mapping.registration import Direction, MappedFile, Registration

IMAGE_FORMATS = (None, "png", "tiff")


def apply_transform(
    registration: Registration | Readable,
    file: Readable,
    *,
    inverse: bool = False,
    labels: bool | None = None,
    unit: str = "auto",
    pixel_size: float | None = None,
    image_format: str | None = None,
) -> MappedFile:
    """Map a table, point file, GeoJSON file, image or label mask from the moving image to the fixed one.

    Parameters
    ----------
    registration : Registration, Source or path-like
        The transform with its images, or a transform.json.
    file : Source or path-like
        The file to map. Its kind is detected from its content.
    inverse : bool, optional
        Whether to map from the fixed image to the moving one.
    labels : bool or None, optional
        Whether an image is a label mask, which is not interpolated. By default a piecewise constant image is one.
    unit : {"auto", "px", "nm", "um", "mm"}, optional
        The unit of a table or point file that does not state one.
    pixel_size : float, optional
        In micrometres, of the image that `file` lies on. It replaces the size in `registration`.
    image_format : {"png", "tiff"}, optional
        By default an 8-bit image with one plane becomes a PNG file, and any other an OME-TIFF file.

    Returns
    -------
    MappedFile
        Its `name`, its `data`, and `notes` on what was inferred. `save(path)` writes it, and is the way to write a
        whole slide, which it computes tile by tile.

    Raises
    ------
    InputError
        If a file is invalid, its unit is ambiguous, or it does not lie on the image that it is mapped from.
    """
    if image_format not in IMAGE_FORMATS:
        raise InputError(f"image_format must be png or tiff, got {image_format!r}.")
    if not isinstance(registration, Registration):
        registration = Registration.from_file(registration)
    source, direction = open_source(file), Direction(registration, inverse)
    direction = direction if pixel_size is None else direction.with_source_pixel_size(pixel_size)
    if is_image(source):
        return map_image(source, direction, f"mapped-to-{direction.target_side}", labels=labels, format=image_format)
    source = load_source(source)
    if not is_geojson(source):
        return (map_large_table if is_large_table(source) else map_point_file)(source, direction, unit)
    if unit not in ("auto", "px"):
        raise InputError(f"{source.name} is GeoJSON, which is always read in pixels, but unit is {unit!r}.")
    return map_geojson(source, direction)
