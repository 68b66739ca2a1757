"""Synthetic TIFF files with a pixel size."""

from io import BytesIO

import numpy as np
import tifffile

from structip_web.imaging import Source


def make_tiff_file(name, pixels, **options):
    tifffile.imwrite(file := BytesIO(), pixels, **options)
    return Source(name, file.getvalue())


def make_calibrated_file(name, pixels, pixel_size):
    """Return a TIFF as ImageJ saves it, with `pixel_size` in micrometres."""
    return make_tiff_file(name, pixels, imagej=True, resolution=(1 / pixel_size,) * 2, metadata={"unit": "um"})


def make_multichannel_file(name, planes_by_channel_name):
    """Return an OME-TIFF with pixels of 0.5 µm."""
    metadata = {"axes": "CYX", "Channel": {"Name": list(planes_by_channel_name)}, "PhysicalSizeX": 0.5}
    planes = np.stack(list(planes_by_channel_name.values()))
    return make_tiff_file(name, planes, ome=True, photometric="minisblack", metadata=metadata)
