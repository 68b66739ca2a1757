"""`structip evaluate`: score the karyotyping models on labelled cells."""

import json
from pathlib import Path

import click

from structip_web.commands.progress import track_progress
from structip_web.commands.train import EXISTING_DIRECTORY, OUTPUT_DIRECTORY
from structip_web.training.optional_charts import can_draw_charts


@click.command()
@click.argument("data_directory", metavar="DATA", type=EXISTING_DIRECTORY)
@click.option("--split", default="test", show_default=True, help="Which cells to score: train, val or test.")
@click.option("--models", "model_directory", type=EXISTING_DIRECTORY, help="Score these models, not those in use.")
@click.option("--limit", type=click.IntRange(1), help="Score at most this many cells, evenly spread.")
@click.option("--out", "output_directory", type=OUTPUT_DIRECTORY, help="Directory for the charts and tables.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(
    data_directory: Path,
    split: str,
    model_directory: Path | None,
    limit: int | None,
    output_directory: Path | None,
    as_json: bool,
) -> None:
    """Report the edits that a cell needs, and how many planted rearrangements are found; with --out, also tables.

    DATA is laid out as for `structip train`.
    """
    from structip_web.karyotype.vision.networks import load_models
    from structip_web.training.confusion import compute_confusion_matrix, write_confusion_table
    from structip_web.training.datasets import read_cells, subsample_cells
    from structip_web.training.scoring import evaluate_cell, summarize_scores
    from structip_web.training.structure_table import write_structure_table

    cells, models = subsample_cells(read_cells(data_directory, split), limit), load_models(model_directory)
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)
    scores = [evaluate_cell(cell, models) for cell in track_progress(cells, "Scoring")]
    metrics = summarize_scores(scores)
    metrics_json = json.dumps({"model": models.version} | metrics, indent=2)
    metrics_table = "\n".join(f"{name:<36}{round(value, 2):>8g}" for name, value in metrics.items())
    click.echo(metrics_json if as_json else metrics_table)
    if not output_directory:
        return

    confusion_matrix = compute_confusion_matrix(scores)
    (output_directory / "figures.json").write_text(metrics_json)
    write_confusion_table(confusion_matrix, output_directory / "confusion.csv")
    write_structure_table(scores, output_directory / "structure.csv")
    if can_draw_charts():
        from structip_web.training.charts import write_calibration_chart, write_confusion_chart

        write_confusion_chart(confusion_matrix, output_directory / "confusion.png")
        write_calibration_chart(scores, output_directory / "calibration.png")
    click.echo(f"Wrote the results to {output_directory}.", err=as_json)
