import structip_web.cases.models
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('cases', '0001_initial'),
    ]

    operations = [
        migrations.AlterField(
            model_name='case',
            name='task',
            field=models.CharField(choices=structip_web.cases.models.get_task_choices, max_length=16),
        ),
    ]
