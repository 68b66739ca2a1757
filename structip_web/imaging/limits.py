"""Size limits on inputs. Each is checked against a header or a file size, before memory is allocated."""

from structip_web.errors import InputError

MEGABYTE = 1_000_000

MAX_FILE_BYTES = 500 * MEGABYTE
MAX_PIXELS = 150_000_000
MAX_SIDE_PIXELS = 100_000
MAX_DECODED_BYTES = 1000 * MEGABYTE
MAX_PAGES = 500
MAX_CHANNELS = 100  # In one page.

# For a tiled TIFF file, which is read and written tile by tile.
MAX_SLIDE_SIDE_PIXELS = 250_000
MAX_SLIDE_DECODED_BYTES = 200_000 * MEGABYTE
MAX_UPLOAD_BYTES = 8000 * MEGABYTE  # A pair of slides, over HTTP.
MAX_SLIDE_TILES = 1_000_000  # At full resolution, in all planes.
MAX_SLIDE_TILE_BYTES = 17 * MEGABYTE
MAX_LEVEL_RATIO = 8
MAX_COARSEST_LEVEL_SIDE_PIXELS = 8192

# For a zip archive or a directory.
MAX_MEMBERS = 10_000
MAX_ZIP_ENTRIES = 100_000  # Includes directories, ignored files and the members of nested archives.
MAX_EXPANDED_BYTES = 2000 * MEGABYTE
# Blank bitmaps compress very well, so the ratio applies only to archives that expand beyond this allowance.
MAX_EXPANSION_RATIO = 100
EXPANSION_ALLOWANCE_BYTES = 200 * MEGABYTE

MAX_TABLE_BYTES = 20 * MEGABYTE
MAX_TABLE_LINES = 1_100_000  # A spreadsheet may save a million empty rows.
MAX_TABLE_ROWS = 101_000  # MAX_POINTS, plus an allowance for title and comment rows.
MAX_TABLE_COLUMNS = 1000
MAX_POINTS = 100_000
MAX_COORDINATE = 1e9


def check_byte_count(name: str, byte_count: int, max_bytes: int = MAX_FILE_BYTES) -> None:
    """Raise InputError if `byte_count` exceeds `max_bytes`. `name` is the subject of the message."""
    if byte_count > max_bytes:
        raise InputError(f"{name} takes {byte_count / MEGABYTE:,.0f} MB; the limit is {max_bytes / MEGABYTE:,.0f} MB.")


def check_image_size(name: str, width: int, height: int, bytes_per_pixel: int = 1) -> None:
    """Raise InputError if an image exceeds the limit on pixel count, side length or decoded size."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} has {width:,} x {height:,} pixels; the limit is {MAX_PIXELS / 1e6:.0f} megapixels.")
    if max(width, height) > MAX_SIDE_PIXELS:
        raise InputError(f"{name} has {width:,} x {height:,} pixels; the limit is {MAX_SIDE_PIXELS:,} a side.")
    check_byte_count(f"{name}, once decoded,", width * height * bytes_per_pixel, MAX_DECODED_BYTES)


def fits_in_memory(width: int, height: int, bytes_per_pixel: int) -> bool:
    """Return whether an image is within the limits of `check_image_size`."""
    max_pixels = min(MAX_PIXELS, MAX_DECODED_BYTES // bytes_per_pixel)
    return width * height <= max_pixels and max(width, height) <= MAX_SIDE_PIXELS


def check_slide_size(name: str, width: int, height: int, bytes_per_pixel: int) -> None:
    """Raise InputError if a tiled image exceeds the limit on side length or decoded size."""
    if max(width, height) > MAX_SLIDE_SIDE_PIXELS:
        raise InputError(f"{name} has {width:,} x {height:,} pixels; the limit is {MAX_SLIDE_SIDE_PIXELS:,} a side.")
    check_byte_count(f"{name}, once decoded,", width * height * bytes_per_pixel, MAX_SLIDE_DECODED_BYTES)


def check_channel_count(name: str, channel_count: int) -> None:
    """Raise InputError if `channel_count` exceeds MAX_CHANNELS."""
    if channel_count > MAX_CHANNELS:
        raise InputError(f"{name} has {channel_count:,} channels; the limit is {MAX_CHANNELS}.")
