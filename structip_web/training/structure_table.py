"""The table of how often planted rearrangements are found, by kind and size."""

import csv
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

from structip_web.training.scoring import CellScore

SIZE_RANGES = {"under 20 Mb": 20, "20 to 40 Mb": 40, "40 Mb or more": math.inf}


def write_structure_table(scores: Sequence[CellScore], path: Path) -> None:
    groups = defaultdict(list)
    for score in (planted for cell_score in scores for planted in cell_score.planted_scores):
        size = next((name for name, limit in SIZE_RANGES.items() if score.size_megabases < limit), "any")
        groups[score.kind, size].append(score)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["synthetic kind", "size", "count", "marked, %", "named, %", "median breakpoint error, Mb"])
        for (kind, size), group in sorted(groups.items()):
            errors = [
                each.breakpoint_error_megabases for each in group if math.isfinite(each.breakpoint_error_megabases)
            ]
            percentages = 100 * fmean(each.is_marked for each in group), 100 * fmean(each.is_named for each in group)
            writer.writerow(
                [kind, size, len(group), *map(round, percentages), round(median(errors), 1) if errors else ""]
            )
