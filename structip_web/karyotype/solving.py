"""Computes a cell's hypothesis from its evidence and feedback, without the image.

A chromosome's feedback record may hold these keys, which are stored and so keep their spelling:

    label       its answer, which constrains the other chromosomes
    override    its answer, which the decoder does not receive, so that no other chromosome changes
    finding     its outline and scores, if a user created or retouched it
    proposed    true if `finding` is the machine's, from the analysis of a region
    gone        true if a split, a join or the analysis of a region deleted it
    rearrangement   {iscn, chromosomes}, identical on each product of a confirmed rearrangement
    normal      true if a user said that it is not rearranged
    reviewed    true if a user confirmed it while it had a structure warning
    angle, centromere, straight, contrast, brightness, notes, order
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from structip_web.karyotype.assignment import format_cell_iscn
from structip_web.karyotype.cell import compute_distances_to_path, find_collinear_pairs
from structip_web.karyotype.classes import LABELS, Label
from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.hypothesis import DISCARDED
from structip_web.karyotype.interpretation import Feedback, Interpretation, interpret_cell
from structip_web.karyotype.rearrangements import RearrangementRecord, Segment, parse_rearrangement
from structip_web.karyotype.rearrangements.centromere import place_centromere
from structip_web.karyotype.structure.evidence import StructureEvidence
from structip_web.karyotype.structure.pooling import CellStructure, pool_cells

type Json = dict[str, Any]

EMPTY_CELL_RECORD_ID = "cell"  # the feedback record that accepts a cell with no chromosomes
REGION_RECORD_ID = "region"  # its polygon, and the `unexplained` and `band_warning` that replace the evidence's
COUNT_RECORD_ID = "count"  # the `marks` of a count by clicking
MAX_UNLOCKED_CONFIDENCE = 0.99
STORED_ALTERNATIVE_COUNT = 3
GEOMETRY_FIELDS = ("name", "outline", "axis", "width", "centromere", "angle")
ADJUSTABLE_FIELDS = ("angle", "centromere", "straight", "contrast", "brightness", "notes", "order")
_STRUCTURES_ADAPTER = TypeAdapter(list[StructureEvidence | None])


class _ParsedFindings(NamedTuple):
    """What the solver needs of the stored `findings`. Only a change of outline invalidates it."""

    findings: list[Json]
    scores: np.ndarray
    structures: list[StructureEvidence | None]
    exclusive_pairs: tuple[tuple[int, int], ...]
    sheet_labels: list[Label]


def get_current_findings(evidence: Json, feedback: Json) -> dict[str, Json]:
    """Return the findings that `feedback` has not deleted, sorted by id because databases differ in key order."""
    user_findings = {entity_id: record["finding"] for entity_id, record in feedback.items() if "finding" in record}
    findings = sorted({**evidence["findings"], **user_findings}.items())
    return {entity_id: finding for entity_id, finding in findings if "gone" not in feedback.get(entity_id, ())}


def is_record_complete(record: Json, feedback: Json) -> bool:
    """Return whether every product of the stored rearrangement `record` holds it and is locked in its class."""
    products = parse_rearrangement(record["iscn"]).products
    entries = [feedback.get(entity_id, {}) for entity_id in record["chromosomes"]]
    return all(
        entry.get("rearrangement") == record and entry.get("override", entry.get("label")) == product.label
        for entry, product in zip(entries, products, strict=True)
    )


def compute_hypothesis(
    evidence: Json, feedback: Json, cache: Json | None = None, suggestions: Sequence[RearrangementRecord] = ()
) -> Json:
    """Return a serialised `CellHypothesis`. Passing the same `cache` for each solve of a cell saves time.

    `suggestions` take precedence over the cell's own. Their indices refer to its objects in the order of their ids.

    The result shares its outlines with the arguments, because validating or copying them would double the time.
    """
    findings = get_current_findings(evidence, feedback)
    records = [feedback.get(entity_id, {}) for entity_id in findings]
    entity_ids = list(findings)
    parsed_findings = _parse_findings(list(findings.values()), {} if cache is None else cache)
    rearrangements = [*_get_confirmed_records(feedback, entity_ids), *suggestions]
    interpretations = _interpret_findings(parsed_findings, records, rearrangements)
    assignments = [interpretation.assignment for interpretation in interpretations]
    entities = {
        entity_id: _serialize_interpretation(interpretation, entity_ids) | _get_display_fields(finding, record)
        for (entity_id, finding), record, interpretation in zip(findings.items(), records, interpretations, strict=True)
    }

    pending_ids = [entity_id for entity_id, entity in entities.items() if entity["doubtful"] or not entity["locked"]]
    user_findings = [record["finding"] for record in records if "finding" in record]
    analysis = feedback.get(REGION_RECORD_ID, evidence)
    _place_derivative_centromeres(entities, feedback)
    hypothesis = {
        "things": entities,
        "summary": {
            "headline": format_cell_iscn(
                [each.label for each in assignments], [each.rearrangement for each in assignments]
            ),
            "to_check": sum(entity["doubtful"] for entity in entities.values()),
            "accepted": not pending_ids if entities else EMPTY_CELL_RECORD_ID in feedback,
        },
        "unexplained": [
            box
            for box in analysis["unexplained"]
            if not any(_is_box_explained(box, finding) for finding in user_findings)
        ],
        **evidence["image"],
    }
    optional_fields = {
        "band_warning": analysis.get("band_warning"),
        "region": analysis.get("polygon"),
        "count_marks": feedback.get(COUNT_RECORD_ID, {}).get("marks"),
    }
    hypothesis |= {name: value for name, value in optional_fields.items() if value}
    if all(finding.get("structure") for finding in findings.values()):
        hypothesis["structure_checked"] = True
    if pending_ids:
        hypothesis["next"] = min(
            pending_ids,
            key=lambda entity_id: (not entities[entity_id]["doubtful"], entities[entity_id]["confidence"]),
        )
    return hypothesis


def compute_pooled_hypotheses(evidences: Sequence[Json], hypotheses: Sequence[Json]) -> list[Json]:
    """Return the `hypotheses` of a case's unedited cells, with each pooled rearrangement that they probably have."""
    cells = list(zip(evidences, hypotheses, strict=True))
    rearrangements = pool_cells([build_cell_structure(evidence, {}, hypothesis) for evidence, hypothesis in cells])
    suggestions: list[list[RearrangementRecord]] = [[] for _ in evidences]
    for pooled in rearrangements:
        for index in pooled.cell_indices:
            indices, probability = pooled.product_indices[index], pooled.cell_probabilities[index]
            suggestions[index].append(RearrangementRecord(pooled.iscn, indices, False, probability))
    return [
        compute_hypothesis(evidence, {}, None, records) if records else hypothesis
        for (evidence, hypothesis), records in zip(cells, suggestions, strict=True)
    ]


def _get_confirmed_records(feedback: Json, entity_ids: list[str]) -> list[RearrangementRecord]:
    """Return the complete records in `feedback` whose products are all among `entity_ids`."""
    return [
        RearrangementRecord(record["iscn"], tuple(map(entity_ids.index, record["chromosomes"])))
        for entry in feedback.values()
        if (record := entry.get("rearrangement"))
        and is_record_complete(record, feedback)
        and set(record["chromosomes"]) <= set(entity_ids)
    ]


def build_cell_structure(evidence: Json, feedback: Json, hypothesis: Json) -> CellStructure:
    """Return what pooling needs of a stored cell. Its objects are in the order of their ids."""
    findings = get_current_findings(evidence, feedback)
    entity_ids, entities = list(findings), [hypothesis["things"][entity_id] for entity_id in findings]
    records = {
        RearrangementRecord(
            record["iscn"],
            tuple(map(entity_ids.index, record["chromosomes"])),
            record["confirmed"],
            record["probability"],
        )
        for entity in entities
        if (record := entity.get("rearrangement"))
    }
    return CellStructure(
        _parse_structures(findings.values()),
        [None if entity["answer"] == DISCARDED else entity["answer"] for entity in entities],
        records,
        {index for index, entity_id in enumerate(entity_ids) if "normal" in feedback.get(entity_id, ())},
    )


def _parse_structures(findings: Iterable[Json]) -> list[StructureEvidence | None]:
    """Return the band mapper's reading of each of the stored `findings`."""
    return _STRUCTURES_ADAPTER.validate_python([finding.get("structure") or None for finding in findings])


def _parse_findings(findings: list[Json], cache: Json) -> _ParsedFindings:
    if (cached := cache.get("findings")) and cached.findings == findings:  # identical elements are not compared
        return cached
    geometries = tuple(
        (tuple(finding["box"]), tuple(map(tuple, finding["axis"])), finding["width"]) for finding in findings
    )
    cache["findings"] = parsed_findings = _ParsedFindings(
        findings,
        np.array([finding["scores"] for finding in findings]).reshape(-1, len(LABELS)),
        _parse_structures(findings),
        find_collinear_pairs(geometries),
        [finding.get("sheet_label") for finding in findings],
    )
    return parsed_findings


def _interpret_findings(
    findings: _ParsedFindings, records: list[Json], rearrangements: list[RearrangementRecord]
) -> list[Interpretation]:
    feedback = Feedback(
        locked=_get_labels(records, "label"),
        records=rearrangements,
        normal_indices={index for index, record in enumerate(records) if "normal" in record},
        reviewed_indices={index for index, record in enumerate(records) if "reviewed" in record},
        overrides=_get_labels(records, "override"),
    )
    return interpret_cell(
        findings.scores,
        findings.structures,
        findings.exclusive_pairs,
        feedback,
        sheet_labels=findings.sheet_labels,
        alternative_count=STORED_ALTERNATIVE_COUNT,
        floor_to_percent=True,  # every change to a hypothesis is logged and sent to each viewer
    )


def _get_labels(records: list[Json], key: str) -> dict[int, Label]:
    """Return the label under `key` for each index of `records` that has one."""
    answers = {index: record[key] for index, record in enumerate(records) if key in record}
    return {index: None if answer == DISCARDED else answer for index, answer in answers.items()}


def _serialize_interpretation(interpretation: Interpretation, entity_ids: list[str]) -> Json:
    assignment = interpretation.assignment
    fields: Json = {
        "answer": assignment.label or DISCARDED,
        "confidence": 1.0 if assignment.locked else min(assignment.confidence, MAX_UNLOCKED_CONFIDENCE),
        "locked": assignment.locked,
        "flagged": assignment.flagged,
        "doubtful": interpretation.needs_review,
        "alternatives": [[label or DISCARDED, probability] for label, probability in assignment.alternatives],
    }
    if interpretation.warning:
        fields["warning"] = interpretation.warning
    if (record := assignment.rearrangement) and (product := assignment.product):
        fields["rearrangement"] = {
            "iscn": record.iscn,
            "confirmed": record.confirmed,
            "probability": round(record.probability, 2),
            "chromosomes": [entity_ids[index] for index in record.indices],
            "name": product.name,
            "segments": [asdict(segment) for segment in product.segments],
        }
    return fields


def _get_display_fields(finding: Json, record: Json) -> Json:
    """Return the geometry of `finding`, with the adjustments in the feedback `record` applied."""
    fields = {name: finding[name] for name in GEOMETRY_FIELDS}
    if sheet_label := finding.get("sheet_label"):
        fields["sheet_label"] = sheet_label
    if "angle" in record and math.cos(math.radians(record["angle"] - finding["angle"])) < 0:
        fields |= _reverse_polarity(finding["axis"], finding["centromere"])
    return fields | {name: record[name] for name in ADJUSTABLE_FIELDS if name in record} if record else fields


def _place_derivative_centromeres(entities: Json, feedback: Json) -> None:
    """Correct, in place, the centromere of each rearranged entity, unless a user placed it."""
    for entity_id, entity in entities.items():
        if "rearrangement" in entity and "centromere" not in feedback.get(entity_id, ()):
            segments = [Segment(**fields) for fields in entity["rearrangement"]["segments"]]
            entity["centromere"] = place_centromere(segments, entity["axis"], entity["width"], entity["centromere"])


def _reverse_polarity(axis: list[list[float]], centromere: list[float]) -> Json:
    """Reverse `axis`, and mirror `centromere` along it, because it was measured from the wrong end."""
    axis_samples = np.linspace(axis[:-1], axis[1:], 20, axis=1).reshape(-1, 2)
    nearest_index = np.linalg.norm(axis_samples - centromere, axis=1).argmin()
    return {"axis": axis[::-1], "centromere": axis_samples[-1 - nearest_index].round(1).tolist()}


def _is_box_explained(box: list[float], finding: Json) -> bool:
    """Return whether `finding` passes through the centre of `box` or, as a bent one may not, has a similar box."""
    distance = compute_distances_to_path(np.reshape(box, (2, 2)).mean(0, keepdims=True), np.array(finding["axis"]))[0]
    return bool(
        distance < 0.75 * finding["width"] or compute_ious(np.array([box]), np.array([finding["box"]]))[0, 0] > 0.5
    )
