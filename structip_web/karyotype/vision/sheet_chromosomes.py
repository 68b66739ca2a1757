"""Detection of the chromosomes on a finished karyogram sheet whose print has been removed."""

from collections.abc import Sequence

import cv2
import numpy as np

from structip_web.karyotype.cell import Finding, solve
from structip_web.karyotype.geometry.shapes import Shape
from structip_web.karyotype.vision.classification import to_shape
from structip_web.karyotype.vision.networks import Models
from structip_web.karyotype.vision.normalization import Banding
from structip_web.karyotype.vision.sheets import MIN_UPRIGHT_COUNT, Sheet
from structip_web.karyotype.vision.spreads import describe_cutouts, find_chromosomes

MIN_COVERED_FRACTION = 0.7
MAX_CHROMATID_WIDTH = 0.75  # relative to the median chromosome


def find_sheet_chromosomes(models: Models, sheet: Sheet, banding: Banding) -> list[Finding]:
    """Return a finding for each chromosome among `sheet.shapes`. The detector's outline is used if it is whole."""
    candidates, shapes = find_chromosomes(models, sheet.image, banding), sheet.shapes
    if len(shapes) < MIN_UPRIGHT_COUNT:
        return candidates
    detected = [each for each in solve(candidates) if each.label]
    described = describe_cutouts(models, sheet.image, banding, shapes, [""] * len(shapes))
    centres = np.array([shape.axis[:, 1].mean() for shape in shapes])
    findings: list[Finding] = []
    for shape, finding in zip(shapes, described, strict=True):
        if parts := _find_covering_findings(shape, detected):
            findings += parts
        elif _count_within(centres, *shape.box[1::2]) > 1 or _resembles_chromosome(finding):  # a logo is in no row
            findings.append(finding)
    findings.sort(key=lambda finding: -finding.length)
    return [
        Finding.model_validate(vars(each) | {"name": f"object {number}"}) for number, each in enumerate(findings, 1)
    ]


def _count_within(values: np.ndarray, low: float, high: float) -> int:
    return int(np.count_nonzero((low < values) & (values < high)))


def _resembles_chromosome(finding: Finding) -> bool:
    return bool(finding.structure and finding.structure.artefact_probability < 0.5)


def _find_covering_findings(shape: Shape, findings: Sequence[Finding]) -> list[Finding]:
    """Return the `findings` in `shape`, or none if they leave much of it uncovered or cut up one chromosome."""
    outline = shape.outline.astype(np.float32)
    parts = [each for each in findings if cv2.pointPolygonTest(outline, each.axis[len(each.axis) // 2], False) >= 0]
    if sum(to_shape(part).area for part in parts) < MIN_COVERED_FRACTION * shape.area:
        return []
    median_width = np.median([finding.width for finding in findings])
    if len(parts) > 1 and np.mean([part.width for part in parts]) < MAX_CHROMATID_WIDTH * median_width:
        return []
    x_range, y_range = np.ptp([np.mean(part.axis, 0) for part in parts], axis=0)
    return parts if x_range >= y_range else []
