"""`structip verify`."""

import json
from pathlib import Path

import click

from structip_web.errors import InputError
from structip_web.server.startup import check_secret_key, start_django


@click.command()
@click.option(
    "--checkpoint",
    "checkpoint_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Require every entry that this file records, then update the file. Keep it on another machine.",
)
def command(checkpoint_path: Path | None) -> None:
    """Check that the log is unaltered and complete, and that no file is missing. The instance may be running."""
    start_django()
    from django.conf import settings
    from django.db import connection

    from structip_web.review.audit import verification
    from structip_web.review.models import Entry, Head

    if Head._meta.db_table not in connection.introspection.table_names():
        raise InputError(f"There is no instance to check in {settings.DATA_DIR}. Set STRUCTIP_DATA_DIR to its folder.")
    previous_checkpoint = _read_checkpoint(checkpoint_path) if checkpoint_path and checkpoint_path.exists() else {}
    current_checkpoint = verification.create_checkpoint()
    fault_count = 0
    for fault in verification.find_faults(previous_checkpoint):
        click.echo(fault)
        fault_count += 1
    if fault_count:
        check_secret_key()
        raise click.ClickException(
            f"The log or the files are not intact: {fault_count:,} fault{'s' * (fault_count > 1)}."
        )
    if checkpoint_path:
        partial_path = checkpoint_path.with_name(f"{checkpoint_path.name}.partial")
        partial_path.write_text(json.dumps(current_checkpoint))
        partial_path.replace(checkpoint_path)
    case_count = sum(name.startswith("case ") for name in current_checkpoint)
    click.echo(f"The log is intact. Cases: {case_count:,}. Events and other audit entries: {Entry.objects.count():,}.")


def _read_checkpoint(path: Path) -> dict[str, tuple[int, int]]:
    from pydantic import ValidationError

    from structip_web.review.audit.verification import CHECKPOINT_ADAPTER

    try:
        return CHECKPOINT_ADAPTER.validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is not a checkpoint that `structip verify` wrote.") from None
