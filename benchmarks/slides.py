"""Time and peak memory of matching a synthetic pair of whole slides, and of writing the warped slide.

    python -m benchmarks.slides [--side 40000] [--directory DIR]

Each step runs in a process of its own. The slides are kept in DIR, if given. They take under 1 GB at 40,000 pixels.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from structip_web.imaging import open_source
from structip_web.matching import Transform, apply_transform
from structip_web.matching.io.batch import match_inputs
from structip_web.matching.io.inputs import read_match_input
from tests.support.slides import build_rigid_matrix, write_scene_slide

BASELINE_SIDE = 4000
MAX_TIME_RATIO = 3
MAX_MEMORY_MEGABYTES = 1500


def generate_slide(path: Path, side: int, is_moving: bool) -> None:
    if not path.exists():
        write_scene_slide(path.with_suffix(".partial"), side, build_rigid_matrix(side) if is_moving else None, 0, 512)
        path.with_suffix(".partial").rename(path)


def match_pair(moving_path: Path, fixed_path: Path, side: int) -> str:
    result = match_inputs(read_match_input(moving_path), read_match_input(fixed_path))
    result.registration.build_file().save(moving_path.with_suffix(".json"))
    points = np.random.default_rng(0).uniform(0.1 * side, 0.9 * side, (1000, 2))
    errors = result.hypothesis.transform(points) - Transform("rigid", build_rigid_matrix(side))(points)
    return f"{result.hypothesis.transform.kind}, largest error {np.linalg.norm(errors, axis=1).max():.2f} px"


def export_slide(moving_path: Path) -> str:
    with tempfile.TemporaryDirectory(dir=moving_path.parent) as directory:
        output_path = Path(directory, "warped.ome.tif")
        apply_transform(moving_path.with_suffix(".json"), moving_path).save(output_path)
        return f"{open_source(output_path).size / 1e6:,.0f} MB written"


def measure_call(function: Callable[..., str], *arguments: Any) -> tuple[float, float, float, str]:
    """Return the seconds, the CPU seconds, the peak megabytes of this process, and the result."""
    start, cpu_start = time.perf_counter(), time.process_time()
    result = function(*arguments)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, time.process_time() - cpu_start, peak_bytes / 1e6, result


def run_step(title: str, function: Callable[..., str], *arguments: Any) -> float:
    with ProcessPoolExecutor(1) as executor:
        seconds, cpu_seconds, megabytes, result = executor.submit(measure_call, function, *arguments).result()
    print(f"{title}: {seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {megabytes:,.0f} MB; {result}", flush=True)
    return seconds


def run_benchmark(directory: Path, side: int) -> None:
    match_seconds = []
    for pair_side in (BASELINE_SIDE, side):
        paths = [directory / f"synthetic-{name}-{pair_side}.svs" for name in ("moving", "fixed")]
        with ProcessPoolExecutor(2) as executor:
            list(executor.map(generate_slide, paths, [pair_side] * 2, [True, False]))
        match_seconds.append(run_step(f"Match {pair_side:,} px", match_pair, *paths, pair_side))
        run_step(f"Export {pair_side:,} px", export_slide, paths[0])
    print(f"Ratio of the matching times: {match_seconds[1] / match_seconds[0]:.2f}")
    print(f"Targets: a ratio of at most {MAX_TIME_RATIO}, and each step under {MAX_MEMORY_MEGABYTES:,} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=40_000)
    parser.add_argument("--directory", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_benchmark(options.directory or Path(temporary_directory), options.side)
