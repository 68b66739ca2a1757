"""Fabricated band mapper evidence."""

import re
from dataclasses import replace

import numpy as np

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.evidence import BREAKPOINTS_SHAPE, StructureEvidence, encode_breakpoints
from structip_web.karyotype.structure.genome import BIN_COUNTS, BIN_STARTS, locate_breakpoint
from structip_web.karyotype.structure.kinds import ABNORMAL_KIND_COUNT, Kind

NORMAL_LOG_RATIO = -6.0
STRONG_LOG_RATIO = 13.0
KIND_BY_OPERATION = {"del": Kind.DELETION, "dup": Kind.DUPLICATION, "inv": Kind.INVERSION, "der": Kind.WHOLE_ARM}


def make_structure(class_scores, kind=None, breakpoints=(), log_ratio=STRONG_LOG_RATIO):
    """Return the evidence of a normal chromosome, or of `kind` at `breakpoints`, such as ["9q34", "22q11.2"].

    A breakpoint that is None could be anywhere.
    """
    log_ratios, probabilities = np.full(ABNORMAL_KIND_COUNT, NORMAL_LOG_RATIO), np.zeros(BREAKPOINTS_SHAPE)
    if kind is not None:
        log_ratios[kind] = log_ratio
    for slot, breakpoint in enumerate(breakpoints):
        if breakpoint:
            label, band = re.fullmatch(r"(\d+|X|Y)(.*)", breakpoint).groups()
            index = CLASSES.index(label)
            position = min(int(locate_breakpoint(label, band)), BIN_COUNTS[index] - 1)
            probabilities[kind, slot, BIN_STARTS[index] + position] = 1
    return StructureEvidence(
        class_scores=np.subtract(class_scores, np.logaddexp.reduce(class_scores)).round(1).tolist(),
        log_ratios=log_ratios.tolist(),
        breakpoints=encode_breakpoints(probabilities, log_ratios),
        artefact_probability=0,
    )


def plant_evidence(cell, index, kind, breakpoints=(), log_ratio=STRONG_LOG_RATIO):
    """Return `cell` with the object at `index` read as `kind`."""
    findings = list(cell.findings)
    structure = make_structure(findings[index].scores[: len(CLASSES)], kind, breakpoints, log_ratio)
    findings[index] = findings[index].model_copy(update={"structure": structure})
    return replace(cell, findings=tuple(findings))


def plant_rearrangement(cell, iscn, indices, log_ratio=STRONG_LOG_RATIO):
    """Return `cell` with the objects at `indices` read as the products of a t, del, dup, inv or Robertsonian der."""
    operation, labels, bands = re.fullmatch(r"(\w+)\((.*)\)\((.*)\)", iscn).groups()
    labels, bands = labels.split(";"), re.findall(r"[pq][\d.]+", bands.replace("q10", "q21"))
    if len(bands) == 1:
        bands = ["pter", *bands] if bands[0][0] == "p" else [*bands, "qter"]
    breakpoints = [label + band for label, band in zip(2 * labels, bands, strict=False)]
    for index in indices:
        cell = plant_evidence(cell, index, KIND_BY_OPERATION.get(operation, Kind.TRANSLOCATION), breakpoints, log_ratio)
        breakpoints.reverse()
    return cell
