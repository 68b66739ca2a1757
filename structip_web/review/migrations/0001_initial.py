import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
        ('cases', '0001_initial'),
        ('interaction', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Effort',
            fields=[
                ('item', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='effort', serialize=False, to='cases.item')),
                ('revision', models.PositiveIntegerField(default=0)),
                ('day', models.DateField(help_text='When it was first accepted.')),
                ('counts', models.JSONField(default=list, help_text="Pairs of a person's id, or null for everyone, and counts.")),
            ],
        ),
        migrations.CreateModel(
            name='Head',
            fields=[
                ('name', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('length', models.PositiveIntegerField(default=0)),
                ('checksum', models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField()),
                ('topic', models.CharField(choices=[('edit', 'Edit'), ('case', 'Case'), ('view', 'View'), ('export', 'Export'), ('account', 'Account'), ('failure', 'Failure'), ('people', 'People')], max_length=8)),
                ('kind', models.CharField(max_length=32)),
                ('text', models.TextField(blank=True, help_text="Empty for an event. Never a case's text, which a purge must erase.")),
                ('address', models.CharField(blank=True, max_length=64)),
                ('number', models.PositiveIntegerField(help_text="Its place in the clinic's trail, if it is sealed there.", null=True)),
                ('seal', models.CharField(blank=True, max_length=64)),
                ('actor', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('case', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='cases.case')),
                ('clinic', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.clinic')),
                ('event', models.OneToOneField(db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='entry', to='interaction.event')),
                ('item', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='cases.item')),
            ],
            options={
                'indexes': [models.Index(fields=['clinic', 'created'], name='review_entr_clinic__b1cc87_idx'), models.Index(fields=['clinic', 'actor', 'created'], name='review_entr_clinic__cccadb_idx'), models.Index(fields=['clinic', 'topic', 'created'], name='review_entr_clinic__123181_idx'), models.Index(fields=['case', 'clinic', 'created'], name='review_entr_case_id_5812c1_idx')],
            },
        ),
        migrations.CreateModel(
            name='Pointer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField()),
                ('kind', models.CharField(choices=[('override', 'Override'), ('unseen', 'Unseen'), ('quick', 'Quick'), ('iscn', 'Iscn')], max_length=8)),
                ('text', models.TextField(help_text="To follow the actor's name.")),
                ('thing', models.CharField(blank=True, help_text='What to select in the replay.', max_length=64)),
                ('undone', models.BooleanField(default=False)),
                ('actor', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='cases.case')),
                ('checker', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('clinic', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='accounts.clinic')),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='pointers', to='interaction.event')),
            ],
            options={
                'indexes': [models.Index(fields=['clinic', 'created'], name='review_poin_clinic__9222de_idx'), models.Index(condition=models.Q(('checker', None)), fields=['clinic', 'created'], name='unchecked_pointers'), models.Index(fields=['clinic', 'kind', 'created'], name='review_poin_clinic__600031_idx'), models.Index(fields=['clinic', 'actor', 'created'], name='review_poin_clinic__cb6cb9_idx')],
            },
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('task', models.CharField(choices=[('karyotype', 'Karyotype'), ('matching', 'Matching')], max_length=16)),
                ('grain', models.CharField(choices=[('day', 'Day'), ('week', 'Week'), ('month', 'Month')], max_length=8)),
                ('start', models.DateField()),
                ('items', models.IntegerField(default=0)),
                ('corrections', models.IntegerField(default=0)),
                ('saved', models.IntegerField(default=0)),
                ('seconds', models.BigIntegerField(default=0)),
                ('returned', models.IntegerField(default=0)),
                ('signed', models.IntegerField(default=0)),
                ('finished', models.IntegerField(default=0, help_text='Cases signed for the first time.')),
                ('turnaround', models.BigIntegerField(default=0, help_text='Their seconds from creation to signature.')),
                ('details', models.JSONField(default=dict, help_text='Confused classes and the error curves, as further counts.')),
                ('clinic', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='accounts.clinic')),
                ('person', models.ForeignKey(db_index=False, help_text='Null: everyone.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'indexes': [models.Index(fields=['clinic', 'grain', 'start'], name='review_tall_clinic__58672f_idx'), models.Index(fields=['clinic', 'grain', 'person', 'start'], name='review_tall_clinic__be7dc1_idx')],
            },
        ),
    ]
