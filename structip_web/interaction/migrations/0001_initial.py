import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('cases', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField(help_text="Counts the case's events from 1.")),
                ('revision', models.PositiveIntegerField(help_text="The item's revision, if this changed its hypothesis.", null=True)),
                ('created', models.DateTimeField()),
                ('kind', models.CharField(max_length=32)),
                ('action_id', models.UUIDField(null=True, unique=True)),
                ('model', models.CharField(blank=True, max_length=100)),
                ('text', models.TextField(help_text='What happened, to follow the name of who did it: "moved an 8 to 10".')),
                ('payload', models.JSONField(default=dict, help_text='What was asked for.')),
                ('edits', models.JSONField(default=dict, help_text='The feedback before and after, for each thing edited.')),
                ('changes', models.JSONField(default=list, help_text='The answers that changed, and whether the solver did it.')),
                ('patch', models.JSONField(default=dict, help_text='What the hypothesis became, as a JSON merge patch (RFC 7386).')),
                ('digest', models.CharField(max_length=64)),
                ('seal', models.CharField(max_length=64)),
                ('actor', models.ForeignKey(help_text='Null for the machine.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='events', to=settings.AUTH_USER_MODEL)),
                ('case', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='events', to='cases.case')),
                ('item', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='events', to='cases.item')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('case', 'number'), name='events_in_case_order'), models.UniqueConstraint(fields=('item', 'revision'), name='events_in_item_order')],
            },
        ),
    ]
