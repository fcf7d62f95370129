"""Moves stored `path:` toolchains and builds of other branches out of the history.

Also takes withdrawn answers of bisections off the timelines.
"""

from typing import Any

from django.db import migrations
from django.db.models import Q

MISBEHAVING = ("crashes", "hangs", "unstable", "diverges")


def place_beside(apps: Any, schema_editor: Any) -> None:
    Case, Toolchain, Watch = (
        apps.get_model("dashboard", name) for name in ("Case", "Toolchain", "Watch")
    )
    off_branch = Q(spec__startswith="commit:", commit__position=None)
    moved = {}
    for toolchain in Toolchain.objects.filter(Q(spec__startswith="path:") | off_branch):
        # Last within its version. The next fetch finds a build's branch point.
        rank = ".".join([*toolchain.rank.split(".")[:3], "999999999"])
        moved[toolchain.rank] = rank
        Toolchain.objects.filter(pk=toolchain.pk).update(rank=rank, is_beside=True)
        night = toolchain.nightlies.order_by("pk").last()
        asked = night.asked if night and toolchain.spec.startswith("commit:") else ""
        Watch.objects.filter(latest__toolchain=toolchain).update(line=asked or toolchain.spec)
    for case in Case.objects.filter(fixed_from__in=[*moved, *(f"{rank}!" for rank in moved)]):
        rank, mark, _ = case.fixed_from.partition("!")
        case.fixed_from = _fixed_in_history(case) or moved[rank] + mark
        case.save(update_fields=["fixed_from"])


def _fixed_in_history(case: Any) -> str:
    cells = case.cells.filter(toolchain__is_beside=False)
    wrong = max(_ranks(cells.filter(kind__in=MISBEHAVING)), default="")
    agreeing = _ranks(cells.filter(kind="agrees").exclude(on_right_value=False))
    if good := [rank for rank in agreeing if rank > wrong]:
        return min(good) if wrong else max(good)
    return wrong and f"{wrong}!"


def _ranks(cells: Any) -> list[str]:
    return list(cells.values_list("toolchain__rank", flat=True))


def withdraw_answers(apps: Any, schema_editor: Any) -> None:
    Bisection, Event = (apps.get_model("dashboard", name) for name in ("Bisection", "Event"))
    answers = Event.objects.filter(user=None, text__startswith="bisected it, and found the")
    standing = set(Bisection.objects.filter(state="done").values_list("pk", flat=True))
    for pk, url in list(answers.order_by("-pk").values_list("pk", "url")):
        number = int(url.rstrip("/").rpartition("/")[2])
        if number in standing:
            standing.remove(number)  # only its last answer stands
        else:
            Event.objects.filter(pk=pk).update(text="bisected it, but that answer was withdrawn")


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0006_beside_the_history")]

    operations = [
        migrations.RunPython(place_beside, migrations.RunPython.noop),
        migrations.RunPython(withdraw_answers, migrations.RunPython.noop),
    ]
