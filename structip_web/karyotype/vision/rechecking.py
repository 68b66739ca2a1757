"""Runs the band mapper on a cell that was stored without its evidence."""

import numpy as np

from structip_web.karyotype.cell import Cell, Finding
from structip_web.karyotype.vision.classification import to_shape
from structip_web.karyotype.vision.editing import EditContext
from structip_web.karyotype.vision.joining import join_end_to_end_shapes
from structip_web.karyotype.vision.selection import compute_margins_over_parts


def check_structure(cell: Cell, may_join: bool) -> tuple[list[Finding], list[Finding]]:
    """Return the findings of `cell` with new scores and the same geometry, and the derivatives that were cut in two.

    Each finding keeps its probability of being a chromosome. Derivatives are looked for only if `may_join`.
    """
    context = EditContext(cell)
    shapes = [to_shape(each).scale_by(context.scale) for each in cell.findings]
    findings = []
    for finding, description in zip(cell.findings, context.describe_shapes(shapes), strict=True):
        scores = description.to_finding(finding.name, 1 / context.scale, finding.objectness).scores
        findings.append(finding.model_copy(update={"scores": scores, "structure": description.structure}))

    rows = [row for row, finding in enumerate(findings) if finding.scores[-1] < np.log(0.5) and may_join]
    joined = context.describe_shapes(join_end_to_end_shapes([shapes[row] for row in rows], context.width))
    joined = [description for description in joined if description.abnormal_objectness > 0]
    candidates = [*(each.to_finding("", 1 / context.scale) for each in joined), *(findings[row] for row in rows)]
    margins = compute_margins_over_parts(candidates, np.arange(len(candidates)) >= len(joined))
    return findings, [
        each.to_finding(f"joined object {index + 1}", 1 / context.scale, each.abnormal_objectness + margins[index])
        for index, each in enumerate(joined)
    ]
