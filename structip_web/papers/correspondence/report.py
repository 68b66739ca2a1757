"""The results as tables, and as the paper's Figures 4 and 5."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from structip_web.papers.correspondence.cmu import CREDIT, FRAME_GAPS, SEQUENCES
from structip_web.papers.correspondence.methods import METHODS
from structip_web.papers.tables import Table, format_markdown, print_tables
from structip_web.training.optional_charts import can_draw_charts

PUBLISHED_RATIOS = {"hotel": (0.75, 0.94, 1.44, 1.08), "house": (0.33, 0.50, 0.70, 0.91)}  # the paper's Table 1

_TITLES = {"hungarian": "Hungarian", "icp": "ICP", "structip": "StructIP", "structip_scrambled": "StructIP, scrambled"}
_STYLES = {"hungarian": "o-", "icp": "x:", "structip": "s--"}
_CAPTION = (
    "Scrambled: one side turned and scaled, and 15% of each side's points removed. "
    f"One pass: the user names every point's partner once, and never looks back. Data: {CREDIT}"
)


def print_results(results: Mapping[str, Any], console: Console) -> None:
    print_tables(_build_tables(results), console)
    console.print(_CAPTION, highlight=False)


def save_results(results: Mapping[str, Any], output_directory: Path) -> None:
    (output_directory / "correspondence.md").write_text(
        format_markdown(_build_tables(results), _CAPTION), encoding="utf-8"
    )
    if can_draw_charts():
        _plot_curves(results, "hamming", "Hamming distance", output_directory / "correspondence-figure-4.png")
        _plot_curves(results, "cost", "Cost, pixels", output_directory / "correspondence-figure-5.png")


def _build_tables(results: Mapping[str, Any]) -> Iterator[Table]:
    yield Table(
        "Table 1: mean wrong at the start / most iterations",
        ["Frames", "Paper", *(_TITLES[method] for method in METHODS)],
        [
            [
                f"{name.title()} F{gap}",
                f"{published:.2f}",
                *(_format_ratio(results[method][name][str(gap)]) for method in METHODS),
            ]
            for name in SEQUENCES
            for gap, published in zip(FRAME_GAPS, PUBLISHED_RATIOS[name], strict=True)
        ],
    )
    yield Table(
        "A user who errs 10% of the time, means",
        ["Method", "P_I", "Set actions", "Left wrong", "Wrong after one pass"],
        [
            [_TITLES[method], trust, *(f"{mean:.2f}" for mean in means.values())]
            for method, by_trust in results["erring_user"].items()
            for trust, means in by_trust.items()
        ],
    )
    yield Table(
        "Set against True and False, mean actions",
        ["Method", "Set", "False", "True", "Left wrong without Set"],
        [
            [_TITLES[method], *(f"{mean:.2f}" for mean in means.values())]
            for method, means in results["true_and_false"].items()
        ],
    )


def _format_ratio(run: Mapping[str, Any]) -> str:
    fraction = f"{run['initial_hamming']:.2f} / {run['max_iterations']}"
    return fraction if run["ratio"] is None else f"{fraction} = {run['ratio']:.2f}"


def _plot_curves(results: Mapping[str, Any], measure: str, label: str, path: Path) -> None:
    from matplotlib.figure import Figure  # optional and slow to import

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SEQUENCES), sharey=True), SEQUENCES, strict=True):
        max_iterations = max(run["max_iterations"] for method in METHODS for run in results[method][name].values())
        for method in METHODS:
            for colour_index, gap in enumerate(FRAME_GAPS):
                curve, line_format = results[method][name][str(gap)][measure], f"C{colour_index}{_STYLES[method]}"
                legend_label = f"{_TITLES[method]}, F{gap}" if name == SEQUENCES[0] else None
                # Padded so that a method with no iterations is visible.
                padded_curve = curve + curve[-1:] * (max_iterations + 1 - len(curve))
                axes.plot(
                    padded_curve,
                    line_format,
                    markevery=slice(len(curve)),
                    markersize=4,
                    clip_on=False,
                    label=legend_label,
                )
        axes.set(
            title=name.title(),
            xlabel="Iterations",
            ylabel=label,
            xticks=range(0, max_iterations + 1, 1 + max_iterations // 16),
        )
        axes.label_outer()
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=120)
