"""The `structip restore` command."""

from pathlib import Path

import click

from structip_web.server.startup import start_django


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Fill a new instance from the backup in FILE, whichever database made it."""
    start_django()
    from structip_web.server.backup import restore_backup

    restore_backup(file)
    click.echo("Restored. `structip verify` checks the log.")
