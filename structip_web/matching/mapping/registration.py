"""A transform with the geometry of its two images, as transform.json stores it."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from structip_web.errors import InputError
from structip_web.imaging import Readable, Source, limits, load_source
from structip_web.imaging.calibration import UNIT_SPACING, Calibration
from structip_web.matching.formats import ImageInfo
from structip_web.matching.io.archives import read_transform_document
from structip_web.matching.io.export import describe_transform
from structip_web.matching.transforms.transform import Transform

type Length = Annotated[float, Field(gt=1e-9, lt=1e9)]
type SideLength = Annotated[int, Field(ge=1, le=limits.MAX_SLIDE_SIDE_PIXELS)]

IMAGE_CONVENTION = (
    "moving and fixed describe the two images, and are null for a side without one. pixel_size is in micrometres."
)


class ImageDescription(BaseModel):
    name: str = ""
    width: SideLength
    height: SideLength
    pixel_size: tuple[Length, Length] | None = None
    imagej_spacing: tuple[Length, Length] = UNIT_SPACING
    itk_spacing: tuple[Length, Length] = UNIT_SPACING

    def to_image_info(self) -> ImageInfo:
        calibration = Calibration(self.pixel_size, self.imagej_spacing, self.itk_spacing)
        return ImageInfo(self.width, self.height, self.name, calibration)


class ImageDescriptions(BaseModel):
    moving: ImageDescription | None = None
    fixed: ImageDescription | None = None


@dataclass(frozen=True, eq=False)
class Registration:
    """A transform from moving to fixed pixels, with the images that it relates.

    Attributes
    ----------
    transform : Transform
        The map from moving to fixed coordinates.
    moving, fixed : ImageInfo or None
        The size and calibration of each image. None for a side without an image, or if they are unknown.
    describes_images : bool
        False for a transform.json of release 0.1.0, which does not say whether its sides had images.
    """

    transform: Transform
    moving: ImageInfo | None = None
    fixed: ImageInfo | None = None
    describes_images: bool = True

    @classmethod
    def from_file(cls, file: Readable) -> Registration:
        """Read a transform.json, or an exported archive that contains one. Raise InputError for any other file."""
        source = load_source(file)
        if (document := read_transform_document(source)) is None:
            raise InputError(f"{source.name} is not a transform.json.")
        try:
            transform, descriptions = Transform.from_json(document), ImageDescriptions.model_validate(document)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from error
        except ValidationError as error:
            first_error = error.errors()[0]
            location = ".".join(map(str, first_error["loc"]))
            raise InputError(f"{source.name}: {location}: {first_error['msg']}.") from error
        moving, fixed = (side.to_image_info() if side else None for side in (descriptions.moving, descriptions.fixed))
        return cls(transform, moving, fixed, "moving" in document)

    def to_json(self) -> dict[str, Any]:
        document = describe_transform(self.transform)
        for side, image in (("moving", self.moving), ("fixed", self.fixed)):
            document[side] = image and {"name": image.name, "width": image.width, "height": image.height}
            if image:
                document[side] |= json.loads(json.dumps(asdict(image.calibration)))
        document["conventions"]["images"] = IMAGE_CONVENTION
        return document

    def build_file(self, name: str = "transform.json") -> Source:
        return Source(name, json.dumps(self.to_json(), indent=2).encode())


@dataclass(frozen=True, eq=False)
class Direction:
    """`registration`, applied from moving to fixed, or from fixed to moving if `inverse`."""

    registration: Registration
    inverse: bool = False

    @property
    def source(self) -> ImageInfo | None:
        return self.registration.fixed if self.inverse else self.registration.moving

    @property
    def target(self) -> ImageInfo | None:
        return self.registration.moving if self.inverse else self.registration.fixed

    @property
    def source_side(self) -> str:
        return "fixed" if self.inverse else "moving"

    @property
    def target_side(self) -> str:
        return "moving" if self.inverse else "fixed"

    def with_source_pixel_size(self, pixel_size: float) -> Direction:
        """Return a copy whose source image has pixels of `pixel_size` micrometres."""
        if self.source is None:
            raise InputError(f"pixel_size is {pixel_size!r}, but the transform has no {self.source_side} image.")
        image = replace(self.source, calibration=self.source.calibration.with_pixel_size(pixel_size))
        registration = self.registration
        return Direction(
            replace(registration, fixed=image) if self.inverse else replace(registration, moving=image), self.inverse
        )

    def map_points(self, points: np.ndarray) -> np.ndarray:
        """Map `points` from source pixels to target pixels."""
        transform = self.registration.transform
        return transform.inverse(points) if self.inverse else transform(points)

    def compute_jacobian(self, point: np.ndarray) -> np.ndarray:
        """Return the 2x2 matrix that maps a short vector at the source `point` to the target."""
        origin, *neighbours = self.map_points(point + np.array([[0, 0], [1, 0], [0, 1]]))
        return (np.array(neighbours) - origin).T

    def calibrate_target(self, source: ImageInfo | None) -> ImageInfo | None:
        """Return the target image. If it has no pixel size, derive one from that of `source` and the scale."""
        if not self.target or self.target.calibration.pixel_size or not source or not source.calibration.pixel_size:
            return self.target
        jacobian = self.compute_jacobian(np.array([source.width, source.height]) / 2)
        lengths = np.linalg.norm(np.diag(source.calibration.pixel_size) @ np.linalg.pinv(jacobian), axis=0)
        # The scale of a fit is uncertain, so further digits and a slight anisotropy would be noise.
        lengths = lengths if np.ptp(lengths) > 0.05 * lengths.mean() else np.full(2, lengths.mean())
        pixel_size = float(f"{lengths[0]:.3g}"), float(f"{lengths[1]:.3g}")
        return replace(self.target, calibration=replace(self.target.calibration, pixel_size=pixel_size))


@dataclass(frozen=True)
class MappedFile(Source):
    """A file that was mapped through a transform.

    Attributes
    ----------
    notes : tuple of str
        Messages about what was inferred, such as a unit.
    """

    notes: tuple[str, ...] = ()
