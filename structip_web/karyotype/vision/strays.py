"""Strays: chromosomes that lie far from the spread, are cut by the frame, or belong to a second metaphase.

Position alone does not identify a stray, since a tenth of all spreads have an outlying chromosome of their own. An
outlying group is therefore set aside only if the rest of the cell does not lack it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import log_expit, log_softmax

from structip_web.karyotype.cell import Cell, Chromosome, Finding
from structip_web.karyotype.classes import LABELS, SEX_CHROMOSOMES, Label
from structip_web.karyotype.decoding.decoder import VIABLE_GAIN_GROUPS, Prior
from structip_web.karyotype.geometry.boxes import compute_ious, compute_median_diagonal

STRAY_PREFIX = "stray: "  # of the reason in a stray's name
MIN_STRAY_GAP = 1.25  # between boxes, in median box diagonals
MIN_DOUBTFUL_GAP = 3.0  # exceeded by a chromosome of the cell itself in 1% of spreads
FRAME_MARGIN_WIDTHS = 0.1
MIN_CELL_CHROMOSOME_COUNT = 20  # a smaller group is not a spread that others could stray from
MIN_METAPHASE_CHROMOSOME_COUNT = 5
DIPLOID_COUNT = 46
# Upper bounds on the log-odds that an object is one of the cell's chromosomes. An isolated stray may be a true gain, so
# it is discarded but remains doubtful.
ISOLATED_LOG_ODDS, FOREIGN_LOG_ODDS = -1.5, -7.0
# A distant chromosome that the cell lacks is kept, but is under 90% sure once the prior has acted.
DISTANT_AUTOSOME_LOG_ODDS, DISTANT_SEX_CHROMOSOME_LOG_ODDS = 2.1 - Prior.loss, 0.1


def set_aside_strays(cell: Cell) -> Cell:
    """Return `cell`, with each stray renamed and scored so that it is discarded unless a user restores it."""
    chromosomes = [chromosome for chromosome in cell.chromosomes if chromosome.label]
    if len(chromosomes) < MIN_CELL_CHROMOSOME_COUNT:
        return cell
    boxes = np.array([chromosome.box for chromosome in chromosomes])
    gaps = _compute_box_gaps(boxes) / compute_median_diagonal(boxes)
    group_ids = connected_components(gaps < MIN_STRAY_GAP)[1]
    is_inlier = group_ids == np.bincount(group_ids).argmax()
    if is_inlier.sum() < MIN_CELL_CHROMOSOME_COUNT:
        return cell
    is_cut = is_inlier & np.array([_is_cut_by_frame(chromosome, cell.image.shape) for chromosome in chromosomes])
    groups = [np.flatnonzero(group_ids == group_id) for group_id in np.unique(group_ids[~is_inlier])]
    groups.sort(key=lambda rows: gaps[rows][:, is_inlier].min())
    members = [chromosomes[row] for row in np.flatnonzero(is_inlier & ~is_cut)]

    verdicts: dict[int, tuple[float, str]] = {}  # (maximum log-odds, reason) by row of `chromosomes`
    for rows in (*np.flatnonzero(is_cut)[:, None], *groups):
        group = [chromosomes[row] for row in rows]
        if _completes_cell(group, members):
            members += group
            if gaps[rows][:, is_inlier].min() >= MIN_DOUBTFUL_GAP:
                verdicts |= {row: _get_distant_verdict(chromosomes[row].label) for row in rows.tolist()}
        elif len(rows) >= MIN_METAPHASE_CHROMOSOME_COUNT:
            # The group may be part of a polyploid cell, so its nearest member is to check.
            nearest_row = rows.item(gaps[rows][:, is_inlier].min(1).argmin())
            reason = STRAY_PREFIX + "another metaphase"
            verdicts |= dict.fromkeys(rows.tolist(), (FOREIGN_LOG_ODDS, reason))
            verdicts[nearest_row] = _get_isolated_log_odds(chromosomes[nearest_row].label), reason
        else:
            reason = STRAY_PREFIX + ("cut by the frame" if is_cut[rows[0]] else "far from the spread")
            verdicts |= {row: (_get_isolated_log_odds(chromosomes[row].label), reason) for row in rows.tolist()}
    if not verdicts:  # `cell` is solved already
        return cell

    # An alternative outline of a stray shares its verdict, or it would be restored in the stray's place.
    ious = compute_ious(np.array([finding.box for finding in cell.findings]), boxes)
    findings = [
        _limit_log_odds(finding, *verdicts[row]) if row in verdicts and overlaps[row] > 0 else finding
        for finding, overlaps, row in zip(cell.findings, ious, ious.argmax(1).tolist(), strict=True)
    ]
    return replace(cell, findings=tuple(findings))


def _get_isolated_log_odds(label: Label) -> float:
    """Return the bound that is ISOLATED_LOG_ODDS once the count prior has acted on a gain of `label`."""
    is_viable = any(label in group for group in VIABLE_GAIN_GROUPS)
    return ISOLATED_LOG_ODDS + (Prior.viable if is_viable else Prior.gain)


def _get_distant_verdict(label: Label) -> tuple[float, str]:
    log_odds = DISTANT_SEX_CHROMOSOME_LOG_ODDS if label in SEX_CHROMOSOMES else DISTANT_AUTOSOME_LOG_ODDS
    return log_odds, "far from the spread"


def _compute_box_gaps(boxes: np.ndarray) -> np.ndarray:
    """Return the distance between each two of `boxes`, which is 0 where they overlap."""
    separations = boxes[:, None, :2] - boxes[None, :, 2:]
    return np.linalg.norm(np.maximum(separations, separations.swapaxes(0, 1)).clip(0), axis=2)


def _is_cut_by_frame(finding: Finding, image_shape: tuple[int, ...]) -> bool:
    outline, margin = np.array(finding.outline), 1 + FRAME_MARGIN_WIDTHS * finding.width
    return bool((outline < margin).any() or (outline > np.array(image_shape[::-1]) - 1 - margin).any())


def _completes_cell(group: Sequence[Chromosome], members: Sequence[Chromosome]) -> bool:
    """Return whether most of `group` are chromosomes that a diploid cell of `members` lacks."""
    if all(max(chromosome.scores) < np.log(0.9) for chromosome in group):  # only the count is reliable
        return len(members) + len(group) / 2 <= DIPLOID_COUNT
    member_counts = Counter(_get_pair_name(member.label) for member in members)
    group_counts = Counter(_get_pair_name(chromosome.label) for chromosome in group)
    lacking_count = sum(min(count, max(2 - member_counts[name], 0)) for name, count in group_counts.items())
    return 2 * lacking_count > len(group)


def _get_pair_name(label: Label) -> Label:
    return "sex" if label in SEX_CHROMOSOMES else label


def _limit_log_odds(finding: Finding, max_log_odds: float, reason: str) -> Finding:
    scores = np.array(finding.scores)
    discard_score = max(scores[LABELS.index(None)], log_expit(-max_log_odds))
    class_scores = log_softmax(scores[:-1]) + np.log1p(-min(np.exp(discard_score), 1 - 1e-9))
    limited_scores = np.append(class_scores, discard_score).round(3)
    return finding.model_copy(update={"name": f"{finding.name} ({reason})", "scores": tuple(limited_scores.tolist())})
