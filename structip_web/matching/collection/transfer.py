"""Transfer of landmarks from finished examples to a new specimen."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from structip_web.errors import InputError
from structip_web.imaging import Readable
from structip_web.matching.collection.appearance import FrameView, Templates
from structip_web.matching.collection.localization import Localization, Localizer
from structip_web.matching.collection.shape_model import (
    FRAME_RADIUS_PIXELS,
    MIN_LANDMARK_COUNT,
    REFLECTION_MATRIX,
    ShapeModel,
    find_comparable_configurations,
    fit_pose,
    fit_pose_and_handedness,
)
from structip_web.matching.images.pair import convert_to_grey
from structip_web.matching.images.pyramid import ImagePyramid
from structip_web.matching.images.rotation_search import search_rotations
from structip_web.matching.io.inputs import read_image_input
from structip_web.matching.transforms.complex_plane import project_points
from structip_web.matching.validation import validate_points

type Image = Readable | np.ndarray | Callable[[], np.ndarray]  # A function is called only if the image is needed.
type Corrections = Mapping[int, ArrayLike | None]

MAX_LANDMARK_COUNT = 500
POSE_EXAMPLE_COUNT, APPEARANCE_EXAMPLE_COUNT = 3, 16
NEAR_SCALES, ALL_SCALES = 2 ** (np.arange(-1, 2) / 6), 2 ** (np.arange(-6, 7) / 6)
DECISIVE_CORRELATION, MIN_CORRELATION = 0.7, 0.5  # in the largest window, averaged over the landmarks
MIRRORED_SCORE_FACTOR = 0.8  # A bilaterally symmetric specimen fits its mirror image too, with left and right swapped.
AMBIGUOUS_SCORE_RATIO = 0.9
DOUBTFUL_ERROR_FRACTION = 0.02  # of the root-mean-square radius of the landmarks


@dataclass(frozen=True, eq=False)
class LandmarkProposal:
    """The result of `transfer_landmarks`.

    Attributes
    ----------
    points : (n, 2) ndarray
        The landmarks, in the examples' order. NaN where a correction marks one as missing.
    uncertainty : (n,) ndarray
        The expected error of each landmark in pixels. 0 for a corrected one.
    doubtful : list of int
        The indices of the landmarks to check, the least certain first.
    aligned : bool
        False if the image does not resemble the examples. Every uncorrected landmark is then doubtful.
    mirrored : bool
        Whether the specimen is a mirror image of the first complete example.
    """

    points: np.ndarray
    uncertainty: np.ndarray
    doubtful: list[int] = field(default_factory=list)
    aligned: bool = True
    mirrored: bool = False


class LandmarkModel:
    """The shape and appearance of a set of examples. Reuse one instance to landmark many images.

    Parameters
    ----------
    examples : iterable of (image, (n, 2) array_like)
        As in `transfer_landmarks`.

    Raises
    ------
    InputError
        If there are no examples, or their landmarks are malformed.
    """

    def __init__(self, examples: Iterable[tuple[Image, ArrayLike]]) -> None:
        examples = list(examples)
        self._images = [image for image, _ in examples]
        self._configurations = _validate_configurations([points for _, points in examples])
        self._shape = ShapeModel.fit(self._configurations)
        self._covariance = self._shape.compute_covariance()
        self._get_pyramid = lru_cache(POSE_EXAMPLE_COUNT + 1)(lambda index: _build_pyramid(self._images[index]))
        self._get_templates = cache(self._extract_templates)

    def propose(
        self, image: Image, corrections: Corrections | None = None, start: np.ndarray | None = None
    ) -> LandmarkProposal:
        """Locate the landmarks in `image`. The parameters and the result are those of `transfer_landmarks`.

        `start` has the `points` of an earlier, aligned proposal for `image`. Unless `corrections` contradict its pose,
        it replaces the search for one.
        """
        confirmed, missing_mask = _validate_corrections(corrections or {}, len(self._shape.mean))
        is_proposed = np.isnan(confirmed[:, 0]) & ~missing_mask
        if not is_proposed.any():
            return LandmarkProposal(confirmed, np.zeros(len(confirmed)))
        localizer = Localizer(_build_pyramid(image), self._shape.mean, self._covariance, confirmed, missing_mask)
        best, *rivals = self._reuse_pose(localizer, start) or self._search_poses(localizer)
        result = best
        for _ in range(2):
            shape = project_points(fit_pose(result.points, self._shape.mean, result.mirrored), result.points)
            templates = list(map(self._get_templates, self._select_examples(shape, APPEARANCE_EXAMPLE_COUNT)))
            result = localizer.refine(result.points, result.mirrored, templates)
        for _ in range(2):  # The first pass is still drawn towards the joint peak.
            result = localizer.average_examples(result, templates)

        radius = float(np.sqrt(result.points.var(axis=0).sum()))
        aligned = result.correlation >= MIN_CORRELATION
        uncertainty = result.uncertainty if aligned else np.full(len(confirmed), radius)
        for rival in rivals:
            distances = np.linalg.norm(rival.points - result.points, axis=1)
            if _rank_pose(rival) > AMBIGUOUS_SCORE_RATIO * _rank_pose(best) and np.median(distances) > 0.3 * radius:
                uncertainty = np.maximum(uncertainty, distances / 2)
        uncertainty = uncertainty * is_proposed
        doubtful = [
            int(index) for index in np.argsort(-uncertainty) if uncertainty[index] > DOUBTFUL_ERROR_FRACTION * radius
        ]
        points = np.where(missing_mask[:, None], np.nan, result.points)
        return LandmarkProposal(points, uncertainty, doubtful, aligned, result.mirrored)

    def _extract_templates(self, example_index: int) -> Templates:
        shape = self._shape.shapes[example_index]
        view = FrameView(self._get_pyramid(example_index), self._shape.poses[example_index], shape)
        return [{} if np.isnan(point[0]) else view.extract_templates(point) for point in shape]

    def _select_examples(self, shape: np.ndarray, count: int) -> list[int]:
        """Return the `count` examples nearest to `shape`, and any others that are needed to cover every landmark."""
        order = np.argsort(np.nanmean((self._shape.shapes - shape) ** 2, axis=(1, 2)), kind="stable")
        first_present_ranks = (~np.isnan(self._shape.shapes[order, :, 0])).argmax(axis=0)
        return list(dict.fromkeys([*order[:count].tolist(), *order[first_present_ranks].tolist()]))

    def _reuse_pose(self, localizer: Localizer, start: np.ndarray | None) -> list[Localization]:
        """Return `start` as the only candidate, or no candidate if its pose is undefined or contradicted."""
        if start is None or not find_comparable_configurations(start[None])[0]:
            return []
        pose = fit_pose_and_handedness(start, self._shape.mean)
        if not self._fits_confirmed(pose, localizer.confirmed):
            return []
        points = np.where(np.isnan(start), project_points(np.linalg.inv(pose), self._shape.mean), start)
        return [Localization(points, np.zeros(len(points)), bool(np.linalg.det(pose) < 0))]

    def _search_poses(self, localizer: Localizer) -> list[Localization]:
        """Return a localisation for each candidate pose, the best first. The search stops at a decisive one."""
        example_indices = self._select_examples(self._shape.mean, POSE_EXAMPLE_COUNT)
        templates = list(map(self._get_templates, example_indices))
        results: list[Localization] = []
        for poses in self._generate_poses(localizer, example_indices[:POSE_EXAMPLE_COUNT]):
            batch = [
                localizer.refine(
                    project_points(np.linalg.inv(pose), self._shape.mean), np.linalg.det(pose) < 0, templates
                )
                for pose in poses
            ]
            batch.sort(key=_rank_pose, reverse=True)
            results += [localizer.refine(result.points, bool(result.mirrored), templates) for result in batch[:3]]
            results.sort(key=_rank_pose, reverse=True)
            if results and results[0].correlation >= DECISIVE_CORRELATION:
                break
        return results

    def _generate_poses(self, localizer: Localizer, example_indices: list[int]) -> Iterator[list[np.ndarray]]:
        """Yield batches of matrices from the image to the frame, cheapest first."""
        confirmed = localizer.confirmed[~np.isnan(localizer.confirmed[:, 0])]
        if len(np.unique(confirmed, axis=0)) >= 2:
            known_poses = [fit_pose(localizer.confirmed, self._shape.mean, mirrored) for mirrored in (False, True)]
        else:  # Specimens are often photographed in the same position.
            known_poses = [self._shape.poses[example_indices[0]]]
        for example_index, scales in [
            (example_indices[0], NEAR_SCALES),
            *((index, ALL_SCALES) for index in example_indices),
        ]:
            pyramid, poses = self._get_pyramid(example_index), []
            if not pyramid.is_blank and not localizer.pyramid.is_blank:
                for reflection in (np.eye(3), REFLECTION_MATRIX):
                    matrices = search_rotations(pyramid, localizer.pyramid, reflection, scales, 3)
                    poses += [self._shape.poses[example_index] @ np.linalg.inv(matrix) for matrix in matrices]
            yield known_poses + [pose for pose in poses if self._fits_confirmed(pose, localizer.confirmed)]
            known_poses = []

    def _fits_confirmed(self, pose: np.ndarray, confirmed: np.ndarray) -> bool:
        distances = np.linalg.norm(project_points(pose, confirmed) - self._shape.mean, axis=1)
        distances = distances[~np.isnan(distances)]
        return not len(distances) or bool(np.median(distances) < 0.5 * FRAME_RADIUS_PIXELS)


def transfer_landmarks(
    image: Image, examples: Iterable[tuple[Image, ArrayLike]], corrections: Corrections | None = None
) -> LandmarkProposal:
    """Propose, on a new specimen, the landmarks that `examples` have.

    Parameters
    ----------
    image : path, Source or ndarray
        The new specimen, at any rotation and handedness, filling half to twice as much of the frame's width.
    examples : iterable of (image, (n, 2) array_like)
        Finished specimens with the same landmarks in the same order. A missing landmark is NaN.
    corrections : mapping of int to (x, y) or None, optional
        Landmarks that a user placed, by index. They are returned unchanged and move the others. None means missing.

    Returns
    -------
    LandmarkProposal
        The landmarks and their expected errors.

    Raises
    ------
    InputError
        If an image cannot be read, or `examples` or `corrections` is malformed.
    """
    return LandmarkModel(examples).propose(image, corrections)


def _rank_pose(result: Localization) -> float:
    return result.score - (1 - MIRRORED_SCORE_FACTOR) * abs(result.score) * result.mirrored


def _build_pyramid(image: Image) -> ImagePyramid:
    image = image() if callable(image) else image
    pixels = image if isinstance(image, np.ndarray) else read_image_input(image).image
    assert pixels is not None
    return ImagePyramid(convert_to_grey(pixels, "specimen"))


def _validate_configurations(point_lists: list[ArrayLike]) -> np.ndarray:
    try:
        configurations = np.array(point_lists, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Every example must have the same number of (x, y) landmarks: {error}") from error
    if configurations.ndim != 3 or configurations.shape[2] != 2:
        raise InputError(f"examples must be one or more (image, (n, 2) landmarks), got shape {configurations.shape}.")
    is_present = ~np.isnan(configurations).any(axis=2)
    configurations[~is_present] = np.nan
    validate_points(configurations[is_present], "example")
    if configurations.shape[1] > MAX_LANDMARK_COUNT:
        raise InputError(f"The examples have {configurations.shape[1]:,} landmarks; the limit is {MAX_LANDMARK_COUNT}.")
    if not (is_comparable := find_comparable_configurations(configurations)).all():
        number = is_comparable.argmin() + 1
        raise InputError(f"Example {number} shares fewer than {MIN_LANDMARK_COUNT} distinct landmarks with the others.")
    if not is_present.any(axis=0).all():
        raise InputError(f"Landmark {is_present.any(axis=0).argmin() + 1} is missing from every example.")
    return configurations


def _validate_corrections(corrections: Corrections, landmark_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the confirmed positions, NaN elsewhere, and the mask of the missing landmarks."""
    confirmed, missing_mask = np.full((landmark_count, 2), np.nan), np.zeros(landmark_count, bool)
    for index, position in corrections.items():
        if not isinstance(index, int | np.integer) or not 0 <= index < landmark_count:
            raise InputError(f"A key of corrections must be an index from 0 to {landmark_count - 1}, got {index!r}.")
        if position is None:
            missing_mask[index] = True
        else:
            confirmed[index] = validate_points(np.atleast_2d(position), "corrected")[0]
    return confirmed, missing_mask
