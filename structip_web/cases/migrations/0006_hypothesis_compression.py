"""Every action rewrites the hypothesis, and PostgreSQL's default compression is most of the cost of that statement."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

STATEMENT = """
DO $$ BEGIN
    ALTER TABLE cases_item ALTER hypothesis SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;  -- lz4 is a build option
END $$
"""


def set_compression(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(STATEMENT)


class Migration(migrations.Migration):
    dependencies = [("cases", "0005_item_order")]

    operations = [migrations.RunPython(set_compression, migrations.RunPython.noop)]
