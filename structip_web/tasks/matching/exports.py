"""Read-only operations on a matching item: exports, point mapping, import preparation and snapping."""

from dataclasses import replace
from typing import Any

import numpy as np

from structip_web.errors import ConflictError
from structip_web.imaging import Source, stream_zip
from structip_web.imaging.calibration import read_calibration
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import State
from structip_web.matching import Transform
from structip_web.matching.formats import ImageInfo
from structip_web.matching.formats.tps import read_specimen
from structip_web.matching.io.inputs import build_reading_notes, read_pairs_and_transform, read_point_list
from structip_web.matching.io.pair_export import ExportedSide, build_pair_files
from structip_web.matching.mapping import itk
from structip_web.matching.mapping.apply import apply_transform
from structip_web.matching.mapping.images import map_image
from structip_web.matching.mapping.registration import Direction, ImageDescription, MappedFile, Registration
from structip_web.tasks.matching.actions import NO_PARTNER, PairImport
from structip_web.tasks.matching.alignment import get_cached_image_pair
from structip_web.tasks.matching.state import GEOREFERENCE_KEY, PointSetState
from structip_web.tasks.matching.uploads import build_import_action


def build_pairs_file(state: State, format: str, *, confirmed_only: bool) -> Source:
    """Encode the pairs in `format`: as one file, or as a zip archive of a file for each side and the transform."""
    if not confirmed_only and "transform" not in state.hypothesis:
        raise ConflictError("No alignment has been found, so only the confirmed pairs can be exported.")
    point_sets, entities = PointSetState(state.evidence, state.feedback), state.hypothesis["things"]
    moving_ids, moving = _build_exported_side(state, point_sets, "moving", format)
    fixed_ids, fixed = _build_exported_side(state, point_sets, "fixed", format)
    fixed_index_by_id = {point_id: index for index, point_id in enumerate(fixed_ids)}
    partner_by_id = {
        point_id: fixed_index_by_id[entity["answer"]]
        for point_id, entity in entities.items()
        if entity["answer"] != NO_PARTNER and (entity["locked"] or not confirmed_only)
    }
    if not partner_by_id:
        raise ConflictError("There are no confirmed pairs to export.")
    partner = np.array([partner_by_id.get(point_id, -1) for point_id in moving_ids])
    files = build_pair_files(format, moving, fixed, partner, state.feedback.get(GEOREFERENCE_KEY, {}).get("crs"))
    if len(files) == 1:
        return files[0]
    if "transform" in state.hypothesis:
        files.append(build_transform_file(state))
    return Source("pairs.zip", b"".join(stream_zip(files)))


def build_transform_file(state: State) -> Source:
    return get_registration(state).build_file()


def get_registration(state: State) -> Registration:
    return Registration(_get_transform(state), *get_image_infos(state))


def build_warped_file(state: State) -> Source:
    if not all("image" in state.evidence[side] for side in ("moving", "fixed")):
        raise ConflictError("A warped image needs an image on both sides.")
    direction = Direction(get_registration(state))
    return map_image(state.read_files("moving")[0], direction, "warped", all_pages=False)


def build_itk_transform_file(state: State) -> Source:
    return itk.build_itk_transform_file(get_registration(state))


def build_displacement_file(state: State) -> Source:
    if "image" not in state.evidence["fixed"]:
        raise ConflictError("A displacement field needs an image on the fixed side.")
    return itk.build_displacement_file(get_registration(state))


def build_mapped_file(state: State, file: Source, side: str, **options: Any) -> MappedFile:
    """Map `file`, which lies on `side`, to the other side. `options` are those of `apply_transform`."""
    return apply_transform(get_registration(state), file, inverse=side == "fixed", **options)


def prepare_import(images: tuple[ImageInfo | None, ImageInfo | None], file: Source, role: str, unit: str) -> Json:
    """Return the action that imports `file`, and notes on skipped points. `role` is "pairs" or a side."""
    point_file, transform = (
        read_pairs_and_transform(file, *images, unit)
        if role == "pairs"
        else (read_point_list(file, images[role == "fixed"], unit), None)
    )
    action = build_import_action(point_file, role) if point_file else PairImport(type="import")
    return {
        "action": action.model_dump(mode="json", exclude_none=True)
        | ({"transform": transform.to_json()} if transform else {}),
        "notes": build_reading_notes(point_file) if point_file else (),
    }


def snap_to_partner(state: State, side: str, position: tuple[float, float]) -> np.ndarray:
    """Map `position` on `side` to the other side, and refine it by local image matching if there are images."""
    transform = _get_transform(state)
    moving_position = np.array(position) if side == "moving" else transform.inverse([position])[0]
    if not all("image" in state.hypothesis[name] for name in ("moving", "fixed")):
        return transform([position])[0] if side == "moving" else moving_position
    channel_indices = PointSetState(state.evidence, state.feedback).channel_indices
    with get_cached_image_pair(state.id, channel_indices).open_pair(state.read_files) as image_pair:
        snapped_position = image_pair.snap(moving_position, transform)
    # Matching runs from moving to fixed, so for a fixed position the correction is applied in reverse.
    return snapped_position if side == "moving" else transform.inverse([2 * np.array(position) - snapped_position])[0]


def _get_transform(state: State) -> Transform:
    if "transform" not in state.hypothesis:
        raise ConflictError("No alignment has been found, so there is no transform. Place a pair first.")
    return Transform.from_json(state.hypothesis["transform"])


def get_image_info(state: State, side: str) -> ImageInfo | None:
    description = state.evidence[side]
    if "image" not in description:
        return None
    image = ImageDescription.model_validate(description | description["image"]).to_image_info()
    if "itk_spacing" in description:
        return image
    # The evidence of release 0.1.0 has no calibration.
    return replace(image, calibration=read_calibration(state.read_files(side)[0]))


def _build_exported_side(
    state: State, point_sets: PointSetState, side: str, format: str
) -> tuple[list[str], ExportedSide]:
    """Return the point ids of `side` and its points: the uploaded ones, even if deleted, and then the others."""
    uploaded_ids = list(filter(None, point_sets.list_uploaded_rows(side[0])))
    point_ids = list(dict.fromkeys(uploaded_ids + point_sets.ids_by_side[side]))
    points = [point_sets.points.get(point_id) for point_id in point_ids]
    image, specimen = get_image_info(state, side), None
    if format == "tps" and uploaded_ids:
        (file,) = state.read_files(f"{side}_points" if image else side)
        specimen = read_specimen(file, image)
    positions = np.array([point.at if point else (np.nan, np.nan) for point in points]).reshape(-1, 2)
    return point_ids, ExportedSide(positions, [point.label if point else "" for point in points], image, specimen)


def get_image_infos(state: State) -> tuple[ImageInfo | None, ImageInfo | None]:
    return get_image_info(state, "moving"), get_image_info(state, "fixed")
