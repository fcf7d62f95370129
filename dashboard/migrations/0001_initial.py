import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Commit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('hash', models.CharField(max_length=40, unique=True)),
                ('subject', models.TextField()),
                ('author', models.TextField()),
                ('date', models.DateTimeField()),
                ('position', models.PositiveIntegerField(null=True, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name='Pipeline',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('structure', models.JSONField()),
                ('pass_names', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='Report',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('data', models.BinaryField()),
                ('identity', models.CharField(max_length=64, unique=True)),
                ('source', models.TextField()),
                ('envelope', models.JSONField(default=dict)),
                ('created', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Case',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('title', models.CharField(max_length=300)),
                ('issue', models.PositiveIntegerField(blank=True, db_index=True, null=True)),
                ('reporter', models.CharField(blank=True, max_length=100)),
                ('commit', models.CharField(blank=True, max_length=40)),
                ('release', models.CharField(blank=True, max_length=20)),
                ('is_draft', models.BooleanField(default=False)),
                ('watched', models.BooleanField(default=True)),
                ('varies', models.BooleanField(default=False)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('report', models.OneToOneField(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to='dashboard.report')),
            ],
        ),
        migrations.CreateModel(
            name='Result',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveSmallIntegerField()),
                ('failure', models.JSONField(null=True)),
                ('commands', models.JSONField()),
                ('runs', models.PositiveIntegerField()),
                ('pipeline', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='results', to='dashboard.pipeline')),
            ],
            options={
                'ordering': ('position',),
            },
        ),
        migrations.CreateModel(
            name='Output',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('data', models.BinaryField()),
                ('count', models.PositiveIntegerField()),
                ('exit_code', models.PositiveSmallIntegerField()),
                ('fills', models.JSONField()),
                ('unmet_check', models.TextField(blank=True)),
                ('result', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='outputs', to='dashboard.result')),
            ],
            options={
                'ordering': ('id',),
            },
        ),
        migrations.CreateModel(
            name='Revision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('program', models.TextField()),
                ('expected', models.TextField(blank=True)),
                ('expected_is_pinned', models.BooleanField(default=False)),
                ('tolerance', models.FloatField(default=0)),
                ('warnings', models.JSONField(default=list)),
                ('problems', models.JSONField(default=list)),
                ('lowering_varies', models.BooleanField(null=True)),
                ('variants_changed', models.DateTimeField(null=True)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('author', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='revisions', to='dashboard.case')),
            ],
        ),
        migrations.AddField(
            model_name='case',
            name='revision',
            field=models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='dashboard.revision'),
        ),
        migrations.CreateModel(
            name='Side',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveSmallIntegerField()),
                ('name', models.CharField(max_length=200)),
                ('reported', models.JSONField(default=list)),
                ('claim', models.CharField(blank=True, max_length=5)),
                ('check_lines', models.TextField(blank=True)),
                ('check_flags', models.JSONField(default=list)),
                ('pipeline', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='sides', to='dashboard.pipeline')),
                ('revision', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sides', to='dashboard.revision')),
            ],
            options={
                'ordering': ('position',),
            },
        ),
        migrations.CreateModel(
            name='Toolchain',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('spec', models.CharField(max_length=500, unique=True)),
                ('state', models.CharField(choices=[('installing', 'Installing'), ('ready', 'Ready'), ('failed', 'Failed'), ('removed', 'Removed')], default='installing', max_length=12)),
                ('version', models.CharField(blank=True, max_length=100)),
                ('fingerprint', models.CharField(blank=True, max_length=64)),
                ('manifest', models.JSONField(null=True)),
                ('error', models.TextField(blank=True)),
                ('rank', models.CharField(db_index=True, max_length=40)),
                ('commit', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='toolchains', to='dashboard.commit')),
            ],
            options={
                'ordering': ('rank', 'spec'),
            },
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('run', 'Run'), ('install', 'Install'), ('remove', 'Remove')], max_length=20)),
                ('queue', models.CharField(choices=[('run', 'Run'), ('build', 'Build'), ('control', 'Control')], max_length=10)),
                ('priority', models.SmallIntegerField(choices=[(0, 'Click'), (10, 'Background')], default=0)),
                ('key', models.CharField(max_length=64)),
                ('arguments', models.JSONField(default=dict)),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('done', 'Done'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='queued', max_length=10)),
                ('claims', models.PositiveIntegerField(default=0)),
                ('failures', models.PositiveSmallIntegerField(default=0)),
                ('worker', models.CharField(blank=True, max_length=200)),
                ('due', models.DateTimeField(default=django.utils.timezone.now)),
                ('step', models.TextField(blank=True)),
                ('fraction', models.FloatField(null=True)),
                ('error', models.TextField(blank=True)),
                ('log', models.TextField(blank=True)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('started', models.DateTimeField(null=True)),
                ('ended', models.DateTimeField(null=True)),
                ('after', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='waiting', to='dashboard.job')),
                ('case', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='dashboard.case')),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL)),
                ('toolchain', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='dashboard.toolchain')),
            ],
        ),
        migrations.CreateModel(
            name='Variant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('program', models.TextField()),
                ('pipelines', models.JSONField()),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('author', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL)),
                ('revision', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='variants', to='dashboard.revision')),
                ('toolchains', models.ManyToManyField(blank=True, related_name='variants', to='dashboard.toolchain')),
            ],
            options={
                'ordering': ('-id',),
            },
        ),
        migrations.CreateModel(
            name='Verdict',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('untestable', 'untestable'), ('crashes', 'crashes'), ('hangs', 'hangs'), ('unstable', 'unstable'), ('diverges', 'diverges'), ('agrees', 'agrees')], max_length=12)),
                ('on_right_value', models.BooleanField(null=True)),
                ('is_adapted', models.BooleanField(default=False)),
                ('fingerprint', models.CharField(max_length=64)),
                ('reason', models.TextField()),
                ('plain_runs', models.PositiveSmallIntegerField()),
                ('tried_adapting', models.BooleanField(default=False)),
                ('adaptations', models.JSONField(default=list)),
                ('program', models.TextField(blank=True)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('revision', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='verdicts', to='dashboard.revision')),
                ('toolchain', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='verdicts', to='dashboard.toolchain')),
            ],
        ),
        migrations.AddField(
            model_name='result',
            name='verdict',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='results', to='dashboard.verdict'),
        ),
        migrations.CreateModel(
            name='Cell',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('untestable', 'untestable'), ('crashes', 'crashes'), ('hangs', 'hangs'), ('unstable', 'unstable'), ('diverges', 'diverges'), ('agrees', 'agrees')], max_length=12)),
                ('on_right_value', models.BooleanField(null=True)),
                ('is_adapted', models.BooleanField(default=False)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cells', to='dashboard.case')),
                ('toolchain', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cells', to='dashboard.toolchain')),
                ('verdict', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to='dashboard.verdict')),
            ],
        ),
        migrations.AddConstraint(
            model_name='revision',
            constraint=models.UniqueConstraint(fields=('case', 'number'), name='revision_number'),
        ),
        migrations.AddConstraint(
            model_name='side',
            constraint=models.UniqueConstraint(fields=('revision', 'position'), name='side_place'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['state', 'queue', 'priority', 'id'], name='dashboard_j_state_5533ab_idx'),
        ),
        migrations.AddConstraint(
            model_name='job',
            constraint=models.UniqueConstraint(condition=models.Q(('state__in', ('queued', 'running'))), fields=('key',), name='one_active_job'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(fields=['revision', 'toolchain'], name='dashboard_v_revisio_051774_idx'),
        ),
        migrations.AddConstraint(
            model_name='cell',
            constraint=models.UniqueConstraint(fields=('case', 'toolchain'), name='one_cell'),
        ),
    ]
