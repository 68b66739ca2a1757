"""Analyses a cell again within a region of interest."""

from uuid import uuid4

from structip_web.errors import InputError
from structip_web.imaging import read_first_field, to_grey
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import Edit, State
from structip_web.karyotype.analysis import analyze_spread
from structip_web.karyotype.cell import find_exclusive_pairs, generate_names
from structip_web.karyotype.evidence import find_unexplained_boxes
from structip_web.karyotype.geometry.regions import Region
from structip_web.karyotype.hypothesis import DISCARDED
from structip_web.karyotype.solving import REGION_RECORD_ID
from structip_web.karyotype.vision.normalization import select_stain_channel
from structip_web.tasks.karyotype import UPLOAD_ROLE
from structip_web.tasks.karyotype.actions import CellRegion
from structip_web.tasks.karyotype.labelling import build_edit
from structip_web.tasks.karyotype.outlining import build_deletions, load_findings


def analyse_region(state: State, action: CellRegion) -> Edit:
    """Replace the machine's objects by those in the region. A user's are kept, but discarded if they lie outside."""
    if state.evidence["image"]["kind"] != "spread":
        raise InputError("Cut-outs have no region of interest. Discard the ones that do not belong.")
    region = Region.from_points(action.stroke, state.evidence["image"]["size"][::-1])
    state.require_job()
    grey = to_grey(select_stain_channel(read_first_field(state.read_files(UPLOAD_ROLE)[0])))
    cell = analyze_spread(grey, banding=state.evidence["image"]["banding"], region=action.stroke)
    if not cell.findings:
        raise InputError("No cell was found in this region, so nothing was changed. Draw around a whole cell.")

    old_findings = load_findings(state)
    kept = {key: finding for key, finding in old_findings.items() if _has_user_work(state.feedback.get(key))}
    outside_ids = [key for key, finding in kept.items() if not region.contains_middle(finding.axis)]
    discards = build_edit(state, "", {key: {"label": DISCARDED, "override": None} for key in outside_ids})
    records = {**discards.feedback, **build_deletions(state, old_findings.keys() - kept.keys())}

    pairs = find_exclusive_pairs([*kept.values(), *cell.findings])
    duplicate_indices = {j - len(kept) for i, j in pairs if i < len(kept)}
    new_findings = [finding for index, finding in enumerate(cell.findings) if index not in duplicate_indices]
    for finding, name in zip(new_findings, generate_names(kept.values()), strict=False):
        records[uuid4().hex[:8]] = {"finding": finding.model_dump(mode="json") | {"name": name}, "proposed": True}
    boxes = [box for box in find_unexplained_boxes(cell) if region.contains_middle([_get_box_centre(box)])]
    polygon = region.polygon.round().tolist()
    records[REGION_RECORD_ID] = {"polygon": polygon, "unexplained": boxes, "band_warning": cell.band_warning}
    return Edit(f"analysed a region again with model {cell.model}", records)


def _has_user_work(record: Json | None) -> bool:
    return record is not None and record.keys() != {"finding", "proposed"}


def _get_box_centre(box: list[float]) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
