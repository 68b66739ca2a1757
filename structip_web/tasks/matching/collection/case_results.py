"""The results of a whole collection: its Procrustes superimposition and its exports."""

from itertools import groupby

import numpy as np
from django.http import Http404

from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError
from structip_web.imaging import Source
from structip_web.interaction.merge_patch import Json
from structip_web.matching.collection.results import SpecimenRow, Superimposition, encode_tps, encode_wide_table
from structip_web.matching.collection.shape_model import FRAME_RADIUS_PIXELS
from structip_web.matching.formats.tps import Specimen
from structip_web.tasks.matching.collection import TASK_NAME
from structip_web.tasks.matching.collection.proposals import NO_POSITION
from structip_web.tasks.matching.collection.records import (
    CURVE_KEYWORD_BY_PREFIX,
    SharedState,
    count_landmarks,
    list_curve_ids,
    list_landmark_ids,
)
from structip_web.tasks.matching.collection.uploads import get_image_info


def summarize_collection(case: Case) -> Json:
    """Return the serialised `CollectionResults` of `case`."""
    items = _get_items(case)
    ready_items = [item for item in items if item.status == Item.Status.READY]
    labels, rows = _build_rows(ready_items)
    configurations = np.array([row.specimen.landmarks for row in rows]).reshape(len(rows), len(labels), 2)
    superimposition = Superimposition.fit(configurations)
    specimens = []
    for index, (item, row) in enumerate(zip(ready_items, rows, strict=True)):
        distance = superimposition.get_distance(index)
        specimens.append(
            {
                "id": item.pk,
                "name": item.name,
                "status": row.status,
                "to_check": item.hypothesis["summary"]["to_check"],
                "distance": distance,
                "outlier": bool(superimposition.outlier_mask[index]),
                "worst_landmark": None if distance is None else superimposition.find_worst_landmark(index) + 1,
                "shape": _serialize_shape(superimposition.shapes[index]),
            }
        )
    return {
        "labels": labels,
        "mean": _serialize_shape(superimposition.mean),
        "specimens": specimens,
        "pending_count": sum(item.status == Item.Status.WAITING or bool(item.outdated_by) for item in items),
    }


def build_collection_export(case: Case, name: str, *, accepted_only: bool) -> Source:
    items = _get_items(case)
    if name not in ("landmarks.tps", "landmarks.csv"):
        raise Http404("A collection exports landmarks.tps and landmarks.csv.")
    if not accepted_only and (waiting_items := [item for item in items if item.status == Item.Status.WAITING]):
        raise ConflictError(f"{waiting_items[0]} is still being analysed.")
    labels, rows = _build_rows(
        [item for item in items if item.summary and (item.summary["accepted"] or not accepted_only)]
    )
    if not labels:
        raise ConflictError(f"No {'accepted ' * accepted_only}specimen has landmarks yet.")
    data = encode_tps(rows) if name == "landmarks.tps" else encode_wide_table(rows, labels)
    return Source(f"{case.name[:100]} {name}", data)


def _get_items(case: Case) -> list[Item]:
    if case.task != TASK_NAME:
        raise Http404("This is not a collection.")
    return list(case.items.filter(trashed=False).defer("feedback"))


def _build_rows(items: list[Item]) -> tuple[list[str], list[SpecimenRow]]:
    """Return each landmark's name or "", and a row for each of `items` with all of those landmarks."""
    landmark_ids = list_landmark_ids(max((count_landmarks(item.hypothesis["things"]) for item in items), default=0))
    labels = SharedState.load(items[0].pk).get_labels() if items else {}
    return [labels.get(point_id, "") for point_id in landmark_ids], [_build_row(item, landmark_ids) for item in items]


def _build_row(item: Item, landmark_ids: list[str]) -> SpecimenRow:
    """Return the row of `item`. If it is not aligned, only the points that a user placed are present."""
    entities, is_aligned = item.hypothesis["things"], item.hypothesis["status"] != "not_aligned"
    positions = {
        key: entity["at"] for key, entity in entities.items() if "at" in entity and (is_aligned or entity["locked"])
    }

    def get_points(point_ids: list[str]) -> np.ndarray:
        return np.array([positions.get(point_id, NO_POSITION) for point_id in point_ids], float).reshape(-1, 2)

    curves: dict[str, list[np.ndarray]] = {}
    for curve_id, point_ids in groupby(list_curve_ids(entities), key=lambda point_id: point_id.partition(".")[0]):
        curves.setdefault(CURVE_KEYWORD_BY_PREFIX[curve_id[0]], []).append(get_points(list(point_ids)))
    status = "accepted" if item.hypothesis["summary"]["accepted"] else "provisional" if is_aligned else "not aligned"
    specimen = Specimen(get_points(landmark_ids), curves, item.hypothesis["fields"])
    return SpecimenRow(get_image_info(item.evidence), specimen, status)


def _serialize_shape(shape: np.ndarray) -> list[list[float] | None]:
    return [None if np.isnan(point[0]) else point.round(4).tolist() for point in shape / FRAME_RADIUS_PIXELS]
