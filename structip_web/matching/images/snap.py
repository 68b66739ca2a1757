"""Local refinement of the match of one point."""

from collections.abc import Callable

import numpy as np

from structip_web.matching.images.block_matching import match_blocks
from structip_web.matching.images.edge_fields import compute_edge_fields
from structip_web.matching.images.pyramid import ImagePyramid, View, build_similarity, transform_points
from structip_web.matching.transforms.transform import Transform

type Renderer = Callable[[np.ndarray, tuple[int, int]], View]

SCENE_EXTENTS_PIXELS = (280, 560, 1120)  # extents at which the fixed scene is sampled, coarse to fine
BLOCK_RADIUS_PIXELS = 20
SEARCH_RADIUS_PIXELS = 10
PATCH_RADIUS_PIXELS = 40  # the patch contains the block at every searched shift
MIN_CORRELATION = 0.3


def snap_point(moving: ImagePyramid, fixed: ImagePyramid, xy: np.ndarray, transform: Transform) -> np.ndarray:
    """Return the best match of the moving point `xy` near `transform(xy)`, or that prediction if none correlates."""
    position, jacobian = transform([xy])[0], compute_jacobian(transform, xy)
    area_ratio = abs(np.linalg.det(jacobian))
    if moving.is_blank or fixed.is_blank or not 1e-6 < area_ratio < 1e6:
        return position
    for extent in SCENE_EXTENTS_PIXELS:
        scale = min(extent / fixed.extent, fixed.max_scale, moving.max_scale / np.sqrt(area_ratio))
        if (match := match_patch(moving.render_view, fixed.render_view, xy, position, jacobian, scale)) is None:
            break
        position = match
    return position


def compute_jacobian(map_points: Callable[[np.ndarray], np.ndarray], xy: np.ndarray) -> np.ndarray:
    """Return the linear part of `map_points` at `xy`, as a 3x3 matrix."""
    position, *neighbours = map_points(xy + np.array([[0, 0], [1, 0], [0, 1]]))
    jacobian = np.eye(3)
    jacobian[:2, :2] = (np.array(neighbours) - position).T
    return jacobian


def match_patch(
    render_moving: Renderer,
    render_fixed: Renderer,
    moving_xy: np.ndarray,
    fixed_xy: np.ndarray,
    jacobian: np.ndarray,
    scale: float,
) -> np.ndarray | None:
    """Return the match of `moving_xy` near `fixed_xy` at one `scale` of the fixed image, or None if none correlates."""
    centre, shape = np.full((1, 2), PATCH_RADIUS_PIXELS), (2 * PATCH_RADIUS_PIXELS, 2 * PATCH_RADIUS_PIXELS)
    moving_view = render_moving(
        build_similarity(scale, target=centre[0]) @ jacobian @ build_similarity(source=moving_xy), shape
    )
    fixed_view = render_fixed(build_similarity(scale, source=fixed_xy, target=centre[0]), shape)
    matches, scores = match_blocks(
        compute_edge_fields(moving_view),
        compute_edge_fields(fixed_view),
        centre,
        centre,
        BLOCK_RADIUS_PIXELS,
        SEARCH_RADIUS_PIXELS,
    )
    return transform_points(np.linalg.inv(fixed_view.matrix), matches[0]) if scores[0] >= MIN_CORRELATION else None
