"""Mapping of images: every channel is resampled, and a label mask gains no values."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import tifffile
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin

from structip_web.errors import InputError
from structip_web.imaging import Source, encode_image, limits
from structip_web.imaging.calibration import Spacing, read_calibration
from structip_web.imaging.slide_levels import Raster, SlideImage, read_samples, to_slide_image
from structip_web.imaging.slide_writer import build_ome_options
from structip_web.matching.formats import ImageInfo
from structip_web.matching.io.channels import open_stack
from structip_web.matching.io.export import warp_planes
from structip_web.matching.mapping.registration import Direction, MappedFile
from structip_web.matching.mapping.slides import MappedSlide

MAX_MASK_CHANGE_RATE = 0.3  # the fraction of changes between adjacent pixels that another change follows at once
SAMPLED_ROW_COUNT = 256


def map_image(
    source: Source,
    direction: Direction,
    stem: str,
    *,
    labels: bool | None = None,
    format: str | None = None,
    all_pages: bool = True,
) -> MappedFile:
    """Resample the image in `source` onto the target's pixels. See `apply_transform` and `open_stack`."""
    if direction.target is None:
        raise InputError(f"{source.name} cannot be mapped, because the transform has no {direction.target_side} image.")
    stack = open_stack(source, all_pages=all_pages)
    planes = stack.list_planes()
    height, width = planes[0].shape[:2]
    image = direction.source or ImageInfo(width, height)
    if (width, height) != (image.width, image.height):
        raise InputError(
            f"{source.name} has {width} x {height} pixels, but the {direction.source_side} image has "
            f"{image.width} x {image.height}. Check the direction."
        )
    notes = [f"{source.name} has further images, which are not mapped."] * (stack.has_unread_pages and all_pages)
    if labels is None and (labels := not stack.is_lossy and all(map(is_label_mask, planes))):
        notes.append(f"{source.name} looks like a label mask, so it was not interpolated.")
    image = image if image.calibration.pixel_size else replace(image, calibration=read_calibration(source))
    pixel_size = (direction.calibrate_target(image) or direction.target).calibration.pixel_size
    target_shape, is_slide = (direction.target.height, direction.target.width), isinstance(planes[0], SlideImage)
    arrays = [to_slide_image(plane).levels[0] for plane in planes]
    fits_in_memory = limits.fits_in_memory(*target_shape, len(planes) * arrays[0][:1, :1].nbytes)
    if format != "png" and (is_slide or not fits_in_memory):
        return MappedSlide(f"{stem}.ome.tif", tuple(notes), stack, direction, pixel_size, labels=bool(labels))
    if not fits_in_memory:
        raise InputError(f"The {direction.target_side} image is too large for a PNG file. Write a TIFF file.")

    palette_image = _open_palette_image(source) if labels and len(planes) == 1 and not is_slide else None
    if palette_image:  # The labels are the indices, not their colours.
        arrays = [np.asarray(palette_image)]
    warped = warp_planes(
        arrays, direction.registration.transform, target_shape, inverse=direction.inverse, nearest=bool(labels)
    )

    is_png_compatible = len(warped) == 1 and (
        warped.dtype == np.uint8 or (warped.dtype == np.uint16 and warped.ndim == 3)
    )
    format = format or ("png" if is_png_compatible and warped.dtype == np.uint8 else "tiff")
    if format == "png" and not is_png_compatible:
        raise InputError(f"A PNG file cannot store the channels or the bit depth of {source.name}. Write a TIFF file.")
    name = stem + {"png": ".png", "tiff": ".tif" if len(warped) == 1 else ".ome.tif"}[format]
    if palette_image:
        data = _encode_palette_image(warped[0], palette_image, format)
    elif format == "png":
        data = encode_image(warped[0], "png")
    else:
        stacked_planes = warped.reshape(-1, len(stack.planes), *warped.shape[1:])
        data = encode_ome_tiff(stacked_planes, stack.channel_names, pixel_size)
    return MappedFile(name, data, tuple(notes))


def is_label_mask(image: Raster) -> bool:
    """Return whether `image` is piecewise constant. In a photograph, a change is usually followed by another."""
    change_count = repeated_change_count = 0
    for pixels in read_samples(image):
        rows = np.atleast_3d(pixels[:: max(1, len(pixels) // SAMPLED_ROW_COUNT)])
        is_change = (rows[:, 1:] != rows[:, :-1]).any(axis=2)
        change_count += int(is_change.sum())
        repeated_change_count += int((is_change[:, 1:] & is_change[:, :-1]).sum())
    if isinstance(image, SlideImage) and not change_count:  # The samples have missed the objects of a sparse mask.
        return True
    return repeated_change_count < MAX_MASK_CHANGE_RATE * change_count


def encode_ome_tiff(planes: np.ndarray, channel_names: list[str], pixel_size: Spacing | None) -> bytes:
    """Encode `planes`, indexed [focus, channel, row, column] and optionally by RGB sample, as an OME-TIFF file."""
    is_ome, options = build_ome_options(planes.shape, planes.dtype, channel_names, pixel_size)
    tifffile.imwrite(buffer := BytesIO(), planes, ome=is_ome, **options)
    return buffer.getvalue()


def _open_palette_image(source: Source) -> Image.Image | None:
    """Return `source`, whose size has been checked, if it is an upright PNG or TIFF image with a palette."""
    for plugin in (PngImagePlugin.PngImageFile, TiffImagePlugin.TiffImageFile):
        try:
            image = plugin(BytesIO(source.data))
        except SyntaxError, ValueError, OSError:
            continue
        if image.mode == "P" and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return image
    return None


def _encode_palette_image(indices: np.ndarray, original: Image.Image, format: str) -> bytes:
    image = Image.fromarray(indices)
    image.putpalette(original.getpalette() or [])
    image.save(buffer := BytesIO(), format)
    return buffer.getvalue()
