"""Rewords the timelines' lines that had a keyword in them."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Value
from django.db.models.functions import Replace

_WORDS = {
    "explained it on ": {
        ": compiler-bug": ": a compiler bug",
        ": program-ub": ": undefined behaviour in the program",
        ": float-rounding": ": float rounding",
        ": wrong-expectation": ": a wrong expectation",
        ": unknown": ": cause unknown",
    },
    "bisected it, and found the outcome ": {
        "outcome range": "range of commits that holds the change",
        "outcome always-bad": "old end already wrong",
        "outcome never-fixed": "new end still wrong",
        "outcome not-reproduced": "bug not reproduced",
    },
}


def _reword(apps: Apps, schema_editor: object) -> None:
    notes = apps.get_model("dashboard", "Event").objects.filter(kind="note", user=None)
    for start, words in _WORDS.items():
        for old, new in words.items():
            lines = notes.filter(text__startswith=start, text__contains=old)
            lines.update(text=Replace("text", Value(old), Value(new)))


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0013_groups")]

    operations = [migrations.RunPython(_reword, migrations.RunPython.noop)]
