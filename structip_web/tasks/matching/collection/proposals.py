"""Proposal of a specimen's landmarks from the examples of its case, with the models cached in each process."""

from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import NamedTuple
from uuid import UUID

import numpy as np
from cachetools import TTLCache, cached

from structip_web.cases.models import File
from structip_web.imaging import read_image
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import State
from structip_web.matching.collection.shape_model import find_comparable_configurations
from structip_web.matching.collection.transfer import MAX_LANDMARK_COUNT, LandmarkModel
from structip_web.tasks.matching.collection.records import (
    LANDMARK_PREFIX,
    StoredSpecimen,
    count_landmarks,
    get_point_records,
    list_curve_ids,
    list_landmark_ids,
)
from structip_web.tasks.matching.collection.uploads import WORKING_PICTURE_NAME, get_image_info

MAX_EXAMPLE_COUNT = 64
CACHED_MODEL_COUNT, CACHE_TTL_SECONDS = 3, 600
NO_POSITION = (np.nan, np.nan)


class ProposedPoint(NamedTuple):
    position: list[float]
    error: float
    is_doubtful: bool


@dataclass(frozen=True)
class Proposal:
    """The points by id, in image pixels. `radius` is their root-mean-square distance from their centroid."""

    points: dict[str, ProposedPoint]
    aligned: bool
    radius: float


def list_shared_curve_ids(examples: list[StoredSpecimen]) -> list[str]:
    """Return the ids of the curve points if all `examples` have the same, and they are few enough to propose."""
    records = [get_point_records(example.feedback) for example in examples]
    layouts = {tuple(list_curve_ids(point_records)) for point_records in records}
    curve_ids = list(layouts.pop()) if len(layouts) == 1 else []
    return curve_ids if len(curve_ids) + max(map(count_landmarks, records), default=0) <= MAX_LANDMARK_COUNT else []


def propose_points(state: State, examples: list[StoredSpecimen]) -> Proposal | None:
    """Locate the points that `examples` have on the specimen. Return None if they have too few."""
    point_ids, model = _build_model(examples)
    if model is None:
        return None
    # Point k of a specimen's own curve is homologous only if the curves have the examples' lengths.
    has_other_curves = state.evidence["curve_ids"] not in ([], list_shared_curve_ids(examples))
    applicable_ids = {point_id for point_id in point_ids if point_id[0] == LANDMARK_PREFIX or not has_other_curves}
    records = {key: record for key, record in get_point_records(state.feedback).items() if key in applicable_ids}
    positions = _get_working_positions(state.evidence, records, point_ids)
    corrections = {
        index: positions[index] if "at" in records[point_id] else None
        for index, point_id in enumerate(point_ids)
        if point_id in records
    }
    # Until a user has worked on the specimen, new examples may also change its pose.
    keeps_pose = records and state.hypothesis["status"] == "proposed"
    start = _get_working_positions(state.evidence, state.hypothesis["things"], point_ids) if keeps_pose else None
    result = model.propose(partial(_read_working_image, state.id), corrections, start)

    image, scale = get_image_info(state.evidence), _get_working_scale(state.evidence)
    points = ((result.points + 0.5) / scale - 0.5).clip(0, (image.width - 1, image.height - 1)).round(2)
    errors = result.uncertainty / scale.mean()
    proposed_points = {
        point_id: ProposedPoint(points[index].tolist(), float(errors[index]), index in result.doubtful)
        for index, point_id in enumerate(point_ids)
        if point_id in applicable_ids and point_id not in records
    }
    radius = float(np.sqrt(np.nanvar(points, axis=0).sum())) if proposed_points else 0.0
    return Proposal(proposed_points, result.aligned, radius)


@cached(
    TTLCache(CACHED_MODEL_COUNT, CACHE_TTL_SECONDS),
    key=lambda examples: tuple((example.id, example.revision) for example in examples),
    lock=Lock(),
)
def _build_model(examples: list[StoredSpecimen]) -> tuple[list[str], LandmarkModel | None]:
    """Return the ids of the model's points, and the model of the last usable `examples`, if there are any."""
    records = [get_point_records(example.feedback) for example in examples]
    point_ids = list_landmark_ids(max(map(count_landmarks, records), default=0)) + list_shared_curve_ids(examples)
    configurations = np.array(
        [_get_working_positions(example.evidence, example.feedback, point_ids) for example in examples]
    )
    indices = np.flatnonzero(find_comparable_configurations(configurations))[-MAX_EXAMPLE_COUNT:]
    indices = indices[find_comparable_configurations(configurations[indices])]  # the most complete one may differ
    if not len(indices):
        return [], None
    configurations = configurations[indices]
    is_present = ~np.isnan(configurations[..., 0]).all(axis=0)
    images = [partial(_read_working_image, examples[index].id) for index in indices]
    present_ids = [point_id for point_id, has_example in zip(point_ids, is_present, strict=True) if has_example]
    return present_ids, LandmarkModel(zip(images, configurations[:, is_present], strict=True))


def _get_working_scale(evidence: Json) -> np.ndarray:
    image = get_image_info(evidence)
    return np.divide(evidence["working_size"], (image.width, image.height))


def _get_working_positions(evidence: Json, records: Json, point_ids: list[str]) -> np.ndarray:
    """Return the "at" of each of `point_ids` in `records`, in pixels of the working image, or NaN."""
    positions = np.array([records.get(point_id, {}).get("at", NO_POSITION) for point_id in point_ids], float)
    return (positions.reshape(-1, 2) + 0.5) * _get_working_scale(evidence) - 0.5


def _read_working_image(item_id: UUID | str) -> np.ndarray:
    return read_image(File.objects.get(item__pk=item_id, role=File.PICTURE, name=WORKING_PICTURE_NAME).read())
