"""`structip train`: train the karyotyping models, or adapt them to one lab."""

from importlib.util import find_spec
from pathlib import Path

import click

EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT_DIRECTORY = click.Path(file_okay=False, path_type=Path)
DEFAULT_TRAINING_MINUTES = 138
DEFAULT_ADAPTATION_MINUTES = 5


@click.command()
@click.argument("data_directories", metavar="[DATA]...", nargs=-1, type=EXISTING_DIRECTORY)
@click.option(
    "--upright",
    "upright_directories",
    multiple=True,
    type=EXISTING_DIRECTORY,
    help="A further set, of cut-outs that are stored p arm up.",
)
@click.option("--out", "output_directory", required=True, type=OUTPUT_DIRECTORY, help="Folder for the models.")
@click.option("--adapt", is_flag=True, help="Fine-tune the models in use, and keep the result only if it is better.")
@click.option(
    "--only",
    "network_names",
    multiple=True,
    type=click.Choice(["detector", "segmenter", "classifier", "rescorer", "mapper"]),
    help="Train only this network, and copy the other models in use. May be repeated.",
)
@click.option("--continue", "is_continued", is_flag=True, help="Start from the models in use, not from random weights.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="Seeds the weights and batches."
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 100_000, min_open=True),
    help=f"Time to train. [default: {DEFAULT_TRAINING_MINUTES}, or {DEFAULT_ADAPTATION_MINUTES} with --adapt]",
)
def command(
    data_directories: tuple[Path, ...],
    upright_directories: tuple[Path, ...],
    output_directory: Path,
    adapt: bool,
    network_names: tuple[str, ...],
    is_continued: bool,
    seed: int,
    minutes: float | None,
) -> None:
    """Train the karyotyping models on folders of labelled cells.

    Each folder has cells.csv (cell, case, split, file), and either boxes.csv (cell, label, x0, y0, x1, y1) for
    spreads or labels.csv (cell, member, label) for zips of cut-outs. Only the train split is read.
    An interrupted run resumes when the same command is given again.
    """
    if not data_directories and not upright_directories:
        raise click.UsageError("Give at least one folder of labelled cells.")
    if adapt and (network_names or is_continued):
        raise click.UsageError("--adapt cannot be combined with --only or --continue.")
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise click.ClickException("Training needs torch, onnx and onnxscript: pip install 'structip[train]'")
    from structip_web.karyotype.vision.networks import get_model_directory
    from structip_web.training.datasets import LabelledDataset
    from structip_web.training.loop import use_one_thread
    from structip_web.training.recipe import adapt_models, train_models

    use_one_thread()
    datasets = [
        LabelledDataset.from_directory(directory, is_upright=directory in upright_directories)
        for directory in dict.fromkeys(data_directories + upright_directories)
    ]
    minutes = minutes or (DEFAULT_ADAPTATION_MINUTES if adapt else DEFAULT_TRAINING_MINUTES)
    arguments = datasets, get_model_directory(), output_directory, minutes, click.echo, seed
    if not adapt:
        train_models(*arguments, network_names=network_names, is_continued=is_continued)
    elif not adapt_models(*arguments):
        click.echo("The adapted models did no better, so nothing was replaced.")
        return
    click.echo(f"Done. To use these models, set STRUCTIP_MODEL_DIR={output_directory.resolve()}")
