"""The `structip` command. Subcommands load on demand, so that `--help` needs neither Django nor NumPy."""

import os
from importlib import import_module
from typing import Any

import click

from structip_web.errors import InputError

# NumPy and SciPy read this on import. Their matrices are small here, and their idle threads spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

COMMANDS = {
    "serve": "Run the web app, with its worker.",
    "karyotype": "Karyotype spreads or cut-outs, without a server.",
    "match": "Match two images or point files, without a server.",
    "apply": "Map a table, GeoJSON, image or mask through a transform.",
    "landmark": "Propose the landmarks of finished specimens on others.",
    "series": "Bring serial sections into one frame.",
    "demo": "Add synthetic cases, and a synthetic team with a history.",
    "user": "Add, invite, list, reset and deactivate people.",
    "worker": "Run background jobs for servers that share a database.",
    "backup": "Write everything that an instance holds to one file.",
    "restore": "Fill an empty instance from a backup.",
    "verify": "Check that the log has not been altered.",
    "boxes": "Derive training boxes from cut-outs or class masks.",
    "train": "Train or adapt the karyotyping models.",
    "evaluate": "Score the karyotyping models on labelled cells.",
    "reproduce": "Repeat the experiments of the two papers.",
}


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"structip_web.commands.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:  # for example after `| head`; click exits silently
            raise
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(message) from error
        except MemoryError as error:
            raise click.ClickException("This machine ran out of memory. Give it smaller or fewer images.") from error


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="structip")
def main() -> None:
    """Interactive karyotyping and landmark matching, for research and teaching."""
