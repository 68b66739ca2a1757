"""The karyotyping task. Modules that need image libraries are imported on first use, to keep start-up fast."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from structip_web import karyotype
from structip_web.cases.models import Case, Signature
from structip_web.errors import ConflictError, InputError
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.models import Event
from structip_web.interaction.protocol import (
    REFERENCE_SEPARATOR,
    AlignmentKeys,
    Analysis,
    Edit,
    FlagDescription,
    ItemUpload,
    State,
    Task,
    Uploads,
)
from structip_web.karyotype.classes import MARKER
from structip_web.karyotype.hypothesis import CellHypothesis
from structip_web.karyotype.input_kind import InputKind
from structip_web.karyotype.solving import compute_hypothesis
from structip_web.karyotype.vision.normalization import Banding
from structip_web.tasks.karyotype import UPLOAD_ROLE, labelling, rearranging
from structip_web.tasks.karyotype.actions import (
    CellAction,
    CellAdjust,
    CellAnnotate,
    CellCheckStructure,
    CellCount,
    CellRearrange,
    CellRegion,
    CellReject,
    CellReorder,
    CellUnlock,
    OutliningAction,
)
from structip_web.tasks.karyotype.review_flags import find_iscn_flags
from structip_web.workflow.double_reading.entity_alignment import assign_keys_by_position


class CellOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    banding: Banding | None = None  # None: infer it from the image
    kind: InputKind | None = None  # None: infer it from the images


class KaryotypeTask(Task):
    roles = (UPLOAD_ROLE,)
    options = CellOptions
    actions = TypeAdapter(CellAction)
    action_type = CellAction
    hypothesis_type = CellHypothesis
    urlconf = "structip_web.tasks.karyotype.urls"
    report_extension = "pdf"
    has_class_labels = True
    analysis_event_kinds = ("use", "iscn")

    def group_uploads(self, uploads: Uploads, options: Json) -> Iterator[ItemUpload | InputError]:
        from structip_web.tasks.karyotype.uploads import group_uploads

        return group_uploads(uploads[UPLOAD_ROLE], options.get("kind"))

    def analyse(self, uploads: Uploads, options: Json) -> Analysis:
        from structip_web.tasks.karyotype.uploads import analyse_upload

        return analyse_upload(uploads[UPLOAD_ROLE], options.get("banding"), options.get("kind"))

    def apply_action(self, state: State, action: CellAction) -> Edit:
        if not state.hypothesis["things"].keys() >= set(action.get_target_ids()):
            raise ConflictError("That chromosome is no longer in the cell.")
        if isinstance(action, OutliningAction):
            from structip_web.tasks.karyotype.outlining import edit_outlines

            return edit_outlines(state, action)
        match action:
            case CellCheckStructure():
                from structip_web.tasks.karyotype.outlining import add_structure_evidence

                return add_structure_evidence(state)
            case CellRegion():
                from structip_web.tasks.karyotype.region import analyse_region

                return analyse_region(state, action)
            case CellCount():
                return labelling.replace_count_marks(state, action)
            case CellUnlock():
                return labelling.unlock_chromosomes(state, action)
            case CellAdjust():
                return labelling.adjust_display(state, action)
            case CellAnnotate():
                return labelling.replace_notes(state, action)
            case CellRearrange():
                return rearranging.record_rearrangement(state, action)
            case CellReject():
                return rearranging.reject_rearrangement(state, action)
            case CellReorder():
                return rearranging.reorder_homologues(state, action)
        return labelling.assign_labels(state, action)

    def build_assignment_action(self, state: State, entity_id: str, answer: str) -> Json:
        iscn, *product_ids = answer.split(REFERENCE_SEPARATOR)
        if product_ids:
            return {"type": "rearrange", "iscn": iscn, "chromosomes": product_ids}
        entity = state.hypothesis["things"][entity_id]
        if entity["answer"] == answer != self.get_full_answer(entity):
            if answer == MARKER:
                return {"type": "rearrange", "iscn": MARKER, "chromosomes": [entity_id]}
            return {"type": "reject", "chromosomes": [entity_id]}
        return {"type": "label", "chromosome": entity_id, "label": answer}

    def get_full_answer(self, entity: Json) -> str:
        record = entity.get("rearrangement")
        if record and record["confirmed"] and record["iscn"] != MARKER:
            return REFERENCE_SEPARATOR.join([record["iscn"], *record["chromosomes"]])
        return entity["answer"]

    def format_answer(self, hypothesis: Json, answer: str) -> str:
        text, *product_ids = answer.split(REFERENCE_SEPARATOR)
        names = " and ".join(hypothesis["things"][entity_id]["name"] for entity_id in product_ids)
        return f"{text} in {names}" if len(product_ids) > 1 else text

    def solve(self, state: State) -> Json:
        return compute_hypothesis(state.evidence, state.feedback, state.solver_cache)

    def align_entities(self, hypotheses: Sequence[Json]) -> list[AlignmentKeys]:
        cells = [hypothesis["things"] for hypothesis in hypotheses]
        median_width = median([chromosome["width"] for cell in cells for chromosome in cell.values()] or [0])
        descriptors = [
            {entity_id: _compute_axis_descriptor(chromosome) for entity_id, chromosome in cell.items()}
            for cell in cells
        ]
        return [AlignmentKeys(keys) for keys in assign_keys_by_position(descriptors, median_width)]

    def validate_case_details(self, details: Mapping[str, Any]) -> None:
        if constitutional := details.get("acquired_in"):
            karyotype.cell_iscn([], constitutional)  # raises unless it is a single, fully known cell line

    def find_review_flags(self, event: Event) -> Iterator[FlagDescription]:
        return find_iscn_flags(event)

    def render_report(self, case: Case, signature: Signature) -> bytes:
        from structip_web.tasks.karyotype.reporting.pdf import render_case_report

        return render_case_report(case, [*case.signatures.all(), signature])


def _compute_axis_descriptor(chromosome: Json) -> Sequence[float]:
    """Return the midpoint and extent of the chromosome's axis, independent of its direction.

    Two crossing chromosomes share a midpoint, but their extents differ.
    """
    start, end = complex(*chromosome["axis"][0]), complex(*chromosome["axis"][-1])
    midpoint, extent = (start + end) / 2, (end - start) ** 2 / (4 * abs(end - start) or 1)
    return midpoint.real, midpoint.imag, extent.real, extent.imag
