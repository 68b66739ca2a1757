"""The results of the experiment, as terminal tables, a Markdown file and a plot."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from structip_web.papers.karyotyping.copenhagen import CREDIT
from structip_web.papers.karyotyping.methods import METHODS
from structip_web.papers.tables import Table, format_markdown, print_tables
from structip_web.training.optional_charts import can_draw_charts

# Method -> "chromosome", "karyotype", "chromosome_interval" or "karyotype_interval".
type Rates = Mapping[str, Mapping[str, Any]]
type Results = Mapping[str, Mapping[str, Rates]]  # split -> classifier

_DECIMALS = {"chromosome": 2, "karyotype": 1}
_CAPTION = f"Means over random assemblies of karyotypes, with the range that holds 95% of them. Data: {CREDIT}."


def _build_tables(results: Results, published: Rates) -> Iterator[Table]:
    """Yield one table per split and level."""
    for split, classifiers in results.items():
        for level in _DECIMALS:
            rows = [
                [
                    name,
                    str(method.equation),
                    str(published[name][level]) if name in published else "",
                    *(_format_rate(rates[name], level) for rates in classifiers.values()),
                ]
                for name, method in METHODS.items()
            ]
            yield Table(f"{split}: {level}s corrected, %", ["Method", "Eq.", "Paper", *classifiers], rows)


def _format_rate(rate: Mapping[str, Any], level: str) -> str:
    mean, low, high = (f"{value:.{_DECIMALS[level]}f}" for value in (rate[level], *rate[f"{level}_interval"]))
    return mean if low == high else f"{mean} ({low}-{high})"


def print_results(results: Results, published: Rates, notes: Sequence[str], console: Console) -> None:
    print_tables(_build_tables(results, published), console)
    console.print(_CAPTION, *notes, sep="\n", highlight=False)


def save_results(results: Results, published: Rates, output_directory: Path) -> None:
    (output_directory / "karyotyping.md").write_text(
        format_markdown(_build_tables(results, published), _CAPTION), encoding="utf-8"
    )
    if can_draw_charts():
        _plot_rates(results, published, output_directory / "karyotyping.png")


def _plot_rates(results: Results, published: Rates, path: Path) -> None:
    from matplotlib.figure import Figure  # optional and slow to import

    figure = Figure(figsize=(11, 8), layout="constrained")
    grid = figure.subplots(len(results), len(_DECIMALS), sharex="col", sharey=True, squeeze=False)
    positions, bar_height = np.arange(len(METHODS)), 0.27
    for row, (split, classifiers) in zip(grid, results.items(), strict=True):
        for axes, level in zip(row, _DECIMALS, strict=True):
            published_values = [published[name][level] if name in published else np.nan for name in METHODS]
            axes.barh(positions - bar_height, published_values, bar_height, color="0.7", label="Paper")
            for k, (title, rates) in enumerate(classifiers.items()):
                axes.barh(positions + k * bar_height, [rates[name][level] for name in METHODS], bar_height, label=title)
                low, high = np.transpose([rates[name][f"{level}_interval"] for name in METHODS])
                axes.hlines(positions + k * bar_height, low, high, color="black", linewidth=1)
            axes.set(title=split, xlabel=f"{level.capitalize()}s corrected, %", ylim=(len(METHODS) - 0.4, -0.6))
            axes.set_yticks(positions, list(METHODS))
    grid[0, 0].legend(loc="lower right")
    figure.savefig(path, dpi=120)
