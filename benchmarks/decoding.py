"""Time the decoding of a synthetic cell with its marginals, against one linear assignment without marginals.

Usage: python benchmarks/decoding.py
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax

from structip_web.karyotype.decoding.decoder import decode_labels

CELL_COUNT = 40


def make_synthetic_cell(
    rng: np.random.Generator, ploidy: int, duplicate_count: int
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Return scores that confuse neighbouring classes, and an exclusive pair for each duplicated chromosome."""
    true_classes = np.tile(np.arange(23), ploidy)
    duplicated_rows = rng.choice(len(true_classes), duplicate_count, replace=False)
    exclusive_pairs = [(int(row), len(true_classes) + index) for index, row in enumerate(duplicated_rows)]
    distance = np.abs(np.r_[true_classes, true_classes[duplicated_rows]][:, None] - np.arange(26))
    logits = np.select([distance == 0, distance <= 2], [0, -7], -13) + rng.normal(0, 2, distance.shape)
    logits[:, -1] += 6
    return log_softmax(logits, axis=1), exclusive_pairs


def measure_median_milliseconds(calls: list[Callable[[], object]]) -> float:
    durations = []
    for call in calls:
        start_time = time.process_time()
        call()
        durations.append(time.process_time() - start_time)
    return 1000 * float(np.median(durations))


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Chromosomes | Rival proposals | Labels, marginals and flags, CPU ms | Bare assignment, CPU ms |")
    print("|---|---|---|---|")
    for ploidy, duplicate_count in [(2, 0), (4, 0), (2, 5), (2, 20)]:
        cells = [make_synthetic_cell(rng, ploidy, duplicate_count) for _ in range(CELL_COUNT)]
        decoding_milliseconds = measure_median_milliseconds(
            [partial(decode_labels, scores, exclusive_pairs=pairs) for scores, pairs in cells]
        )
        assignment_milliseconds = measure_median_milliseconds(
            [partial(linear_sum_assignment, -np.tile(scores, ploidy)) for scores, _ in cells]
        )
        print(f"| {23 * ploidy} | {duplicate_count} | {decoding_milliseconds:.1f} | {assignment_milliseconds:.2f} |")


if __name__ == "__main__":
    main()
