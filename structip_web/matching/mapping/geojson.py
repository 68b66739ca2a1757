"""Mapping of GeoJSON in pixel coordinates, as QuPath writes it."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source, limits
from structip_web.matching.mapping.registration import Direction, MappedFile

MAX_FILE_BYTES = 100 * limits.MEGABYTE
MAX_VERTEX_COUNT = 5_000_000
CENTRE_OFFSET = 0.5  # QuPath measures from the corner of the top left pixel.
SEGMENTS_PER_WARP_RADIUS = 64
# The nesting depth of the lists of positions in each geometry's coordinates. A point is a single position.
DEPTH_BY_GEOMETRY_TYPE = {
    "Point": -1,
    "MultiPoint": 0,
    "LineString": 0,
    "MultiLineString": 1,
    "Polygon": 1,
    "MultiPolygon": 2,
}
CHILD_KEYS = ("features", "geometries", "geometry", "nucleusGeometry")

type Positions = list[list[float]]


def is_geojson(source: Source) -> bool:
    is_json = re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])", source.data) is not None
    return is_json and b'"controlPoints"' not in source.data


def map_geojson(source: Source, direction: Direction) -> MappedFile:
    """Map every geometry in `source`. Under a warp, edges are subdivided so that they follow it."""
    limits.check_byte_count(source.name, len(source.data), MAX_FILE_BYTES)
    try:
        document = json.loads(source.data)
        paths = list(_iter_paths(document))
        vertex_arrays = [_parse_positions(positions) for positions, _ in paths]
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{source.name} is not valid GeoJSON: {error}.") from error
    if paths:
        if direction.source:
            direction.source.check_contains_points(np.vstack([array[:, :2] for array in vertex_arrays]), source.name)
        vertex_arrays = _subdivide_edges(vertex_arrays, [has_edges for _, has_edges in paths], direction, source.name)
        points = np.vstack([array[:, :2] for array in vertex_arrays])
        mapped_points = (direction.map_points(points - CENTRE_OFFSET) + CENTRE_OFFSET).round(3)
        mapped_arrays = np.split(mapped_points, np.cumsum(list(map(len, vertex_arrays)))[:-1])
        for (positions, has_edges), vertices, mapped in zip(paths, vertex_arrays, mapped_arrays, strict=True):
            rows = np.hstack([mapped, vertices[:, 2:]]).tolist()
            if has_edges:
                positions[:] = rows
            else:  # A point's list of positions is not part of the document, but its one position is.
                for position, row in zip(positions, rows, strict=True):
                    position[:] = row
    return MappedFile(f"mapped-to-{direction.target_side}.geojson", json.dumps(document).encode())


def _iter_paths(node: Any) -> Iterator[tuple[Positions, bool]]:
    """Yield each list of positions below `node`, and whether edges join them. Remove members that would be stale."""
    if isinstance(node, list):
        for child in node:
            yield from _iter_paths(child)
        return
    if not isinstance(node, dict) or not (node.get("type") in DEPTH_BY_GEOMETRY_TYPE or node.keys() & set(CHILD_KEYS)):
        raise ValueError("expected a feature, a geometry or a collection of them")
    node.pop("bbox", None)
    node.pop("isEllipse", None)  # QuPath would replace the outline with an axis-aligned ellipse.
    for key in CHILD_KEYS:
        if node.get(key) is not None:
            yield from _iter_paths(node[key])
    if (depth := DEPTH_BY_GEOMETRY_TYPE.get(node.get("type", ""))) is not None and node.get("coordinates"):
        paths = [[node["coordinates"]]] if depth < 0 else [node["coordinates"]]
        for _ in range(depth):
            paths = [child for path in paths for child in path]
        yield from ((path, "Point" not in node["type"]) for path in paths if path)


def _parse_positions(positions: Positions) -> np.ndarray:
    vertices = np.array(positions, dtype=float)
    if vertices.ndim != 2 or vertices.shape[1] < 2 or not (np.abs(vertices) <= limits.MAX_COORDINATE).all():
        raise ValueError(f"a position must be two or more numbers within ±{limits.MAX_COORDINATE:,.0f}")
    return vertices


def _subdivide_edges(
    vertex_arrays: list[np.ndarray], edge_flags: list[bool], direction: Direction, file_name: str
) -> list[np.ndarray]:
    transform = direction.registration.transform
    if transform.basis is None:  # A matrix maps straight lines to straight lines.
        return vertex_arrays
    scale = np.sqrt(abs(np.linalg.det(transform.base))) if direction.inverse else 1
    max_length = transform.basis.reach * scale / SEGMENTS_PER_WARP_RADIUS
    subdivided_arrays, vertex_count = [], 0
    for vertices, has_edges in zip(vertex_arrays, edge_flags, strict=True):
        lengths = np.linalg.norm(np.diff(vertices[:, :2], axis=0), axis=1)
        segment_counts = np.ceil(lengths * has_edges / max_length).clip(1, MAX_VERTEX_COUNT)
        knots = np.append(0, segment_counts.cumsum())
        if (vertex_count := vertex_count + int(knots[-1]) + 1) > MAX_VERTEX_COUNT:
            raise InputError(f"{file_name} would have more than {MAX_VERTEX_COUNT:,} vertices, which is the limit.")
        steps = np.arange(knots[-1] + 1)
        subdivided_arrays.append(np.column_stack([np.interp(steps, knots, column) for column in vertices.T]))
    return subdivided_arrays
