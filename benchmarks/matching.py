"""Benchmark the point solver against iterative closest points, on warped, rotated, scaled and subsampled sets.

python benchmarks/matching.py [--seed N]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from structip_web.matching import match_points
from structip_web.matching.points.synthetic import make_warped_points, scramble_points
from structip_web.papers.correspondence import icp

REPEATS_BY_POINT_COUNT = {30: 9, 100: 9, 200: 5, 2000: 5, 20_000: 1}
MAX_ICP_POINT_COUNT = 200  # ICP ends with a dense assignment
COLUMNS = ("Right, %", "Unaided, ms", "After one action, ms", "After a wrong action, ms", "ICP right, %", "ICP, ms")


def time_call(function: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    """Return the result of the call and its duration in milliseconds."""
    start_time = time.perf_counter()
    return function(*args, **options), 1000 * (time.perf_counter() - start_time)


def measure_problem(point_count: int, rng: np.random.Generator) -> list[float]:
    """Return the values of COLUMNS for one random problem."""
    moving, fixed, truth = scramble_points(*make_warped_points(round(point_count / 0.85), rng), rng)
    hypothesis, cold_ms = time_call(match_points, moving, fixed)
    match_warm = partial(match_points, moving, fixed, start=hypothesis.transform)
    i, k = np.flatnonzero(truth >= 0)[:2]
    action_ms = [time_call(match_warm, confirmed=[(i, partner)])[1] for partner in (truth[i], truth[k])]
    baseline = [np.nan, np.nan]
    if point_count <= MAX_ICP_POINT_COUNT:
        icp_answer, icp_ms = time_call(icp, moving, fixed, [])
        baseline = [100 * np.mean(icp_answer.partner == truth), icp_ms]
    return [100 * np.mean(hypothesis.partner == truth), cold_ms, *action_ms, *baseline]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    rng = np.random.default_rng(parser.parse_args().seed)
    print(f"| Points a side | {' | '.join(COLUMNS)} |\n|{'---:|' * (len(COLUMNS) + 1)}")
    for point_count, repeat_count in REPEATS_BY_POINT_COUNT.items():
        medians = np.median([measure_problem(point_count, rng) for _ in range(repeat_count)], axis=0)
        print(f"| {point_count:,} | {' | '.join('' if np.isnan(value) else f'{value:.1f}' for value in medians)} |")
    print("\nMedians. ICP is local, and is given no initial rotation.")


if __name__ == "__main__":
    main()
