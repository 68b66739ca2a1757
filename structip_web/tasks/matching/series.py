"""The series that the pairs of a case form, and each section's placement in the frame of the reference.

Matching a section to its keyframe is slow, so a worker stores the placement in the feedback of the section's pair. The
record is current while its "digest" equals that of the pairs from the section to the reference.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from statistics import median

import numpy as np

from structip_web.cases.models import Item
from structip_web.cases.storage import read_files
from structip_web.imaging.slide_levels import Raster
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Edit
from structip_web.interaction.refresh import queue_refresh
from structip_web.matching import Transform
from structip_web.matching.series.links import Link, Placement, compose_transforms
from structip_web.matching.series.registration import match_sections, place_section
from structip_web.tasks.matching.actions import NO_PARTNER
from structip_web.tasks.matching.alignment import open_channel
from structip_web.tasks.matching.imported_transform import get_imported_transform
from structip_web.tasks.matching.state import PLACEMENT_KEY, PointSetState


@dataclass(frozen=True, eq=False)
class Section:
    """An image of a series: the `side` of `item`. `placement` is None if it cannot be aligned to the reference.

    `chain` has the sections from the reference to its neighbour, and defines the indices in `placement`. Unless
    `is_current`, the placement only composes the pairs' transforms.
    """

    item: Item
    side: str
    chain: tuple[Section, ...]
    digest: str
    placement: Placement | None
    is_current: bool = True

    @property
    def name(self) -> str:
        return self.item.evidence[self.side]["name"]


def list_paired_points(item: Item) -> list[Json]:
    """Return the moving points that have a partner. Without an alignment, only a confirmed partner counts."""
    entities, is_aligned = item.hypothesis.get("things", {}).values(), "transform" in item.hypothesis
    return [entity for entity in entities if entity["answer"] != NO_PARTNER and (is_aligned or entity["locked"])]


def build_link(item: Item, moving_index: int = 1) -> Link:
    """Return the pairs of `item` as the link from section `moving_index` to the one before it."""
    points = list_paired_points(item) if "transform" in item.hypothesis else []
    moving = np.array([point["at"] for point in points]).reshape(-1, 2)
    fixed = np.array([item.hypothesis["fixed_points"][point["answer"]]["at"] for point in points]).reshape(-1, 2)
    errors = [point["error"] for point in points if "error" in point]
    is_mirrored = item.hypothesis.get("settings", {}).get("mirrored", False)
    return Link(moving_index, moving_index - 1, moving, fixed, median(errors) if errors else None, is_mirrored)


def find_series(items: list[Item], *, match_keyframes: bool = False) -> list[Section]:
    """Return the sections that two or more pairs join to one reference image, or [] if the pairs are not a series.

    In a series, each image except the reference is the moving side of exactly one pair. With `match_keyframes`, every
    outdated placement is computed, which is slow.
    """
    items = [item for item in items if item.status == Item.Status.READY]
    item_by_image = {_get_image_key(item, "moving"): item for item in items}
    references = {key: item for item in items if (key := _get_image_key(item, "fixed")) not in item_by_image}
    has_images = all("image" in item.evidence[side] for item in items for side in ("moving", "fixed"))
    if len(items) < 2 or len(item_by_image) < len(items) or len(references) != 1 or not has_images:
        return []
    ((reference_key, reference_item),) = references.items()
    sections = {reference_key: Section(reference_item, "fixed", (), "", Placement(Transform()))}
    while pending := [
        (key, item)
        for key, item in item_by_image.items()
        if key not in sections and _get_image_key(item, "fixed") in sections
    ]:
        for key, item in pending:
            section = _load_section(item, sections[_get_image_key(item, "fixed")])
            if match_keyframes and not section.is_current:
                section = replace(section, placement=_compute_placement(section), is_current=True)
            sections[key] = section
    return list(sections.values()) if len(sections) > len(items) else []


def build_placement_edit(item: Item) -> Edit | None:
    """Return the edit that stores the placement of `item`, if it is the next outdated one. Otherwise queue those."""
    sections = find_series(list(item.case.items.filter(trashed=False)))
    next_sections = {
        section.item.pk: section
        for section in sections
        if not section.is_current and all(inner.is_current for inner in section.chain)
    }
    if not (section := next_sections.get(item.pk)):
        queue_refresh(item.case, next_sections, item.outdated_by)
        return None
    if not (placement := _compute_placement(section)):
        return Edit("could not place the section in the series", {PLACEMENT_KEY: {"digest": section.digest}})
    record = vars(placement) | {"digest": section.digest, "transform": placement.transform.to_json()}
    return Edit("placed the section in the frame of the reference", {PLACEMENT_KEY: record})


def _get_image_key(item: Item, side: str) -> tuple[str, str | None]:
    """Return what identifies an image across pairs. The evidence of release 0.1.0 has no digest."""
    return item.evidence[side]["name"], item.evidence[side].get("digest")


def _load_section(item: Item, neighbour: Section) -> Section:
    """Return the moving section of `item`, with its stored placement if that is current."""
    inputs = [neighbour.digest, _get_image_key(item, "fixed"), item.hypothesis.get("transform")]
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    section = Section(item, "moving", (*neighbour.chain, neighbour), digest, None)
    if (record := item.feedback.get(PLACEMENT_KEY, {})).get("digest") != digest:
        # The neighbour of the reference cannot drift.
        return replace(section, placement=_compose_placement(section), is_current=not neighbour.chain)
    if "transform" not in record:
        return section
    transform = Transform.from_json(record["transform"])
    return replace(
        section, placement=Placement(transform, record["variance"], record["mirrored"], record["keyframe_index"])
    )


def _compose_placement(section: Section) -> Placement | None:
    """Return the transform of the section's pair, followed by that of its neighbour."""
    item, outer_placement = section.item, section.chain[-1].placement
    if not outer_placement or "transform" not in item.hypothesis:
        return None
    transform, image, link = (
        Transform.from_json(item.hypothesis["transform"]),
        item.evidence["moving"]["image"],
        build_link(item),
    )
    if len(section.chain) > 1:
        transform = compose_transforms(transform, outer_placement.transform, image["width"], image["height"])
    return Placement(transform, outer_placement.variance + link.variance, link.mirrored != outer_placement.mirrored)


def _compute_placement(section: Section) -> Placement | None:
    """Place `section` as `register_series` does. A pair that a user corrected keeps its transform exactly."""
    item, index, sections = section.item, len(section.chain), (*section.chain, section)
    if _is_corrected(item) and (placement := _compose_placement(section)):
        return replace(placement, variance=0.0, keyframe_index=index)
    kind = item.hypothesis["settings"]["kind"]
    load_image = cache(lambda section_index: _open_image(sections[section_index]))

    def get_link(neighbour_index: int) -> Link:
        if neighbour_index == index - 1:
            return build_link(item, index)
        return match_sections(index, neighbour_index, load_image, (), kind)

    placements = {number: inner.placement for number, inner in enumerate(section.chain) if inner.placement}
    return place_section(range(index - 1, -1, -1), placements, get_link, load_image, kind)[0]


def _is_corrected(item: Item) -> bool:
    """Return whether a user gave the transform of `item`, or confirmed a pair other than by accepting all."""
    point_sets = PointSetState(item.evidence, item.feedback)
    if point_sets.is_accepted:
        acceptances = item.events.filter(kind=EventKind.ACCEPT).order_by("-revision")
        edits = acceptances.values_list("edits", flat=True).first() or {}
        point_sets = point_sets.with_edits({key: before for key, (before, _) in edits.items()})
    return bool(len(point_sets.anchors) or get_imported_transform(point_sets, len(list_paired_points(item))))


def _open_image(section: Section) -> Raster:
    channel_indices = PointSetState(section.item.evidence, section.item.feedback).channel_indices
    return open_channel(read_files(section.item, section.side)[0], channel_indices[section.side == "fixed"])
