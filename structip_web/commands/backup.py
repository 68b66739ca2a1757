"""The `structip backup` command."""

from pathlib import Path

import click

from structip_web.server.startup import start_django


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write the database, the files and the secret key to FILE. The instance may be running."""
    start_django()
    from structip_web.server.backup import create_backup

    for name in create_backup(file):
        click.echo(f"Warning: the file {name} is missing from storage, so it is not in the backup.", err=True)
    click.echo(f"Wrote {file}. It holds the secret key and every case, so keep it private.")
