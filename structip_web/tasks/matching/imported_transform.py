"""The import of a transform file.

The transform replaces that of the coarse alignment, whose record then also has the key "imported": the digest of the
state just after the import.
"""

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging.limits import MAX_COORDINATE
from structip_web.interaction.merge_patch import Json
from structip_web.matching import Transform
from structip_web.matching.transforms.fitting import MIN_PAIR_COUNTS
from structip_web.tasks.matching.state import COARSE_ALIGNMENT_KEY, SETTINGS_KEY, PointSetState

IMPORTED_DIGEST_KEY = "imported"


def build_transform_edits(point_sets: PointSetState, transform: Transform) -> Json:
    """Return the feedback edits that apply `transform`, its kind and its handedness."""
    left, top, right, bottom = point_sets.evidence["moving"]["box"]
    corners = np.array([[left, top], [right, top], [left, bottom], [right, bottom]])
    with np.errstate(all="ignore"):
        mapped = transform(np.vstack([corners, point_sets.get_coordinates(point_sets.ids_by_side["moving"])]))
    if not (np.abs(mapped) <= MAX_COORDINATE).all():
        raise InputError(f"The transform maps the moving side beyond ±{MAX_COORDINATE:,.0f}.")
    is_mirrored = bool(np.linalg.det(mapped[1:3] - mapped[0]) < 0)
    settings = point_sets.feedback.get(SETTINGS_KEY, {}) | {"kind": transform.kind, "mirrored": is_mirrored}
    digest = point_sets.with_edits({SETTINGS_KEY: settings}).compute_digest()
    coarse_alignment = point_sets.coarse_alignment | {"transform": transform.to_json(), IMPORTED_DIGEST_KEY: digest}
    return {SETTINGS_KEY: settings, COARSE_ALIGNMENT_KEY: coarse_alignment}


def get_imported_transform(point_sets: PointSetState, pair_count: int) -> Transform | None:
    """Return the imported transform while it applies: until an edit, and while `pair_count` cannot determine it."""
    transform, digest = point_sets.initial_transform, point_sets.coarse_alignment.get(IMPORTED_DIGEST_KEY)
    if transform is None or digest is None:
        return None
    can_refit = pair_count >= max(2, MIN_PAIR_COUNTS[transform.kind])
    return transform if not can_refit or digest == point_sets.compute_digest() else None
