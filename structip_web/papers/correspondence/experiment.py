"""The paper's experiment on the CMU sequences, and two additional experiments."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from structip_web.matching.points.synthetic import scramble_points
from structip_web.papers.correspondence import report
from structip_web.papers.correspondence.cmu import FRAME_GAPS, SEQUENCES, read_sequence
from structip_web.papers.correspondence.methods import METHODS, Method
from structip_web.papers.correspondence.users import Pair, Session, correct_by_false, correct_by_set, set_every_point

USER_ERROR_RATE = 0.1
TRUST_LEVELS = (1.0, 0.99, 0.9, 0.7)
_SUBSAMPLE_STRIDE = 6  # the additional experiments use one frame pair in this many


def reproduce(data_directory: Path, output_directory: Path | None, console: Console) -> dict[str, Any]:
    """Run the experiments on the CMU sequences and print their tables.

    Parameters
    ----------
    data_directory : Path
        The directory that contains house/ and hotel/.
    output_directory : Path or None
        Where to save the tables and the plots. None saves nothing.
    console : rich.console.Console
        Receives the progress bars and the tables.

    Returns
    -------
    dict
        The paper's measures, indexed [method][sequence][gap], and the additional experiments under "erring_user" and
        "true_and_false".

    Raises
    ------
    InputError
        If the data is missing or malformed.
    """
    rng = np.random.default_rng(0)
    sequences = {name: read_sequence(data_directory / name) for name in SEQUENCES}
    frames = {
        (name, gap): list(zip(sequence, sequence[gap:], strict=False))
        for name, sequence in sequences.items()
        for gap in FRAME_GAPS
    }
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)
    sample = [pair for pairs in frames.values() for pair in pairs][::_SUBSAMPLE_STRIDE]
    complete_pairs = [_shuffle_fixed(*pair, rng) for pair in sample]
    scrambled_pairs = [Pair(*scramble_points(*pair, rng)) for pair in sample]
    settings = {name: (method, complete_pairs) for name, method in METHODS.items()}
    settings["structip_scrambled"] = (METHODS["structip"], scrambled_pairs)

    results: dict[str, Any] = {method: {name: {} for name in SEQUENCES} for method in METHODS}
    with Progress(console=console, transient=True) as progress:
        for (name, gap), frame_pairs in progress.track(frames.items(), description="The paper's experiment"):
            pairs = [_shuffle_fixed(*pair, rng) for pair in frame_pairs]
            for title, method in METHODS.items():
                results[title][name][str(gap)] = _summarise_sessions([correct_by_set(method, pair) for pair in pairs])
        for key, measure, description in [
            ("erring_user", _measure_user_errors, "A user who errs"),
            ("true_and_false", _compare_action_types, "True and False against Set"),
        ]:
            steps = progress.track(settings.items(), description=description)
            results[key] = {title: measure(*setting) for title, setting in steps}

    report.print_results(results, console)
    if output_directory:
        report.save_results(results, output_directory)
    return results


def _shuffle_fixed(moving: np.ndarray, fixed: np.ndarray, rng: np.random.Generator) -> Pair:
    """Shuffle `fixed`, so that no method benefits from its order. `moving` keeps the paper's order of review."""
    order = rng.permutation(len(fixed))
    return Pair(moving, fixed[order], np.argsort(order))


def _summarise_sessions(sessions: list[Session]) -> dict[str, Any]:
    """Return the means over `sessions` at each iteration. A finished session repeats its last value."""
    max_iterations = max(session.iteration_count for session in sessions)

    def average_histories(histories: Iterable[list[int] | list[float]]) -> list[float]:
        return np.mean(
            [np.pad(history, (0, max_iterations + 1 - len(history)), mode="edge") for history in histories], axis=0
        ).tolist()

    hamming = average_histories(session.hamming for session in sessions)
    return {
        "initial_hamming": hamming[0],
        "max_iterations": max_iterations,
        "ratio": hamming[0] / max_iterations if max_iterations else None,
        "hamming": hamming,
        "cost": average_histories(session.costs for session in sessions),
    }


def _measure_user_errors(method: Method, pairs: list[Pair]) -> dict[str, dict[str, float]]:
    def measure_pair(pair: Pair, seed: int, trust: float) -> dict[str, float]:
        corrected = correct_by_set(method, pair, trust=trust, slips=USER_ERROR_RATE, seed=seed)
        single_pass = set_every_point(method, pair, trust=trust, slips=USER_ERROR_RATE, seed=seed)
        return {
            "actions": corrected.iteration_count,
            "left_wrong": corrected.hamming[-1],
            "wrong_after_one_pass": single_pass.hamming[-1],
        }

    return {
        str(trust): _average_rows([measure_pair(pair, seed, trust) for seed, pair in enumerate(pairs)])
        for trust in TRUST_LEVELS
    }


def _compare_action_types(method: Method, pairs: list[Pair]) -> dict[str, float]:
    def measure_pair(pair: Pair) -> dict[str, float]:
        session = correct_by_false(method, pair)
        return {
            "set": correct_by_set(method, pair).iteration_count,
            "false": len(session.rejected),
            "true": len(session.confirmed),
            "left_wrong": session.hamming[-1],
        }

    return _average_rows([measure_pair(pair) for pair in pairs])


def _average_rows(rows: list[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
