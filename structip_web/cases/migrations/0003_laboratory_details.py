from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("cases", "0002_task_choices")]

    operations = [
        migrations.AddField(
            model_name="case",
            name="collected",
            field=models.CharField(
                blank=True, help_text="The specimen's collection date, as YYYY-MM-DD.", max_length=10
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="received",
            field=models.CharField(blank=True, help_text="The specimen's receipt date, as YYYY-MM-DD.", max_length=10),
        ),
        migrations.AddField(
            model_name="item",
            name="band_resolution",
            field=models.PositiveSmallIntegerField(help_text="Bands per haploid set, if a person gave it.", null=True),
        ),
        migrations.AddField(
            model_name="item",
            name="culture",
            field=models.CharField(blank=True, max_length=50),
        ),
        migrations.AddField(
            model_name="item",
            name="slide",
            field=models.CharField(
                blank=True, help_text="The slide, and the cell's coordinates on it.", max_length=100
            ),
        ),
    ]
