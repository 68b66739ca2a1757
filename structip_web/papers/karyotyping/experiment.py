"""The paper's Table 1: the corrections that each method needs, under two-block cross-validation."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from structip_web.papers.karyotyping import copenhagen, report
from structip_web.papers.karyotyping.classifiers import CLASSIFIERS, ProgressCallback
from structip_web.papers.karyotyping.methods import METHODS

DEFAULT_ASSEMBLY_COUNT = 20
PUBLISHED_RATES = {
    "OIC": {"chromosome": 5.7, "karyotype": 56},
    "OKG": {"chromosome": 3.7, "karyotype": 27},
    "PKU": {"chromosome": 3.2, "karyotype": 40},
    "PKG": {"chromosome": 2.1, "karyotype": 27},
    "IAC": {"chromosome": 1.9, "karyotype": 27},
}


def correction_rates(
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    assemblies: int = DEFAULT_ASSEMBLY_COUNT,
    report_progress: ProgressCallback = lambda _: None,
) -> report.Rates:
    """Compute the percentages of chromosomes and of karyotypes that each method needs corrected.

    The function has a noun for its name because docs/papers.md shows it.

    Parameters
    ----------
    folds : sequence of (ndarray, ndarray)
        For each held-out block, its log posteriors (n, class_count) and true labels (n,).
    assemblies : int, optional
        How many times karyotypes are assembled at random within each fold.
    report_progress : callable, optional
        Called with each completed fraction of the work.

    Returns
    -------
    dict
        For each name in `METHODS`, the mean percentages under "chromosome" and "karyotype". The keys
        "chromosome_interval" and "karyotype_interval" give the range that contains 95% of the assemblies.
    """
    rng = np.random.default_rng(0)
    class_count = folds[0][0].shape[1]
    rates = []
    for _ in range(assemblies):
        corrections = []
        for scores, labels in folds:
            for sample_indices in copenhagen.assemble_karyotypes(labels, rng):
                # Rows are in class order, so ties must not favour the first class.
                columns = rng.permutation(class_count)
                shuffled, truth = scores[sample_indices][:, columns], columns.argsort()[labels[sample_indices]]
                corrections.append([method.count_corrections(shuffled, truth) for method in METHODS.values()])
        counts = np.array(corrections)  # indexed [karyotype, method, direction]
        rates.append([100 * counts.mean(axis=(0, 2)) / class_count, 100 * (counts > 0).mean(axis=(0, 2))])
        report_progress(1 / assemblies)
    mean, interval = np.mean(rates, axis=0).round(3), np.percentile(rates, [2.5, 97.5], axis=0).round(3)
    return {
        name: {
            key: value
            for level_index, level in enumerate(("chromosome", "karyotype"))
            for key, value in (
                (level, float(mean[level_index, method_index])),
                (f"{level}_interval", interval[:, level_index, method_index].tolist()),
            )
        }
        for method_index, name in enumerate(METHODS)
    }


def reproduce(
    data_path: Path, output_directory: Path | None, console: Console, assembly_count: int = DEFAULT_ASSEMBLY_COUNT
) -> dict[str, Any]:
    """Run the experiment on the Copenhagen set and print its tables.

    Parameters
    ----------
    data_path : Path
        The file copenhagen.csv, or its directory.
    output_directory : Path or None
        Where to save the tables and the plot. None saves nothing.
    console : rich.console.Console
        Receives the progress bars and the tables.
    assembly_count : int, optional
        How many times karyotypes are assembled at random.

    Returns
    -------
    dict
        The rates on the paper's halves by classifier, the same for halves that share no cell under "leak_free", and the
        published rates under "paper".

    Raises
    ------
    InputError
        If the data is missing or malformed.
    """
    samples = copenhagen.read_samples(data_path)
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)
    splits = {
        "The paper's halves": copenhagen.split_by_half(samples),
        "Halves that share no cell": copenhagen.split_by_metaphase(samples),
    }
    installed = {name: classifier for name, classifier in CLASSIFIERS.items() if classifier.is_installed}
    notes = [
        f"{classifier.title} was left out: it needs {classifier.required_module}. "
        "Install StructIP with its `train` extra."
        for name, classifier in CLASSIFIERS.items()
        if name not in installed
    ]
    results: dict[str, dict[str, report.Rates]] = {split: {} for split in splits}
    with Progress(console=console) as progress:
        for split, blocks in splits.items():
            for name, classifier in installed.items():
                report_progress = partial(progress.advance, progress.add_task(f"{split}: {classifier.title}", total=3))
                folds = [
                    (
                        classifier.get_held_out_scores(train, test, report_progress),
                        np.array([sample.label for sample in test]),
                    )
                    for train, test in (blocks, blocks[::-1])
                ]
                results[split][name] = correction_rates(folds, assembly_count, report_progress)

    by_title = {split: {installed[name].title: rates[name] for name in rates} for split, rates in results.items()}
    report.print_results(by_title, PUBLISHED_RATES, notes, console)
    if output_directory:
        report.save_results(by_title, PUBLISHED_RATES, output_directory)
    published_halves, leak_free = results.values()
    return {
        **published_halves,
        "leak_free": leak_free,
        "paper": PUBLISHED_RATES,
        "assemblies": assembly_count,
        "notes": notes,
    }
