"""Non-interactive matching, from input files to output files."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Readable, Source, encode_image, load_source
from structip_web.matching.formats import PointFile
from structip_web.matching.images import ImagePair, match_images
from structip_web.matching.io import visualization
from structip_web.matching.io.inputs import MatchInput, build_reading_notes, read_pairs
from structip_web.matching.io.pair_export import ExportedSide, build_pair_files
from structip_web.matching.mapping.apply import apply_transform
from structip_web.matching.mapping.images import map_image
from structip_web.matching.mapping.registration import Direction, MappedFile, Registration
from structip_web.matching.points.attributes import build_attribute_options
from structip_web.matching.points.solver import Hypothesis, match_points

NOT_ALIGNED_MESSAGE = "No alignment was found"
AMBIGUOUS_HANDEDNESS_NOTE = "The images are too symmetric to show whether one is a mirror image of the other."


@dataclass(frozen=True, eq=False)
class MatchResult:
    """The inputs and the hypothesis of a match.

    If `hypothesis.aligned` is false, its pairs and transform are unreliable, and no member of this class outputs them.
    """

    moving: MatchInput
    fixed: MatchInput
    hypothesis: Hypothesis
    mirrored: bool | None = False  # None if the images fit both handednesses equally well
    crs: str | None = None  # the coordinate reference system of the known pairs

    @property
    def registration(self) -> Registration:
        return Registration(self.hypothesis.transform, self.moving.image_info, self.fixed.image_info)

    @property
    def partner(self) -> np.ndarray:
        return self.hypothesis.partner if self.hypothesis.aligned else np.full(len(self.moving.points), -1)

    @property
    def notes(self) -> list[str]:
        notes = [*self.moving.notes, *self.fixed.notes]
        if self.mirrored is None:
            notes.append(AMBIGUOUS_HANDEDNESS_NOTE)
        if self.hypothesis.aligned and self.hypothesis.fallback:
            names = ", ".join(self.moving.names[moving_index] for moving_index in self.hypothesis.at_fault)
            notes.append(self.hypothesis.fallback + (f" The points at fault: {names}." if names else ""))
        return notes

    def to_json(self) -> dict[str, Any]:
        """Return the report that `structip match --json` prints."""
        hypothesis, partner, errors = self.hypothesis, self.partner, self.hypothesis.error
        moving_attributes, fixed_attributes = self.moving.list_attributes(), self.fixed.list_attributes()
        pairs = [
            {
                "moving": _serialize_point(self.moving, moving_index) | moving_attributes[moving_index],
                "fixed": _serialize_point(self.fixed, partner[moving_index]) | fixed_attributes[partner[moving_index]],
                "probability": round(float(hypothesis.probability[moving_index]), 4),
                "error": None if np.isnan(errors[moving_index]) else round(float(errors[moving_index]), 4),
            }
            for moving_index in np.flatnonzero(partner >= 0)
        ]
        return {
            "moving": self.moving.name,
            "fixed": self.fixed.name,
            "aligned": hypothesis.aligned,
            "mirrored": self.mirrored,
            "transform": self.registration.to_json() if hypothesis.aligned else None,
            "partner": partner.tolist(),
            "pairs": pairs,
            "notes": self.notes,
        }

    def build_files(self, format: str = "csv-pairs") -> list[Source]:
        """Return an image of the matches and, if aligned, the pairs, the transform, an overlay and the warped image."""
        moving, fixed, transform = self.moving, self.fixed, self.hypothesis.transform
        caption = "" if self.hypothesis.aligned else NOT_ALIGNED_MESSAGE
        angles = build_attribute_options(moving.list_attributes(), fixed.list_attributes())["angles"]
        matches_image = visualization.draw_matches(
            moving.points, fixed.points, self.partner, moving.raster, fixed.raster, caption, angles
        )
        files = [Source("matches.png", encode_image(matches_image, "png"))]
        if not self.hypothesis.aligned:
            return files
        files += build_pair_files(format, _to_exported_side(moving), _to_exported_side(fixed), self.partner, self.crs)
        files.append(self.registration.build_file())
        if moving.raster is None or fixed.raster is None:
            overlay = visualization.draw_point_overlay(moving.points, fixed.points, transform, angles)
        else:
            overlay = visualization.draw_overlay(moving.raster, fixed.raster, transform)
            image_file = moving.image_file or Source(moving.name, encode_image(np.asarray(moving.image), "tiff"))
            files.append(map_image(image_file, Direction(self.registration), "warped", all_pages=False))
        return [*files, Source("overlay.png", encode_image(overlay, "png"))]

    def map_file(self, file: Readable, *, inverse: bool = False, unit: str = "auto") -> MappedFile:
        """Map `file` from the moving side to the fixed one, or the reverse if `inverse`, as `apply_transform` does."""
        if not self.hypothesis.aligned:
            raise InputError(f"{NOT_ALIGNED_MESSAGE}, so {load_source(file).name} cannot be mapped.")
        return apply_transform(self.registration, file, inverse=inverse, unit=unit)


def match_inputs(
    moving: MatchInput,
    fixed: MatchInput,
    pairs: Readable | None = None,
    *,
    kind: str = "auto",
    mirrored: bool | None = None,
    detector: str = "auto",
    unit: str = "auto",
) -> MatchResult:
    """Match the points of `moving` and `fixed`, or detect points if both are images without points.

    `pairs` is an optional file of known correct pairs, in `unit`. Raise InputError if only one input has points.
    If `mirrored` is None, two images determine it, and points without images are not mirrored.
    """
    has_points = len(moving.points) > 0
    if has_points != (len(fixed.points) > 0):
        input_without_points = fixed if has_points else moving
        raise InputError(
            f"{input_without_points.name} has no points, though the other side has. "
            "Give points for both, or for neither."
        )
    confirmed_pairs: list[tuple[int, int]] = []
    crs = None
    if pairs is not None:
        known_pairs = read_pairs(pairs, moving.image_info, fixed.image_info, unit)
        moving, fixed, confirmed_pairs = _merge_known_pairs(moving, fixed, known_pairs)
        crs = known_pairs.crs
    anchors = np.array(
        [(moving.points[moving_index], fixed.points[fixed_index]) for moving_index, fixed_index in confirmed_pairs]
    )

    initial_transform = None
    if moving.raster is not None and fixed.raster is not None:
        if not has_points:
            image_hypothesis = match_images(
                moving.raster, fixed.raster, anchors, kind=kind, mirrored=mirrored, detector=detector
            )
            return MatchResult(
                _add_detected_points(moving, image_hypothesis.moving),
                _add_detected_points(fixed, image_hypothesis.fixed),
                image_hypothesis,
                image_hypothesis.mirrored,
                crs,
            )
        proposal = ImagePair(moving.raster, fixed.raster).propose(anchors, mirrored=mirrored, detector=detector)
        initial_transform = proposal.transform if proposal.aligned else None
        mirrored = proposal.mirrored
    else:
        mirrored = bool(mirrored)
    hypothesis = match_points(
        moving.points,
        fixed.points,
        confirmed_pairs,
        kind=kind,
        mirrored=bool(mirrored),
        start=initial_transform,
        **build_attribute_options(moving.list_attributes(), fixed.list_attributes()),
    )
    return MatchResult(moving, fixed, hypothesis, mirrored, crs)


def _merge_known_pairs(
    moving: MatchInput, fixed: MatchInput, known_pairs: PointFile
) -> tuple[MatchInput, MatchInput, list[tuple[int, int]]]:
    """Add `known_pairs` to both inputs, and return (moving, fixed, index pairs)."""
    assert known_pairs.partners is not None
    moving, moving_indices = moving.merge_points(known_pairs.points, known_pairs.names)
    fixed, fixed_indices = fixed.merge_points(known_pairs.partners, known_pairs.partner_names or known_pairs.names)
    return (
        replace(moving, notes=moving.notes + build_reading_notes(known_pairs)),
        fixed,
        list(zip(moving_indices, fixed_indices, strict=True)),
    )


def _add_detected_points(match_input: MatchInput, points: np.ndarray) -> MatchInput:
    """Return `match_input` with `points`, which must start with its existing points (the known pairs)."""
    detected_names = (f"auto-{index + 1}" for index in range(len(points) - len(match_input.points)))
    return replace(match_input, points=points, names=(*match_input.names, *detected_names))


def _to_exported_side(match_input: MatchInput) -> ExportedSide:
    specimen = match_input.point_file.specimen if match_input.point_file else None
    return ExportedSide(match_input.points, list(match_input.names), match_input.image_info, specimen)


def _serialize_point(match_input: MatchInput, index: int | np.integer) -> dict[str, Any]:
    x, y = match_input.points[index].tolist()
    return {"index": int(index), "name": match_input.names[index], "x": x, "y": y}
