from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="PendingDeletion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(help_text="A storage name, or a case's directory if it ends with a slash.", max_length=100)),
                ("due", models.DateTimeField(help_text="Null for at once, whatever the clock says.", null=True)),
            ],
        ),
    ]
