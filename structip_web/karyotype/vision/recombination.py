"""Exchanges the arms of shapes that meet. At a crossing, the segmenter may follow the wrong chromosome."""

from collections.abc import Callable, Iterator, Sequence
from heapq import nlargest
from itertools import combinations, product

import numpy as np

from structip_web.karyotype.geometry.shapes import Shape, interpolate_path
from structip_web.karyotype.vision.candidates import Candidate, merge_candidates
from structip_web.karyotype.vision.classification import MIN_CONFIDENT_PROBABILITY, Classification
from structip_web.karyotype.vision.joining import join_shapes

MAX_PARENT_COUNT = 10
MIN_PARENT_VOTE_FRACTION = 0.2  # of its area
MIN_RECOMBINED_CONFIDENCE = 0.4
MAX_JUNCTION_DISTANCE_WIDTHS = 1.1  # between the axes, which cut the corners of two shapes that exchanged arms
MIN_ARM_LENGTH_WIDTHS = 0.8
MIN_TIP_DISTANCE_WIDTHS = 0.8  # arms whose tips are closer are the same arm
SAMPLE_COUNT = 48


def add_recombined_candidates(
    candidates: Sequence[Candidate],
    classifications: Sequence[Classification],
    width: float,
    classify: Callable[..., list[Classification]],
) -> list[Candidate]:
    """Return `candidates`, followed by each recombination of two uncertain ones that `classify` recognises."""
    votes = {
        candidate.shape: candidate.total_vote_area
        for candidate, classification in zip(candidates, classifications, strict=True)
        if classification.confidence < MIN_CONFIDENT_PROBABILITY
    }
    parents = [shape for shape, vote_area in votes.items() if vote_area > MIN_PARENT_VOTE_FRACTION * shape.area]
    pairs = combinations(nlargest(MAX_PARENT_COUNT, parents, votes.__getitem__), 2)
    results = classify([shape for pair in pairs for shape in recombine_arms(*pair, width)], average_views=False)
    new_candidates = [
        Candidate(result.shape, quality=result.confidence, box_iou=0.0, vote_area=0.0)
        for result in sorted(results, key=lambda result: -result.confidence)
        if result.confidence > MIN_RECOMBINED_CONFIDENCE
    ]
    return merge_candidates(candidates, new_candidates)


def recombine_arms(first: Shape, second: Shape, width: float) -> Iterator[Shape]:
    """Yield each arm of `first` joined to each arm of `second`, at the point where their axes meet, if they do."""
    if max(*(first.box[:2] - second.box[2:]), *(second.box[:2] - first.box[2:])) > MAX_JUNCTION_DISTANCE_WIDTHS * width:
        return
    fractions = np.linspace(0, 1, SAMPLE_COUNT)
    first_path, second_path = (interpolate_path(shape.axis, fractions * shape.length) for shape in (first, second))
    distances = np.linalg.norm(first_path[:, None] - second_path, axis=2)
    if distances.min() > MAX_JUNCTION_DISTANCE_WIDTHS * width:
        return
    first_index, second_index = divmod(int(distances.argmin()), SAMPLE_COUNT)
    first_arms = _split_into_arms(first, fractions[first_index], width)
    for first_arm, second_arm in product(first_arms, _split_into_arms(second, fractions[second_index], width)):
        is_distinct = np.linalg.norm(first_arm.axis[0] - second_arm.axis[0]) > MIN_TIP_DISTANCE_WIDTHS * width
        if is_distinct and (union := join_shapes(first_arm, second_arm, width)):
            yield union


def _split_into_arms(shape: Shape, fraction: float, width: float) -> list[Shape]:
    """Return the parts of `shape` on each side of `fraction` of its length. Each axis starts at the tip."""
    before, after = shape.split_at(np.array([fraction]))
    arms = [*before, *(Shape(arm.outline, arm.axis[::-1]) for arm in after)]
    return [arm for arm in arms if arm.length > MIN_ARM_LENGTH_WIDTHS * width]
