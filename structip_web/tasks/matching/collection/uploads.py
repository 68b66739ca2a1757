"""Conversion of uploaded images and tpsDig files to specimens."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source, compute_pixel_digest, encode_image, shrink_image
from structip_web.imaging.tables import read_table
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Analysis, ItemUpload, Uploads
from structip_web.matching.collection.transfer import MAX_LANDMARK_COUNT
from structip_web.matching.formats import ImageInfo
from structip_web.matching.formats.records import sanitize_name
from structip_web.matching.formats.tps import Specimen, find_specimens, read_specimens
from structip_web.matching.images.pair import convert_to_grey
from structip_web.matching.images.pyramid import MAX_SIDE_PIXELS
from structip_web.matching.io.inputs import read_image_input
from structip_web.tasks.matching import tiles
from structip_web.tasks.matching.collection import IMAGE_ROLE, LANDMARKS_ROLE
from structip_web.tasks.matching.collection.records import (
    ACCEPTED_KEY,
    CURVE_KEYWORD_BY_PREFIX,
    compute_acceptance,
    list_curve_ids,
    list_landmark_ids,
)

WORKING_PICTURE_NAME = "working.png"  # the downscaled grey image that the solver reads
MAX_CURVE_POINT_COUNT = 2000


class TpsFile(NamedTuple):
    source: Source
    specimens: list[Specimen]


def get_image_info(evidence: Json) -> ImageInfo:
    return ImageInfo(evidence["image"]["width"], evidence["image"]["height"], evidence["name"])


def group_uploads(uploads: Uploads) -> Iterator[ItemUpload | InputError]:
    """Yield an item for each image, with the tpsDig file that describes it, or an error for each unusable file."""
    images = uploads.get(IMAGE_ROLE, ())
    try:
        tps_files = list(map(_read_tps_file, uploads.get(LANDMARKS_ROLE, ())))
    except InputError as error:  # Without their landmarks the images would be added, and then refused as duplicates.
        yield error
        return
    unused_files = list(tps_files)
    for source in images:
        try:
            tps_file, specimen = _find_specimen(source.name, tps_files, is_only_image=len(images) == 1)
            unused_files = [file for file in unused_files if file is not tps_file]
            image_input = read_image_input(source)
            assert image_input.image is not None
            assert image_input.image_info is not None
            files = {IMAGE_ROLE: [source]}
            if tps_file:
                _build_records(specimen, image_input.image_info, tps_file.source.name)  # validates the landmarks
                files[LANDMARKS_ROLE] = [tps_file.source]
            yield ItemUpload(PurePosixPath(source.name).stem, files, compute_pixel_digest(image_input.image))
        except InputError as error:
            yield error
    for file in unused_files:
        yield InputError(f"{file.source.name} was not used: no IMAGE= line names an image that was sent with it.")


def analyse_uploads(uploads: Uploads, *, finished: bool) -> Analysis:
    """Build the tiles and the working image. The landmarks of a tpsDig file become the initial feedback."""
    image_input = read_image_input(uploads[IMAGE_ROLE][0])
    pixels, image = image_input.image, image_input.image_info
    assert pixels is not None
    assert image is not None
    tps_file, specimen = _find_specimen(image.name, list(map(_read_tps_file, uploads[LANDMARKS_ROLE])))
    feedback = _build_records(specimen, image, tps_file.source.name) if tps_file else {}
    working_pixels = shrink_image(convert_to_grey(pixels, IMAGE_ROLE), MAX_SIDE_PIXELS)
    fields = {"ID": PurePosixPath(image.name).stem} | specimen.fields
    evidence = {
        "name": image.name,
        "image": tiles.describe_pyramid(pixels).model_dump(),
        "working_size": list(working_pixels.shape[::-1]),
        "fields": {sanitize_name(keyword): sanitize_name(value) for keyword, value in fields.items()},
        "curve_ids": list_curve_ids(feedback),
        "notes": list(image_input.notes),
    }
    if finished and specimen.present_mask.any():
        feedback[ACCEPTED_KEY] = compute_acceptance(feedback)
    pictures = [
        *tiles.build_tiles(IMAGE_ROLE, pixels),
        Source(WORKING_PICTURE_NAME, encode_image(working_pixels, "png")),
    ]
    return Analysis(evidence, pictures, f"matching {version('structip')}", feedback)


def _read_tps_file(source: Source) -> TpsFile:
    table = read_table(source)
    specimens = read_specimens(table)
    landmark_count = next((len(specimen.landmarks) for specimen in specimens if len(specimen.landmarks)), 0)
    for specimen in specimens:
        if len(specimen.landmarks) not in (0, landmark_count):
            raise table.build_error(specimen.line, f"expected LM={landmark_count}, as in the first specimen.")
        curve_point_count = sum(len(curve) for curves in specimen.curves.values() for curve in curves)
        if landmark_count > MAX_LANDMARK_COUNT or curve_point_count > MAX_CURVE_POINT_COUNT:
            limits = f"{MAX_LANDMARK_COUNT} landmarks and {MAX_CURVE_POINT_COUNT:,} curve points"
            raise table.build_error(specimen.line, f"a specimen can have at most {limits}.")
    return TpsFile(source, specimens)


def _find_specimen(
    image_name: str, tps_files: Sequence[TpsFile], *, is_only_image: bool = True
) -> tuple[TpsFile | None, Specimen]:
    """Return the file and the specimen that describe image `image_name`, or (None, a specimen without landmarks).

    The only specimen of a file needs no IMAGE= line if the file is named after the image, or there is no other image.
    """
    matches = []
    for file in tps_files:
        is_implied = is_only_image or PurePosixPath(file.source.name).stem == PurePosixPath(image_name).stem
        if is_implied and len(file.specimens) == 1 and not file.specimens[0].image_name:
            matches.append((file, file.specimens[0]))
        matches += [(file, specimen) for specimen in find_specimens(file.specimens, image_name)]
    if len(matches) > 1:
        locations = " and ".join(f"{file.source.name}, line {specimen.line}" for file, specimen in matches[:2])
        raise InputError(f"{image_name} is the image of several specimens: {locations}.")
    return matches[0] if matches else (None, Specimen(np.empty((0, 2))))


def _build_records(specimen: Specimen, image: ImageInfo, file_name: str) -> Json:
    """Return the point records of `specimen`, which is in tpsDig's coordinates. All missing means not yet placed."""
    specimen, positions = specimen.flip_y_axis(image), {}
    if specimen.present_mask.any():
        image.check_contains_points(specimen.landmarks[specimen.present_mask], file_name)
        positions = dict(zip(list_landmark_ids(len(specimen.landmarks)), specimen.landmarks, strict=True))
    for prefix, keyword in CURVE_KEYWORD_BY_PREFIX.items():
        curves = [curve for curve in specimen.curves.get(keyword, ()) if len(curve)]
        if positions or not all(np.isnan(curve).all() for curve in curves):
            for curve_number, curve in enumerate(curves, 1):
                positions |= {f"{prefix}{curve_number}.{number}": point for number, point in enumerate(curve, 1)}
    return {
        point_id: {"missing": True} if np.isnan(point[0]) else {"at": point.round(9).tolist()}
        for point_id, point in positions.items()
    }
