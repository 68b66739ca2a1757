"""Backup and restore. A backup is one zip of the tables as JSON Lines, the stored files and the secret key.

It can be restored to SQLite or PostgreSQL, whichever it was made from.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import batched
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from structip_web.accounts.models import User
from structip_web.cases.models import Case
from structip_web.cases.storage import check_storage
from structip_web.errors import InputError
from structip_web.server.durability import sync_paths

FORMAT_VERSION = 1
BATCH_ROW_COUNT = 500
TRANSIENT_TABLES = ("interaction_job",)  # written without their rows
type Migration = tuple[str, str]


def _get_historical_models(migrations: list[Migration]) -> list[Any]:
    """Return the models as they were after `migrations`, which may be those of an earlier release."""
    apps = MigrationExecutor(connection).loader.project_state(migrations).apps
    return [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]


@contextmanager
def _snapshot_transaction() -> Iterator[None]:
    """Open a transaction that reads a consistent snapshot of the database without blocking writers."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    finally:
        connection.close()  # the next connection has the configured transaction mode


def create_backup(path: Path) -> list[str]:
    """Write a backup to `path`, which must not exist, and return the names of the files missing from storage.

    The instance may be running.
    """
    loader = MigrationExecutor(connection).loader
    applied_migrations = sorted(loader.applied_migrations.keys() & loader.graph.nodes.keys())
    migrations = list(dict(applied_migrations).items())  # the last migration of each app
    if not migrations:
        raise InputError(
            f"There is no instance to back up in {settings.DATA_DIR}. Set STRUCTIP_DATA_DIR to its folder."
        )
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    check_storage()  # a missing bucket must not be reported as missing files
    partial_path = path.with_name(f"{path.name}.partial")
    try:
        missing_names = _write_archive(partial_path, migrations)
        while missing_names and not missing_names <= _get_referenced_names(migrations):
            # A purge followed the snapshot. Restoring it would bring back the purged case, without its files.
            missing_names = _write_archive(partial_path, migrations)
        sync_paths(partial_path)
        partial_path.rename(path)
        sync_paths(path.parent)
    finally:
        partial_path.unlink(missing_ok=True)
    return sorted(missing_names)


def _write_archive(path: Path, migrations: list[Migration]) -> set[str]:
    """Write a snapshot and its files to `path`, and return the names of the files missing from storage."""
    missing_names = set()
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        manifest = {"format": FORMAT_VERSION, "migrations": migrations, "secret_key": settings.SECRET_KEY}
        archive.writestr("manifest.json", json.dumps(manifest))
        with _snapshot_transaction():
            for model in _get_historical_models(migrations):
                _write_table(archive, model)
            file_names = _get_referenced_names(migrations)
        for name in sorted(file_names):  # stored files are immutable, so they can be copied after the transaction
            try:
                source = default_storage.open(name)
            except FileNotFoundError:
                missing_names.add(name)
                continue
            with source, archive.open(ZipInfo(f"files/{name}"), "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
    return missing_names


def _get_referenced_names(migrations: list[Migration]) -> set[str]:
    """Return the name of every stored file that a row refers to."""
    return {
        name
        for model in _get_historical_models(migrations)
        for field in model._meta.concrete_fields
        if isinstance(field, models.FileField)
        for name in model._base_manager.values_list(field.attname, flat=True).iterator(BATCH_ROW_COUNT)
        if name
    }


def _write_table(archive: ZipFile, model: Any) -> None:
    fields = model._meta.concrete_fields
    with TextIOWrapper(archive.open(f"tables/{model._meta.db_table}.jsonl", "w", force_zip64=True)) as output:
        rows = model._base_manager.order_by("pk").values(*(field.attname for field in fields))
        for row in () if model._meta.db_table in TRANSIENT_TABLES else rows.iterator(BATCH_ROW_COUNT):
            print(json.dumps(row, default=str), file=output)


def restore_backup(path: Path) -> None:
    """Restore the backup at `path` into an empty instance, then migrate it to this release."""
    try:
        with ZipFile(path) as archive:
            if "manifest.json" not in archive.namelist() or archive.testzip():
                raise BadZipFile
            _restore_archive(archive, json.loads(archive.read("manifest.json")))
    except BadZipFile as error:
        raise InputError(f"{path} is not a StructIP backup, or it is damaged.") from error


def _restore_archive(archive: ZipFile, manifest: dict[str, Any]) -> None:
    migrations = [(app, name) for app, name in manifest["migrations"]]
    loader = MigrationExecutor(connection).loader
    if manifest["format"] > FORMAT_VERSION or not set(migrations) <= loader.disk_migrations.keys():
        raise InputError("This backup was made by a later release. Upgrade StructIP, then restore it.")
    if settings.SECRET_KEY_FROM_ENVIRONMENT and manifest["secret_key"] != settings.SECRET_KEY:
        raise InputError("Set STRUCTIP_SECRET_KEY to the secret_key in the backup's manifest.json, or unset it.")
    existing_tables = connection.introspection.table_names()
    if any(model._meta.db_table in existing_tables and model.objects.exists() for model in (User, Case)):
        raise InputError("This instance has people or cases already. Restore into a new data folder or database.")

    for name in archive.namelist():
        if (storage_name := name.removeprefix("files/")) != name:
            default_storage.delete(storage_name)  # it may be left from an interrupted restore
            default_storage.save(storage_name, archive.open(name))
    settings.SECRET_KEY_FILE.write_text(manifest["secret_key"])
    sync_paths(settings.SECRET_KEY_FILE, settings.DATA_DIR)
    MigrationExecutor(connection).migrate([(app, None) for app in loader.migrated_apps])
    MigrationExecutor(connection).migrate(migrations)
    historical_models = _get_historical_models(migrations)
    with transaction.atomic(), connection.cursor() as cursor:
        for model in historical_models:
            _read_table(archive, model)
        for statement in connection.ops.sequence_reset_sql(no_style(), historical_models):
            cursor.execute(statement)
    call_command("migrate", verbosity=0)


def _read_table(archive: ZipFile, model: Any) -> None:
    fields = model._meta.concrete_fields
    for field in fields:
        field.auto_now = field.auto_now_add = False  # safe: historical models are private copies
    rows = map(json.loads, archive.open(f"tables/{model._meta.db_table}.jsonl"))
    objects = (model(**{field.attname: field.to_python(row[field.attname]) for field in fields}) for row in rows)
    for batch in batched(objects, BATCH_ROW_COUNT, strict=False):
        model._base_manager.bulk_create(batch)
