"""The coarse alignment search, which also detects points in images. It is slow, so it reruns only when needed.

The result is stored under the key "found", with the keys "transform", "points", "alike" (the affinities of the detected
pairs), "probability" (of the alignment) and "pair_probabilities" (by moving point, given the alignment). A search that
an action triggers is stored in that action's feedback, so undoing the action restores the previous points.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from uuid import uuid4

import numpy as np
from scipy.spatial import KDTree

from structip_web.errors import ConflictError
from structip_web.imaging import Source
from structip_web.imaging.slide_levels import Raster
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import State
from structip_web.matching import Transform
from structip_web.matching.images import ImagePair, Proposal
from structip_web.matching.images.search import MAX_ANCHOR_ERROR_FRACTION
from structip_web.matching.io.channels import open_stack
from structip_web.matching.transforms.fitting import get_min_anchor_count
from structip_web.tasks.matching.state import (
    COARSE_ALIGNMENT_KEY,
    SETTINGS_KEY,
    SIDE_BY_ID_PREFIX,
    Point,
    PointSetState,
)

# Not {}: an empty record counts as absent, so the initial alignment in the evidence would apply.
EMPTY_ALIGNMENT: Json = {"points": {}}
EDITED_POINT_RADIUS_FRACTION = 0.01  # of the side's diagonal; no point is proposed this close to an edited one


def open_channel(source: Source, channel_index: int | None) -> Raster:
    """Return the image that is matched. `channel_index` is None unless `source` has several channels."""
    return open_stack(source, all_pages=channel_index is not None).planes[channel_index or 0][0]


class CachedImagePair:
    """The two images of an item, decoded on first use. Their features are cached between searches."""

    def __init__(
        self, image_pair: ImagePair | None = None, channel_indices: tuple[int | None, ...] = (None, None)
    ) -> None:
        self._image_pair, self._channel_indices, self._lock = image_pair, channel_indices, Lock()

    @contextmanager
    def open_pair(self, read_files: Callable[[str], list[Source]]) -> Iterator[ImagePair]:
        """Yield the image pair under a lock. `read_files` returns the uploaded files for a role."""
        with self._lock:
            self._image_pair = self._image_pair or ImagePair(
                *(
                    open_channel(read_files(side)[0], index)
                    for side, index in zip(SIDE_BY_ID_PREFIX.values(), self._channel_indices, strict=True)
                )
            )
            yield self._image_pair


@lru_cache(maxsize=6)
def get_cached_image_pair(item_id: str, channel_indices: tuple[int | None, ...]) -> CachedImagePair:
    return CachedImagePair(None, channel_indices)


def find_coarse_alignment(
    point_sets: PointSetState,
    cached_images: CachedImagePair,
    read_files: Callable[[str], list[Source]],
    id_suffix: str = "",
    proposal: Proposal | None = None,
) -> Json | None:
    """Search for a coarse alignment and return its record, or None if there is none.

    `id_suffix` distinguishes the ids of the detected points from those of other searches. A given `proposal` is used
    instead of searching the images.
    """
    if point_sets.has_images:
        with cached_images.open_pair(read_files) as image_pair:
            proposal = proposal or image_pair.propose(
                point_sets.anchors, mirrored=point_sets.settings.mirrored, detector=point_sets.settings.detector
            )
        if proposal.aligned:
            points = _build_detected_points(point_sets, proposal, id_suffix) if point_sets.detects_points else {}
            return {"transform": proposal.transform.to_json(), **points}
    if not point_sets.detects_points and (hypothesis := point_sets.run_solver(None)).aligned:
        return {"transform": hypothesis.transform.to_json()}
    return None


def realign_if_needed(state: State, previous: PointSetState, current: PointSetState) -> Json:
    """Return the feedback edits, if any, that update the coarse alignment after an action on `state`.

    A change to the confirmed pairs starts a search only while there is no alignment, so it never replaces proposals.
    """
    mirroring_changed = previous.settings.mirrored != current.settings.mirrored
    detector_changed = previous.settings.detector != current.settings.detector
    channel_changed = previous.channel_indices != current.channel_indices and current.has_images
    if not mirroring_changed and not channel_changed and not (detector_changed and current.detects_points):
        initial_transform = current.initial_transform
        if np.array_equal(previous.anchors, current.anchors) or fits_anchors(initial_transform, current):
            return {}
        if initial_transform and "transform" in state.hypothesis:
            return {} if current.detects_points else _update_initial_transform(current)
    if edits := _repeat_search(state, current):
        return edits
    if current.initial_transform and mirroring_changed:
        return {COARSE_ALIGNMENT_KEY: EMPTY_ALIGNMENT}
    return {}


def replace_alignment(state: State, point_sets: PointSetState) -> Json:
    """Return the feedback edits that replace the coarse alignment with one that fits the confirmed pairs.

    If the search finds none, confirmed pairs that define a transform remove the alignment. Fewer raise ConflictError.
    """
    edits = _repeat_search(state, point_sets)
    if COARSE_ALIGNMENT_KEY in edits and fits_anchors(point_sets.with_edits(edits).initial_transform, point_sets):
        return edits
    if len(point_sets.anchors) < get_min_anchor_count(point_sets.settings.kind):
        raise ConflictError("The search found no other alignment, so the proposed pairs stay. Place another pair.")
    return {COARSE_ALIGNMENT_KEY: EMPTY_ALIGNMENT}


def fits_anchors(transform: Transform | None, point_sets: PointSetState) -> bool:
    """Return whether `transform` is not None and fits at least half of the confirmed pairs."""
    if transform is None:
        return False
    residuals = np.linalg.norm(transform(point_sets.anchors[:, 0]) - point_sets.anchors[:, 1], axis=1)
    return bool(2 * (residuals < MAX_ANCHOR_ERROR_FRACTION * point_sets.fixed_diagonal).sum() >= len(residuals))


def _repeat_search(state: State, point_sets: PointSetState) -> Json:
    """Return the feedback edits for the result of a new search. It tries both handednesses unless one has been set."""
    if point_sets.has_images:
        state.require_job()
    cached_images = get_cached_image_pair(state.id, point_sets.channel_indices)
    edited_settings = point_sets.feedback.get(SETTINGS_KEY, {})
    edits: Json = {}
    proposal = None
    if point_sets.has_images and not point_sets.settings.mirrored and "mirrored" not in edited_settings:
        with cached_images.open_pair(state.read_files) as image_pair:
            proposal = image_pair.propose(point_sets.anchors, detector=point_sets.settings.detector)
        if proposal.mirrored and (proposal.aligned or point_sets.initial_transform is None):
            edits[SETTINGS_KEY] = edited_settings | {"mirrored": True}
    coarse_alignment = find_coarse_alignment(
        point_sets.with_edits(edits), cached_images, state.read_files, f".{uuid4().hex[:6]}", proposal
    )
    return edits | {COARSE_ALIGNMENT_KEY: coarse_alignment} if coarse_alignment else edits


def _update_initial_transform(point_sets: PointSetState) -> Json:
    """Store the solver's transform if it fits the confirmed pairs, so that later solves skip the global search."""
    result = point_sets.run_solver(point_sets.initial_transform)
    if result.aligned and fits_anchors(result.transform, point_sets):
        return {COARSE_ALIGNMENT_KEY: {"transform": result.transform.to_json()}}
    return {}


def _build_detected_points(point_sets: PointSetState, proposal: Proposal, id_suffix: str) -> Json:
    points: Json = {}
    affinities = []
    first_number = point_sets.with_edits({COARSE_ALIGNMENT_KEY: EMPTY_ALIGNMENT}).next_number
    is_new = ~(
        _is_near_edited_point(point_sets, "m", proposal.moving) | _is_near_edited_point(point_sets, "f", proposal.fixed)
    )
    moving, fixed = proposal.moving[is_new].round(2), proposal.fixed[is_new].round(2)
    rows = zip(moving.tolist(), fixed.tolist(), proposal.affinity[is_new], strict=True)
    for number, (*positions, affinity) in enumerate(rows, first_number):
        pair_ids = [f"{id_prefix}{number}{id_suffix}" for id_prefix in SIDE_BY_ID_PREFIX]
        points |= {
            point_id: Point(number, str(number), position)._asdict()
            for point_id, position in zip(pair_ids, positions, strict=True)
        }
        affinities.append([*pair_ids, round(float(affinity), 2)])
    assert proposal.confidence is not None
    moving_ids, probabilities = (row[0] for row in affinities), proposal.confidence.pair_probabilities[is_new]
    return {
        "points": points,
        "alike": affinities,
        "probability": round(proposal.confidence.alignment_probability, 4),
        "pair_probabilities": dict(zip(moving_ids, probabilities.round(4).tolist(), strict=True)),
    }


def _is_near_edited_point(point_sets: PointSetState, id_prefix: str, positions: np.ndarray) -> np.ndarray:
    """Return a mask of the `positions` that duplicate a point that a user has edited, rejected or deleted."""
    edited_positions = [
        record["at"] for point_id, record in point_sets.records.items() if point_id[0] == id_prefix and "at" in record
    ]
    distances = KDTree(np.reshape(edited_positions, (-1, 2))).query(positions)[0]
    return distances < EDITED_POINT_RADIUS_FRACTION * point_sets.get_diagonal(SIDE_BY_ID_PREFIX[id_prefix])
