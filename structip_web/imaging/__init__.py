"""Reading of images, zip archives and directories, and encoding of images. For tables, see `imaging.tables`."""

from structip_web.imaging.images import check_image, is_image, read_grey, read_image, read_pages
from structip_web.imaging.lazy_sources import open_source
from structip_web.imaging.pixels import compute_pixel_digest, encode_image, shrink_image, to_display, to_grey
from structip_web.imaging.sources import Readable, Source, is_zip, load_source, read_sources, stream_zip, unpack_zip
from structip_web.imaging.stacks import read_fields, read_first_field, split_pages

__all__ = [
    "Readable",
    "Source",
    "check_image",
    "compute_pixel_digest",
    "encode_image",
    "is_image",
    "is_zip",
    "load_source",
    "open_source",
    "read_fields",
    "read_first_field",
    "read_grey",
    "read_image",
    "read_pages",
    "read_sources",
    "shrink_image",
    "split_pages",
    "stream_zip",
    "to_display",
    "to_grey",
    "unpack_zip",
]
