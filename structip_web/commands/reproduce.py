"""The `structip reproduce` command."""

import json
from importlib import import_module
from pathlib import Path

import click
from rich.console import Console


@click.group()
def command() -> None:
    """Repeat the experiments of the two papers, and run StructIP's own methods beside them."""


def _add_experiment(paper: str, summary: str, data_help: str) -> None:
    """Add a subcommand that runs the package `structip_web.papers.<paper>`."""

    @command.command(paper, help=summary)
    @click.option("--data", "data_path", type=click.Path(path_type=Path), required=True, help=data_help)
    @click.option("--json", "as_json", is_flag=True, help="Print the results as JSON. All other output goes to stderr.")
    @click.option(
        "--out",
        "output_directory",
        type=click.Path(file_okay=False, path_type=Path),
        help="A directory for tables and plots. The plots need the `papers` extra.",
    )
    def run_experiment(data_path: Path, as_json: bool, output_directory: Path | None) -> None:
        results = import_module(f"structip_web.papers.{paper}").reproduce(
            data_path, output_directory, Console(stderr=as_json)
        )
        text = json.dumps(results, indent=2)
        if as_json:
            click.echo(text)
        if output_directory:
            (output_directory / f"{paper}.json").write_text(text + "\n", encoding="utf-8")


_add_experiment(
    "karyotyping",
    "Corrections needed on the Copenhagen chromosomes. The first run trains, and caches, each fold.",
    "The directory with copenhagen.csv: band profiles by Lundsteen, Philip and Granum.",
)
_add_experiment(
    "correspondence",
    "Corrections needed to match the landmarks of the CMU House and Hotel sequences.",
    "The directory with the CMU House and Hotel landmarks.",
)
