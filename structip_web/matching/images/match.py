"""Matching of two images in one call."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from structip_web.imaging import Readable
from structip_web.imaging.slide_levels import Raster
from structip_web.matching.images.confidence import update_alignment_probability
from structip_web.matching.images.pair import ImagePair, validate_anchors
from structip_web.matching.io.channels import read_raster
from structip_web.matching.points.solver import Hypothesis, match_points
from structip_web.matching.transforms.fitting import validate_kind


@dataclass(frozen=True, eq=False)
class ImageHypothesis(Hypothesis):
    """The result of `match_images`: a `Hypothesis` with the points that it refers to.

    Attributes
    ----------
    moving, fixed : (n, 2) ndarray
        The points in each image. The anchors come first.
    mirrored : bool or None
        Whether `transform` includes a reflection. None if the images are so symmetric that both handednesses fit
        equally well; `aligned` is then False.
    alignment_probability : float
        The probability that the proposed alignment is correct at all, or 0 if none is proposed. It is a factor of each
        proposed pair's `probability`, which is that of being within 1% of the fixed diagonal of the true position.
    """

    moving: np.ndarray
    fixed: np.ndarray
    mirrored: bool | None = False
    alignment_probability: float = 0.0


def match_images(
    moving: Readable | Raster,
    fixed: Readable | Raster,
    anchors: ArrayLike = (),
    *,
    kind: str = "auto",
    mirrored: bool | None = None,
    detector: str = "auto",
) -> ImageHypothesis:
    """Detect and pair points in two images, and fit the transform from `moving` to `fixed`.

    Parameters
    ----------
    moving, fixed : path, Source or ndarray
        Image files, which may be whole slides, or grey or RGB arrays.
    anchors : (k, 2, 2) array_like, optional
        Known pairs ((x, y), (x2, y2)). They constrain the search and are returned unchanged.
    kind : str, optional
        The kind of transform, as in `fit_transform`.
    mirrored : bool or None, optional
        Whether one image is a mirror image of the other. By default both handednesses are tried.
    detector : {"auto", "harris", "sift"}, optional
        The detector that chooses the returned points.

    Returns
    -------
    ImageHypothesis
        The points, their partners and the transform. If no alignment is found, the only points are the anchors.

    Raises
    ------
    InputError
        If an image cannot be read, `anchors` is malformed, or `kind` or `detector` is unknown.
    """
    validate_kind(kind)
    anchor_pairs = validate_anchors(anchors)
    pair = ImagePair(read_raster(moving), read_raster(fixed))
    proposal = pair.propose(anchor_pairs, mirrored=mirrored, detector=detector)
    moving_xy = np.vstack([anchor_pairs[:, 0], proposal.moving])
    fixed_xy = np.vstack([anchor_pairs[:, 1], proposal.fixed])
    hypothesis = match_points(
        moving_xy,
        fixed_xy,
        confirmed=[(k, k) for k in range(len(anchor_pairs))],
        kind=kind,
        mirrored=bool(proposal.mirrored),
        start=proposal.transform,
        affinity={(k, k): float(term) for k, term in enumerate(proposal.affinity, len(anchor_pairs))},
    )
    if proposal.mirrored is None:  # `match_points` counts two anchors as an alignment, even on the axis of symmetry.
        hypothesis = replace(hypothesis, aligned=False)
    alignment_probability = 0.0
    if confidence := proposal.confidence:
        alignment_probability = update_alignment_probability(
            confidence.alignment_probability, proposal.transform, anchor_pairs, pair.fixed_diagonal
        )
        factors = np.append(np.ones(len(anchor_pairs)), alignment_probability * confidence.pair_probabilities)
        hypothesis = hypothesis.scale_probabilities(factors)
    return ImageHypothesis(
        **vars(hypothesis),
        moving=moving_xy,
        fixed=fixed_xy,
        mirrored=proposal.mirrored,
        alignment_probability=alignment_probability,
    )
