"""A pair of images, and the detection of matching points in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from structip_web.errors import InputError
from structip_web.imaging import to_grey
from structip_web.imaging.slide_levels import SlideImage, read_overview
from structip_web.matching.images.artefact_check import ArtefactCheck
from structip_web.matching.images.confidence import Confidence
from structip_web.matching.images.detectors import DETECTORS
from structip_web.matching.images.full_resolution import SlidePair
from structip_web.matching.images.pooled_correlation import find_precise_alignment
from structip_web.matching.images.pyramid import ImagePyramid
from structip_web.matching.images.refine import finalize_alignment
from structip_web.matching.images.search import AlignmentSearch
from structip_web.matching.images.snap import snap_point
from structip_web.matching.transforms.fitting import fit_transform
from structip_web.matching.transforms.transform import Transform
from structip_web.matching.validation import validate_points


@dataclass(frozen=True, eq=False)
class Proposal:
    """The result of `ImagePair.propose`.

    Attributes
    ----------
    moving, fixed : (n, 2) ndarray
        The pairs, without the anchors: row k of `moving` matches row k of `fixed`. Empty unless `aligned`.
    scores : (n,) ndarray
        The correlation of the two neighbourhoods of each pair, from 0 to 1.
    transform : Transform
        The transform fitted to the anchors and the pairs.
    aligned : bool
        Whether an alignment was found.
    mirrored : bool or None
        Whether `transform` includes a reflection. None if the images are so symmetric that both handednesses fit
        equally well; `aligned` is then False.
    confidence : Confidence or None
        The calibrated `alignment_probability`, and the `pair_probabilities` given the alignment. None unless `aligned`.
    """

    moving: np.ndarray
    fixed: np.ndarray
    scores: np.ndarray
    transform: Transform
    aligned: bool
    mirrored: bool | None = False
    confidence: Confidence | None = None

    @property
    def affinity(self) -> np.ndarray:
        """The log-likelihood ratio of each pair, for `match_points`.

        It is positive even at a low score, because every pair has passed the consistency check.
        """
        return 2 + 6 * self.scores


class ImagePair:
    """Two images to match.

    Features are computed on first use and cached, so reuse one instance for repeated calls on the same images.

    Parameters
    ----------
    moving, fixed : array_like or SlideImage
        Grey (rows, columns) or RGB (rows, columns, 3) images. Matches on a slide are refined at its full resolution.

    Raises
    ------
    InputError
        If an image has another shape, is not numeric, or has values that are not finite.
    """

    def __init__(self, moving: ArrayLike | SlideImage, fixed: ArrayLike | SlideImage) -> None:
        images = [image if isinstance(image, SlideImage) else np.asarray(image) for image in (moving, fixed)]
        self._pyramids = (
            ImagePyramid(convert_to_grey(read_overview(images[0]), "moving"), images[0].shape),
            ImagePyramid(convert_to_grey(read_overview(images[1]), "fixed"), images[1].shape),
        )
        self._artefact_check = ArtefactCheck(*self._pyramids)
        self._slides = SlidePair.from_images(images[0], images[1], self._pyramids[1].extent)

    @property
    def fixed_diagonal(self) -> float:
        """The length of the fixed image's diagonal, in pixels."""
        return self._pyramids[1].diagonal

    def propose(self, anchors: ArrayLike = (), *, mirrored: bool | None = None, detector: str = "auto") -> Proposal:
        """Find matching points in the two images.

        Parameters
        ----------
        anchors : (k, 2, 2) array_like, optional
            Known pairs ((x, y), (x2, y2)), which constrain the search.
        mirrored : bool or None, optional
            Whether one image is a mirror image of the other. By default both handednesses are tried.
        detector : {"auto", "harris", "sift"}, optional
            The detector that chooses the returned points.

        Returns
        -------
        Proposal
            The pairs other than `anchors`, and the transform.

        Raises
        ------
        InputError
            If `anchors` is malformed or `detector` is unknown.
        """
        if detector not in DETECTORS:
            raise InputError(f"detector must be one of {', '.join(DETECTORS)}, got {detector!r}.")
        anchor_pairs = validate_anchors(anchors)
        result = self._search.find_best_alignment(anchor_pairs, mirrored)
        coarse_alignment, pyramids, is_doubtful = self._artefact_check.check_alignment(result.alignment, anchor_pairs)
        # A rejected alignment is no evidence of a reflection.
        mirrored = bool(mirrored) if result.alignment and not coarse_alignment else result.mirrored
        if coarse_alignment is None:
            transform = fit_transform(anchor_pairs[:, 0], anchor_pairs[:, 1], mirrored=bool(mirrored)).transform
            return Proposal(
                np.empty((0, 2)), np.empty((0, 2)), np.empty(0), transform, aligned=False, mirrored=mirrored
            )

        precise_alignment = find_precise_alignment(coarse_alignment, *pyramids) if detector == "auto" else None
        alignment = precise_alignment or finalize_alignment(coarse_alignment, *pyramids, detector)
        alignment = self._slides.refine_alignment(alignment) if self._slides else alignment
        min_anchor_distance = 0.01 * self._pyramids[0].diagonal
        is_clear_of_anchors = (cdist(alignment.moving, anchor_pairs[:, 0]) > min_anchor_distance).all(axis=1)
        # A large block can match although its centre lies in a region of one image that has no data.
        is_uniform = self._pyramids[0].is_uniform_at(alignment.moving), self._pyramids[1].is_uniform_at(alignment.fixed)
        is_kept = is_clear_of_anchors & (is_uniform[0] == is_uniform[1])
        moving, fixed = alignment.moving[is_kept], alignment.fixed[is_kept]
        fit = fit_transform(
            np.vstack([anchor_pairs[:, 0], moving]), np.vstack([anchor_pairs[:, 1], fixed]), mirrored=bool(mirrored)
        )
        scores = alignment.scores[is_kept].astype(float)
        errors = fit.errors[len(anchor_pairs) :]
        confidence = Confidence.from_alignment(
            coarse_alignment, scores, errors, self.fixed_diagonal, is_doubtful=is_doubtful
        )
        return Proposal(moving, fixed, scores, fit.transform, aligned=True, mirrored=mirrored, confidence=confidence)

    def snap(self, moving_xy: ArrayLike, transform: Transform) -> np.ndarray:
        """Find the best match of one moving point near its predicted position.

        Parameters
        ----------
        moving_xy : (2,) array_like
            The moving point.
        transform : Transform
            The transform that predicts its position in the fixed image.

        Returns
        -------
        (2,) ndarray
            The match, or the predicted position if nothing nearby correlates well enough.

        Raises
        ------
        InputError
            If `moving_xy` is not two finite numbers.
        """
        (xy,) = validate_points(np.atleast_2d(moving_xy), "moving")
        position = snap_point(*self._pyramids, xy, transform)
        return self._slides.refine_points(xy[None], position[None], transform)[0][0] if self._slides else position

    @cached_property
    def _search(self) -> AlignmentSearch:
        return AlignmentSearch(*self._pyramids)


def validate_anchors(anchors: ArrayLike) -> np.ndarray:
    """Return `anchors` as an array indexed [pair, side, axis], or raise an `InputError`."""
    message = "Each entry of anchors must be a pair of points ((x, y), (x2, y2)) with finite coordinates"
    try:
        pairs = np.array(anchors, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{message}, got {anchors!r}.") from error
    if pairs.size and (pairs.shape[1:] != (2, 2) or not np.isfinite(pairs).all()):
        raise InputError(f"{message}, got {anchors!r}.")
    return pairs.reshape(-1, 2, 2)


def convert_to_grey(image: ArrayLike, side_name: str) -> np.ndarray:
    pixels = np.asarray(image)
    if not pixels.size or pixels.dtype.kind not in "uif" or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise InputError(
            f"The {side_name} image must be grey or RGB numbers, got {pixels.dtype} of shape {pixels.shape}."
        )
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(f"The {side_name} image holds values that are not finite.")
    return to_grey(pixels)
