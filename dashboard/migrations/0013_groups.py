import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0012_trials"),
    ]

    operations = [
        migrations.AddField(
            model_name="event",
            name="edited",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "case",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="dashboard.case",
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("splits", models.JSONField(default=dict)),
                ("size", models.PositiveIntegerField(default=0)),
                ("cause", models.CharField(blank=True, max_length=20)),
                ("first_diverging_pass", models.CharField(blank=True, max_length=200)),
                ("rewrite", models.TextField(blank=True)),
                ("form", models.TextField(blank=True)),
                ("caused_by", models.CharField(blank=True, max_length=40)),
                ("fixed_by", models.CharField(blank=True, max_length=40)),
                (
                    "lead",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="dashboard.case",
                    ),
                ),
            ],
        ),
    ]
