"""Benchmark `match_images` across modalities and on small fields, with seeds that no setting was chosen on.

    python benchmarks/modalities.py [DIRECTORY] [--set NAME] [--seed N]

The directory holds real pairs, as for image_matching.py. Fields are cut from its sets "retina" and "histology".
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import simulated_pairs
from calibration import compute_outcome
from image_matching import read_cases
from simulated_pairs import ImageCase, crop_moving_image

from structip_web.matching import fit_transform

FIELD_COUNT = 10  # of each set and width


def generate_sets(directory: Path | None, first_seed: int) -> Iterator[tuple[str, Callable[[int], ImageCase], range]]:
    """Yield (set name, function that makes a case from a seed, seeds)."""
    yield "Simulated heads", simulated_pairs.make_head_case, range(first_seed, first_seed + 16)
    yield "Simulated sensors", simulated_pairs.make_sensor_case, range(first_seed, first_seed + 16)
    if directory is None:
        return
    real_pairs = list(read_cases(directory, np.random.default_rng(0), should_rotate=False))
    cases_by_set = {
        set_name: [
            ImageCase(moving, fixed, fit_transform(moving_xy, fixed_xy).transform)
            for name, moving, fixed, moving_xy, fixed_xy in real_pairs
            if name == set_name
        ]
        for set_name in ("retina", "histology")
    }
    eyes = cases_by_set["retina"]  # neighbours in the list may be one eye
    cases_by_set["another eye"] = [ImageCase(eye.moving, eyes[k - 4].fixed, None) for k, eye in enumerate(eyes)]
    for name, cases in cases_by_set.items():
        for index, width_ratio in enumerate((3, 4, 6)):
            seeds = range(first_seed + index * FIELD_COUNT, first_seed + (index + 1) * FIELD_COUNT)
            yield f"Fields of {name}, 1/{width_ratio}", partial(make_field, cases, width_ratio), seeds


def make_field(cases: list[ImageCase], width_ratio: int, seed: int) -> ImageCase:
    return crop_moving_image(cases[seed % len(cases)], seed, width_ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--set", default="", help="run only the sets whose names contain this text")
    parser.add_argument("--seed", type=int, default=3000)
    options = parser.parse_args()
    print("| Pairs | Count | Within 1% | Reported as aligned, but over 2% off |\n|---|---|---|---|")
    for name, make_case, seeds in generate_sets(options.directory, options.seed):
        if options.set in name:
            outcomes = [compute_outcome(make_case(seed)) for seed in seeds]
            errors = np.array([np.median(outcome.errors) for outcome in outcomes if outcome.confidence])
            print(f"| {name} | {len(seeds)} | {(errors < 0.01).sum()} | {(errors > 0.02).sum()} |", flush=True)


if __name__ == "__main__":
    main()
