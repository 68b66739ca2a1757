"""Registration of an ordered series of images."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from structip_web.errors import InputError
from structip_web.imaging import Readable
from structip_web.imaging.slide_levels import Raster
from structip_web.matching.images import ImagePair, match_images
from structip_web.matching.io.channels import read_raster
from structip_web.matching.series.links import Link, Placement, fit_placement
from structip_web.matching.transforms.fitting import validate_kind
from structip_web.matching.transforms.transform import Transform

MAX_NEIGHBOUR_COUNT = 2  # the placed sections that are tried in turn, so that a damaged one is bypassed
MAX_KEYFRAME_DISAGREEMENT = 0.02  # between a keyframe link and the neighbour's prediction, in image diagonals
NO_POINTS = np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class SeriesResult:
    """The result of `register_series`.

    Attributes
    ----------
    transforms : list of (Transform or None)
        The transform from each image to the reference. None if the image could not be aligned.
    reference : int
        The index of the reference image.
    links : list of Link
        The matches between neighbours, the weakest first.
    """

    transforms: list[Transform | None]
    reference: int
    links: list[Link]


def register_series(
    images: Sequence[Readable | np.ndarray],
    reference: int | None = None,
    anchors: Mapping[tuple[int, int], ArrayLike] | None = None,
    *,
    kind: str = "auto",
    track: Callable[[list[int]], Iterable[int]] = iter,
) -> SeriesResult:
    """Match each image to its neighbour, and bring all of them into the frame of one.

    Each image is also matched to a keyframe: the reference, or the last image from which the keyframe could be matched.
    Errors therefore accumulate from keyframe to keyframe, not from image to image.

    Parameters
    ----------
    images : sequence of (path, Source or ndarray)
        Two or more images, in order.
    reference : int, optional
        The index of the reference image. By default it is the middle one.
    anchors : mapping of (int, int) to (k, 2, 2) array_like, optional
        Known pairs of points between two neighbouring images, as in `match_images`.
    kind : str, optional
        The kind of transform, as in `fit_transform`.
    track : callable, optional
        Wraps the list of image indices, for example with a progress bar.

    Returns
    -------
    SeriesResult
        The transforms, and the links between neighbours.

    Raises
    ------
    InputError
        If an image cannot be read, or an argument is out of range.
    """
    validate_kind(kind)
    if len(images) < 2:
        raise InputError(f"images must have two or more entries, got {len(images)}.")
    reference = (len(images) - 1) // 2 if reference is None else reference
    if not 0 <= reference < len(images):
        raise InputError(f"reference must be an index from 0 to {len(images) - 1}, got {reference!r}.")
    anchors_by_link = {}
    for (first_index, second_index), pairs in (anchors or {}).items():
        if abs(first_index - second_index) != 1 or not 0 <= min(first_index, second_index) < len(images) - 1:
            raise InputError(f"A key of anchors must be two neighbouring indices, got {(first_index, second_index)}.")
        anchors_by_link[first_index, second_index] = np.asarray(pairs)
        anchors_by_link[second_index, first_index] = np.asarray(pairs)[:, ::-1]

    @lru_cache(MAX_NEIGHBOUR_COUNT + 2)
    def load_pixels(index: int) -> Raster:
        return read_raster(images[index])

    def get_link(index: int, neighbour_index: int) -> Link:
        known_pairs = anchors_by_link.get((index, neighbour_index), ())
        return match_sections(index, neighbour_index, load_pixels, known_pairs, kind)

    placements, links = {reference: Placement(Transform(), keyframe_index=reference)}, []
    for index in track([*range(reference + 1, len(images)), *range(reference - 1, -1, -1)]):
        inner_indices = range(index - 1, reference - 1, -1) if index > reference else range(index + 1, reference + 1)
        placement, section_links = place_section(inner_indices, placements, partial(get_link, index), load_pixels, kind)
        links += section_links
        if placement:
            placements[index] = placement
    transforms = [placements[index].transform if index in placements else None for index in range(len(images))]
    return SeriesResult(transforms, reference, sorted(links, key=lambda link: (link.aligned, -link.standard_error)))


def place_section(
    inner_indices: Iterable[int],
    placements: Mapping[int, Placement],
    get_link: Callable[[int], Link],
    load_pixels: Callable[[int], Raster],
    kind: str,
) -> tuple[Placement | None, list[Link]]:
    """Return the placement of a section, or None if it cannot be aligned, and the links that were tried.

    `inner_indices` are the sections from its neighbour to the reference, and `get_link` links it to one of them.
    """
    links = []
    for neighbour_index in [index for index in inner_indices if index in placements][:MAX_NEIGHBOUR_COUNT]:
        links.append(link := get_link(neighbour_index))
        if not link.aligned:
            continue
        placement, keyframe_index = fit_placement([link], placements, kind), placements[neighbour_index].keyframe_index
        if link.corrected:  # It is not diluted by an automatic link.
            keyframe_index = link.moving_index
        elif keyframe_index != neighbour_index:
            if keyframe_link := _match_keyframe(
                link, placement, keyframe_index, placements[keyframe_index], load_pixels
            ):
                placement = fit_placement([link, keyframe_link], placements, kind)
            else:
                keyframe_index = neighbour_index
        return replace(placement, keyframe_index=keyframe_index), links
    return None, links


def match_sections(
    moving_index: int, fixed_index: int, load_pixels: Callable[[int], Raster], anchors: ArrayLike, kind: str
) -> Link:
    """Match two sections, given the known pairs `anchors`."""
    result = match_images(load_pixels(moving_index), load_pixels(fixed_index), anchors, kind=kind)
    if not result.aligned:
        return Link(moving_index, fixed_index, NO_POINTS, NO_POINTS)
    is_paired, errors = result.partner >= 0, result.error[np.isfinite(result.error)]
    moving, fixed = result.moving[is_paired], result.fixed[result.partner[is_paired]]
    error = float(np.median(errors)) if len(errors) else None
    return Link(moving_index, fixed_index, moving, fixed, error, bool(result.mirrored), corrected=np.size(anchors) > 0)


def _match_keyframe(
    link: Link, section: Placement, keyframe_index: int, keyframe: Placement, load_pixels: Callable[[int], Raster]
) -> Link | None:
    """Match the moving section of `link` to the keyframe. Return None unless that agrees with its placement."""

    def predict_points(points: np.ndarray) -> np.ndarray:
        return keyframe.transform.inverse(section.transform(points))

    extreme_points = link.moving[np.unique([link.moving.argmin(axis=0), link.moving.argmax(axis=0)])]
    keyframe_pixels, mirrored = load_pixels(keyframe_index), section.mirrored != keyframe.mirrored
    anchors = np.stack([extreme_points, predict_points(extreme_points)], axis=1)
    proposal = ImagePair(load_pixels(link.moving_index), keyframe_pixels).propose(anchors, mirrored=mirrored)
    if not proposal.aligned or not len(proposal.moving):
        return None
    disagreement = np.median(np.linalg.norm(predict_points(proposal.moving) - proposal.fixed, axis=1))
    if disagreement > MAX_KEYFRAME_DISAGREEMENT * np.hypot(*keyframe_pixels.shape[:2]):
        return None
    error = float(np.median(np.linalg.norm(proposal.transform(proposal.moving) - proposal.fixed, axis=1)))
    return Link(link.moving_index, keyframe_index, proposal.moving, proposal.fixed, error, mirrored)
