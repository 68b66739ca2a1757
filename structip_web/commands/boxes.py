"""`structip boxes`: derive a dataset of spreads with boxes from other kinds of label."""

from pathlib import Path

import click

from structip_web.commands.train import EXISTING_DIRECTORY, OUTPUT_DIRECTORY
from structip_web.errors import InputError


@click.command()
@click.argument("data_directory", metavar="DATA", type=EXISTING_DIRECTORY)
@click.option("--out", "output_directory", required=True, type=OUTPUT_DIRECTORY, help="An empty folder for the set.")
def command(data_directory: Path, output_directory: Path) -> None:
    """Derive boxes for training from cut-outs and their spreads, or from class masks.

    DATA is either a set of cut-outs with a folder named spreads, or has train/NAME.png and train/NAME-classes.png.
    """
    from structip_web.training.derived_boxes import derive_boxes, write_dataset

    if any(output_directory.glob("*")):
        raise InputError(f"{output_directory} is not empty. Choose another folder.")
    results = derive_boxes(data_directory)
    if not (cells := list(filter(None, results))):
        raise InputError(f"No training cell of {data_directory} could be located in a spread.")
    write_dataset(cells, output_directory)
    click.echo(f"Wrote {len(cells)} of {len(results)} training cells. A cell is left out if any box is unknown.")
