from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("cases", "0003_laboratory_details")]

    operations = [
        migrations.AddField(
            model_name="item",
            name="outdated_by",
            field=models.PositiveIntegerField(
                help_text="The number of the event after which a worker must refresh it.", null=True
            ),
        ),
        migrations.RemoveIndex(model_name="item", name="waiting_items"),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("status", "waiting"), ("outdated_by__isnull", False), _connector="OR"),
                fields=["-status", "created"],
                name="queued_items",
            ),
        ),
    ]
