"""Export of a transform for ITK.

ITK resamples with a transform from fixed to moving physical points, which is the inverse of StructIP's. Each image has
its origin at 0 and the spacing that ITK reads from its file.
"""

import numpy as np
from scipy.ndimage import spline_filter

from structip_web.errors import InputError
from structip_web.imaging import Source, limits
from structip_web.matching.formats import ImageInfo
from structip_web.matching.formats.units import get_spacing
from structip_web.matching.io.export import iter_source_coordinates
from structip_web.matching.mapping.registration import Registration

VECTOR_BYTES = 8
SPLINE_CELL_COUNT = 64  # along the longer side of the fixed image
SPLINE_MARGIN_CELL_COUNT = 10  # The error at the boundary of the spline's prefilter decays over these.


def build_itk_transform_file(registration: Registration) -> Source:
    """Encode an affine transform exactly, and any other as a cubic B-spline over the fixed image."""
    transform = registration.transform
    moving_spacing, fixed_spacing = (get_spacing("itk", image) for image in (registration.moving, registration.fixed))
    if transform.matrix is not None and not transform.matrix[2, :2].any():
        inverse = np.linalg.inv(transform.matrix / transform.matrix[2, 2])
        matrix = np.diag([*moving_spacing, 1]) @ inverse / np.append(fixed_spacing, 1)
        return _encode_transform("AffineTransform", np.append(matrix[:2, :2], matrix[:2, 2]), np.zeros(2))
    fixed = _require_fixed_image(registration)
    step = max(fixed.width, fixed.height) / SPLINE_CELL_COUNT
    x_nodes, y_nodes = (
        step * np.arange(-SPLINE_MARGIN_CELL_COUNT, np.ceil(length / step) + SPLINE_MARGIN_CELL_COUNT + 1)
        for length in (fixed.width, fixed.height)
    )
    nodes = np.dstack(np.meshgrid(x_nodes, y_nodes)).reshape(-1, 2)
    displacements = transform.inverse(nodes) * moving_spacing - nodes * fixed_spacing
    coefficients = [spline_filter(values.reshape(len(y_nodes), len(x_nodes))) for values in displacements.T]
    grid = [len(x_nodes), len(y_nodes), *(nodes[0] * fixed_spacing), *(step * fixed_spacing), 1, 0, 0, 1]
    return _encode_transform("BSplineTransform", np.ravel(coefficients), np.array(grid))


def build_displacement_file(registration: Registration) -> Source:
    """Encode, as a MetaImage, the vector from each fixed pixel to its position in the moving image."""
    fixed = _require_fixed_image(registration)
    limits.check_image_size("The displacement field", fixed.width, fixed.height, VECTOR_BYTES)
    moving_spacing, fixed_spacing = get_spacing("itk", registration.moving), get_spacing("itk", fixed)
    field = np.empty((fixed.height, fixed.width, 2), "<f4")
    for (rows, columns), coordinates in iter_source_coordinates(registration.transform, field.shape):
        pixels = np.mgrid[rows, columns][::-1].transpose(1, 2, 0)
        field[rows, columns] = coordinates.transpose(1, 2, 0) * moving_spacing - pixels * fixed_spacing
    header = (
        "ObjectType = Image\nNDims = 2\nBinaryData = True\nBinaryDataByteOrderMSB = False\nOffset = 0 0\n"
        f"ElementSpacing = {fixed_spacing[0]} {fixed_spacing[1]}\nDimSize = {fixed.width} {fixed.height}\n"
        "ElementNumberOfChannels = 2\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    )
    return Source("displacement.mha", header.encode() + field.data)


def _require_fixed_image(registration: Registration) -> ImageInfo:
    if registration.fixed is None:
        raise InputError("This export is sampled on the fixed image, but the fixed side has none.")
    return registration.fixed


def _encode_transform(class_name: str, parameters: np.ndarray, fixed_parameters: np.ndarray) -> Source:
    lines = ["#Insight Transform File V1.0", "#Transform 0", f"Transform: {class_name}_double_2_2"]
    for key, values in (("Parameters", parameters), ("FixedParameters", fixed_parameters)):
        lines.append(f"{key}: {' '.join(f'{value:.12g}' for value in values.tolist())}")
    return Source("transform.tfm", "".join(f"{line}\n" for line in lines).encode())
