"""Conversion of uploaded files to evidence."""

import hashlib
import re
from dataclasses import asdict
from importlib.metadata import version
from pathlib import PurePosixPath

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source, compute_pixel_digest
from structip_web.imaging.slide_levels import Raster, read_overview, read_samples
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Analysis, ItemUpload, Uploads
from structip_web.matching import Transform
from structip_web.matching.formats import PointFile
from structip_web.matching.formats.units import UnitError
from structip_web.matching.images import ImagePair
from structip_web.matching.images.handedness import are_anchors_mirrored
from structip_web.matching.io.batch import AMBIGUOUS_HANDEDNESS_NOTE
from structip_web.matching.io.inputs import MatchInput, build_reading_notes, read_match_input, read_pairs_and_transform
from structip_web.tasks.matching import tiles
from structip_web.tasks.matching.actions import NamedPlace, PairImport, PairOptions, PairSettings
from structip_web.tasks.matching.alignment import CachedImagePair, find_coarse_alignment
from structip_web.tasks.matching.edits import FeedbackEditor
from structip_web.tasks.matching.imported_transform import build_transform_edits
from structip_web.tasks.matching.state import COARSE_ALIGNMENT_KEY, SETTINGS_KEY, SIDE_BY_ID_PREFIX, PointSetState

DIGEST_OVERVIEW_SIDE_PIXELS = 256
REPEATED_PREFIX_PATTERN = re.compile(r"(.{15,}[\W_]).*/\1(?P<remainder>.+)")


def build_item_upload(uploads: Uploads) -> ItemUpload:
    """Name and fingerprint the item. Every file is parsed, so that an invalid one is rejected at upload time."""
    files = {role: role_files[0] for role, role_files in uploads.items() if role_files}
    digest = hashlib.sha256()
    try:
        moving, fixed, known_pairs, transform = _read_uploads(uploads, PairOptions.model_validate({}))
    except UnitError:  # The upload's options may resolve it. If they do not, the analysis reports it.
        for role in sorted(files):
            with files[role].open() as stream:
                hashlib.file_digest(stream, lambda: digest)  # type: ignore[call-overload]
        return ItemUpload(_build_item_name(files["moving"].name, files["fixed"].name), uploads, digest.hexdigest())
    for match_input in (moving, fixed):
        image_digest = "" if match_input.raster is None else _compute_image_digest(match_input.raster)
        digest.update(f"{image_digest} {match_input.points.tolist()}".encode())
    if known_pairs:
        digest.update(np.asarray([known_pairs.points, known_pairs.partners]).tobytes())
    if transform:
        digest.update(str(transform.to_json()).encode())
    return ItemUpload(_build_item_name(moving.name, fixed.name), uploads, digest.hexdigest())


def _compute_image_digest(image: Raster) -> str:
    """Hash the pixels of `image`. A slide is represented by its overview and a sample of its tiles."""
    if isinstance(image, np.ndarray):
        return compute_pixel_digest(image)
    digests = map(compute_pixel_digest, [read_overview(image, DIGEST_OVERVIEW_SIDE_PIXELS), *read_samples(image)])
    return hashlib.sha256(f"{image.shape} {list(digests)}".encode()).hexdigest()


def _build_item_name(*file_names: str) -> str:
    """Join the two stems. The second omits a long run of leading words that repeats the first's."""
    moving_stem, fixed_stem = (PurePosixPath(name).stem for name in file_names)
    if moving_stem == fixed_stem:
        return moving_stem
    match = REPEATED_PREFIX_PATTERN.fullmatch(f"{moving_stem}/{fixed_stem}")
    return f"{moving_stem} to {'…' + match['remainder'] if match else fixed_stem}"


def analyse_uploads(uploads: Uploads, options: PairOptions) -> Analysis:
    """Build the evidence, the image tiles and the initial feedback, and run the coarse alignment search."""
    moving, fixed, known_pairs, transform = _read_uploads(uploads, options)
    moving_evidence, moving_pictures = _describe_input("moving", moving, known_pairs.points if known_pairs else None)
    fixed_evidence, fixed_pictures = _describe_input("fixed", fixed, known_pairs.partners if known_pairs else None)
    # The channel can change, so its note is part of the hypothesis only.
    notes = [note for side in (moving, fixed) for note in side.notes if note not in side.channel_notes]
    evidence: Json = {
        "moving": moving_evidence,
        "fixed": fixed_evidence,
        "notes": [*notes, *(build_reading_notes(known_pairs) if known_pairs else ())],
        SETTINGS_KEY: options.model_dump(include=set(PairSettings.model_fields)),
    }
    editor = FeedbackEditor(PointSetState(evidence, {}))
    if options.in_order:
        editor.pair_uploaded_rows()
    if known_pairs:
        editor.import_points(build_import_action(known_pairs, "moving"))
    image_pair = None if moving.raster is None or fixed.raster is None else ImagePair(moving.raster, fixed.raster)
    point_sets = editor.point_sets.with_edits(editor.edits)
    proposal = None
    if image_pair and not options.mirrored:  # The form's default is False, so the images determine the setting.
        proposal = image_pair.propose(point_sets.anchors, detector=options.detector)
        evidence[SETTINGS_KEY]["mirrored"] = bool(proposal.mirrored)
        if proposal.mirrored is None:
            evidence["notes"].append(AMBIGUOUS_HANDEDNESS_NOTE)
    elif not options.mirrored:
        evidence[SETTINGS_KEY]["mirrored"] = are_anchors_mirrored(point_sets.anchors)
    point_sets = PointSetState(evidence, point_sets.feedback)
    coarse_alignment = find_coarse_alignment(
        point_sets, CachedImagePair(image_pair), lambda role: list(uploads[role]), proposal=proposal
    )
    evidence[COARSE_ALIGNMENT_KEY] = coarse_alignment or {}
    feedback = editor.edits
    if transform:
        feedback |= build_transform_edits(PointSetState(evidence, {}).with_edits(feedback), transform)
    return Analysis(evidence, moving_pictures + fixed_pictures, f"matching {version('structip')}", feedback)


def build_import_action(point_file: PointFile, side: str) -> PairImport:
    """Return the action that imports the pairs in `point_file`, or its points into `side`."""
    points_by_side = (
        {side: (point_file.names, point_file.points)}
        if point_file.partners is None
        else {
            "moving": (point_file.names, point_file.points),
            "fixed": (point_file.partner_names or point_file.names, point_file.partners),
        }
    )
    rows_by_side = {
        side_name: [
            NamedPlace(label=label, at=position, **attributes)
            for label, position, attributes in zip(names, points.tolist(), point_file.list_attributes(), strict=True)
        ]
        for side_name, (names, points) in points_by_side.items()
    }
    return PairImport.model_validate(
        {"type": "import", "in_order": point_file.partners is not None, "crs": point_file.crs, **rows_by_side}
    )


def _read_uploads(
    uploads: Uploads, options: PairOptions
) -> tuple[MatchInput, MatchInput, PointFile | None, Transform | None]:
    """Return (moving input, fixed input, known pairs or None, known transform or None)."""
    if duplicate_roles := [role for role, files in uploads.items() if len(files) > 1]:
        raise InputError(f"A pair has one file of each role, but several were sent as {duplicate_roles[0]}.")
    files = {role: role_files[0] for role, role_files in uploads.items() if role_files}
    if files.keys() == {"pairs"}:
        moving = fixed = MatchInput(files["pairs"].name)
    elif missing_sides := [side for side in SIDE_BY_ID_PREFIX.values() if side not in files]:
        names = ", ".join(file.name for file in files.values())
        raise InputError(f"{names}: a pair also needs a {missing_sides[0]} image or point file.")
    else:
        moving, fixed = (
            read_match_input(
                files[side],
                files.get(f"{side}_points"),
                unit=options.unit,
                pixel_size=getattr(options, f"{side}_pixel_size"),
                channel=getattr(options, f"{side}_channel"),
            )
            for side in SIDE_BY_ID_PREFIX.values()
        )
    if "pairs" not in files:
        return moving, fixed, None, None
    known_pairs, transform = read_pairs_and_transform(files["pairs"], moving.image_info, fixed.image_info, options.unit)
    if known_pairs is None and len(files) == 1:
        raise InputError(f"{files['pairs'].name} holds a transform, so it also needs a moving and a fixed file.")
    return moving, fixed, known_pairs, transform


def _describe_input(side: str, match_input: MatchInput, paired_points: np.ndarray | None) -> tuple[Json, list[Source]]:
    """Return the evidence and the pictures of `side`. `paired_points` are its points from the file of known pairs."""
    description: Json = {
        "name": match_input.name,
        "labels": list(match_input.names),
        "points": match_input.points.tolist(),
    }
    if any(attributes := match_input.list_attributes()):
        description["attributes"] = attributes
    if match_input.point_file and match_input.point_file.skipped_rows:
        description["skipped_rows"] = match_input.point_file.skipped_rows
    image, stack = match_input.raster, match_input.stack
    if image is None or stack is None:
        all_points = match_input.points if paired_points is None else np.vstack([match_input.points, paired_points])
        margin = 0.06 * np.ptp(all_points, axis=0).max() or 1.0
        box = [*(all_points.min(axis=0) - margin).tolist(), *(all_points.max(axis=0) + margin).tolist()]
        return description | {"box": box}, []
    display_evidence, pictures = tiles.prepare_display(side, [planes[0] for planes in stack.planes])
    description |= display_evidence | asdict(match_input.calibration) | {"digest": _compute_image_digest(image)}
    if match_input.channel_index is not None:
        description |= {"channel": match_input.channel_index, "channels": stack.channel_labels}
    return description | {"box": [-0.5, -0.5, image.shape[1] - 0.5, image.shape[0] - 0.5]}, pictures
