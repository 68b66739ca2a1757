"""Check the probabilities that `match_images` gives its pairs, on held-back image pairs, or fit their weights.

    python benchmarks/calibration.py [DIRECTORY] [--fit] [--cache DIRECTORY] [--plot FILE]

The directory holds real pairs, as for image_matching.py. Alternate pairs are for fitting and held back, and so are the
seeds of the simulated pairs. Different eyes are formed from its set "retina", and small fields from its set
"histology". The plot needs Matplotlib.
"""

import argparse
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simulated_pairs
from image_matching import read_cases
from scipy.optimize import minimize
from scipy.special import log_expit
from simulated_pairs import ImageCase

from structip_web.matching import fit_transform
from structip_web.matching.images import ImagePair
from structip_web.matching.images.confidence import TOLERANCE_FRACTION, Confidence

SIMULATIONS = {  # the function, and the number of seeds in each half
    "Simulated heads": (simulated_pairs.make_head_case, 12),
    "Simulated different heads": (simulated_pairs.make_different_heads_case, 6),
    "Simulated sensors": (simulated_pairs.make_sensor_case, 4),
    "Simulated deformations": (simulated_pairs.make_deformed_case, 14),
    "Simulated small fields": (simulated_pairs.make_field_case, 3),
}
FIRST_SEED = 1000  # lower seeds were used to design the methods
BIN_EDGES = np.array([0, 0.5, 0.7, 0.8, 0.9, 0.97, 1])
PRIOR_STD = 3  # of each weight, which keeps it finite if no example is incorrect


class Outcome(NamedTuple):
    confidence: Confidence | None
    errors: np.ndarray  # of each proposed pair, as a fraction of the fixed diagonal

    @property
    def is_alignment_correct(self) -> bool:
        return bool(np.median(self.errors) < 2 * TOLERANCE_FRACTION)


def generate_cases(directory: Path | None, half: int) -> Iterator[tuple[str, int, Callable[[], ImageCase]]]:
    """Yield (set name, index, function that makes the case) for one `half`: 0 is for fitting, and 1 is held back."""
    for name, (make_case, seed_count) in SIMULATIONS.items():
        for seed in range(FIRST_SEED + half * seed_count, FIRST_SEED + (half + 1) * seed_count):
            yield name, seed, partial(make_case, seed)
    real_cases = list(read_cases(directory, np.random.default_rng(0), should_rotate=False)) if directory else []
    for index, (name, moving, fixed, moving_xy, fixed_xy) in list(enumerate(real_cases))[half::2]:
        fields = moving, fixed, fit_transform(moving_xy, fixed_xy).transform
        yield name, index, partial(ImageCase, *fields)
        if name == "histology":
            make_field = partial(simulated_pairs.crop_moving_image, ImageCase(*fields))
            for seed in (FIRST_SEED + 2 * index, FIRST_SEED + 2 * index + 1):
                yield "Fields in another stain", seed, partial(make_field, seed, (3, 4, 6)[seed % 3])
    eyes = [case for case in real_cases if case[0] == "retina"]
    for index in range(half, len(eyes), 4):  # neighbours in the list may be one eye
        yield "Different eyes", index, partial(ImageCase, eyes[index][1], eyes[index - 4][2], None)


def compute_outcome(case: ImageCase) -> Outcome:
    proposal = ImagePair(case.moving, case.fixed).propose()
    if case.truth is None:
        return Outcome(proposal.confidence, np.full(len(proposal.moving), np.inf))
    distances = np.linalg.norm(case.truth(proposal.moving) - proposal.fixed, axis=1)
    return Outcome(proposal.confidence, distances / np.hypot(*case.fixed.shape))


def collect_outcomes(directory: Path | None, half: int, cache_directory: Path | None) -> dict[str, list[Outcome]]:
    outcomes = defaultdict(list)
    for name, index, make_case in generate_cases(directory, half):
        cache_path = cache_directory / f"{name} {index}.pickle" if cache_directory else None
        is_cached = cache_path is not None and cache_path.exists()
        outcome = pickle.loads(cache_path.read_bytes()) if cache_path and is_cached else compute_outcome(make_case())
        if cache_path and not is_cached:
            cache_path.write_bytes(pickle.dumps(outcome))
        outcomes[name].append(outcome)
    return outcomes


def fit_logistic_model(features: np.ndarray, is_correct: np.ndarray, sample_weight: float) -> list[float]:
    signed_features = features * (2 * is_correct[:, None] - 1)

    def compute_loss(weights: np.ndarray) -> float:
        return weights @ weights / (2 * PRIOR_STD**2) - sample_weight * log_expit(signed_features @ weights).sum()

    return minimize(compute_loss, np.zeros(features.shape[1])).x.round(2).tolist()


def print_weights(outcomes: list[Outcome]) -> None:
    aligned = [(outcome.confidence, outcome) for outcome in outcomes if outcome.confidence]
    features = np.array([confidence.alignment_features for confidence, _ in aligned])
    is_correct = np.array([outcome.is_alignment_correct for _, outcome in aligned])
    print("ALIGNMENT_WEIGHTS =", fit_logistic_model(features, is_correct, 1))
    correct = [(confidence, outcome) for confidence, outcome in aligned if outcome.is_alignment_correct]
    features = np.vstack([confidence.pair_features for confidence, _ in correct])
    is_correct = np.concatenate([outcome.errors < TOLERANCE_FRACTION for _, outcome in correct])
    print("PAIR_WEIGHTS =", fit_logistic_model(features, is_correct, 0.2))  # neighbouring pairs are not independent


def compute_reliability(outcomes: list[Outcome]) -> np.ndarray:
    """Return a row (mean probability, fraction correct, pair count) for each bin that has at least 10 pairs."""
    aligned = [(outcome.confidence, outcome.errors) for outcome in outcomes if outcome.confidence]
    probabilities = np.concatenate([model.alignment_probability * model.pair_probabilities for model, _ in aligned])
    is_correct = np.concatenate([errors < TOLERANCE_FRACTION for _, errors in aligned])
    bin_indices = np.digitize(probabilities, BIN_EDGES[1:-1])
    masks = [bin_indices == index for index in np.flatnonzero(np.bincount(bin_indices) >= 10)]
    return np.array([(probabilities[mask].mean(), is_correct[mask].mean(), mask.sum()) for mask in masks])


def plot_reliability(curves: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((4.8, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 100], [0, 100], "--", color="grey", linewidth=1, label="Perfect calibration")
    for (label, rows), marker in zip(curves.items(), "os", strict=False):
        axes.plot(*100 * rows[:, :2].T, marker=marker, label=f"{label} ({rows[:, 2].sum():,.0f} pairs of points)")
    axes.set(xlabel="Stated probability, %", ylabel="Pairs that are correct, %", aspect="equal")
    axes.legend(loc="lower right", frameon=False, fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def print_report(outcomes_by_set: dict[str, list[Outcome]], plot_path: Path | None) -> None:
    print("| Image pairs | Count | Reported as aligned | Median error under 1% | Incorrect |\n|---|---|---|---|---|")
    groups = defaultdict(list)
    for name, outcomes in outcomes_by_set.items():
        medians = np.array([np.median(outcome.errors) for outcome in outcomes if outcome.confidence])
        counts = len(outcomes), len(medians), (medians < 0.01).sum(), (medians > 0.02).sum()
        print(f"| {name} | {' | '.join(map(str, counts))} |")
        groups["Simulated images" if name in SIMULATIONS else "Real images"] += outcomes
    curves = {label: compute_reliability(outcomes) for label, outcomes in groups.items()}
    print("\n| Images | Stated probability, % | Correct, % | Pairs of points |\n|---|---|---|---|")
    for label, rows in curves.items():
        for probability, correct_fraction, pair_count in rows:
            print(f"| {label} | {100 * probability:.1f} | {100 * correct_fraction:.1f} | {pair_count:,.0f} |")
    if plot_path:
        plot_reliability(curves, plot_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--fit", action="store_true", help="print the weights, from the pairs that are not held back")
    parser.add_argument("--cache", type=Path, help="an existing directory for the outcomes, until the method changes")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    outcomes_by_set = collect_outcomes(options.directory, 0 if options.fit else 1, options.cache)
    if options.fit:
        print_weights([outcome for outcomes in outcomes_by_set.values() for outcome in outcomes])
    print_report(outcomes_by_set, options.plot)


if __name__ == "__main__":
    main()
