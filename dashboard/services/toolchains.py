"""Which toolchains a home has, and in what state."""

import re

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from dashboard.domain.errors import InputError
from dashboard.domain.toolchain import Installed, Spec
from dashboard.models import Job, Toolchain
from dashboard.services import jobs

# What stands in for a default toolchain on a host that has no such Debian package.
STAND_INS = {"debian:19": "conda:19.1.7"}


def named(text: str) -> Toolchain:
    """The row for a spec. One that this home has never had starts as removed."""
    spec = Spec.parse(text)
    defaults = {"state": Toolchain.State.REMOVED, "rank": _rank(spec.name)}
    return Toolchain.objects.get_or_create(spec=str(spec), defaults=defaults)[0]


def known(text: str) -> Toolchain:
    toolchain = Toolchain.objects.listed().filter(spec=str(Spec.parse(text))).first()
    if toolchain is None:
        raise InputError(f"{text} is not among this home's toolchains.")
    return toolchain


@transaction.atomic
def add(text: str, user: User | None = None, *, is_default: bool = False) -> Toolchain:
    toolchain = named(text)
    if toolchain.state != Toolchain.State.READY:
        toolchain.state, toolchain.error = Toolchain.State.INSTALLING, ""
        toolchain.save(update_fields=["state", "error"])
        if not installing(toolchain):
            removal = toolchain.jobs.active().filter(kind=Job.Kind.REMOVE).first()
            jobs.enqueue(
                Job.Kind.INSTALL, toolchain=toolchain, user=user, after=removal, default=is_default
            )
    return toolchain


def add_defaults() -> list[Toolchain]:
    return [add(spec, is_default=True) for spec in settings.DEFAULT_TOOLCHAINS]


def installing(toolchain: Toolchain) -> Job | None:
    return toolchain.jobs.active().filter(kind=Job.Kind.INSTALL).first()


def record_installed(toolchain: Toolchain, installed: Installed) -> None:
    if toolchain.state == Toolchain.State.READY and toolchain.installed == installed:
        return
    with transaction.atomic():
        if toolchain.fingerprint != installed.fingerprint:
            toolchain.cells.all().delete()  # they were about other binaries
        toolchain.state, toolchain.error = Toolchain.State.READY, ""
        toolchain.version, toolchain.fingerprint = installed.version, installed.fingerprint
        toolchain.manifest, toolchain.installed = installed.to_json(), installed
        toolchain.rank = _rank(installed.version)
        toolchain.save()


@transaction.atomic
def forget(toolchain: Toolchain) -> None:
    """Take it off the pages. Its verdicts stay, and show again if it comes back."""
    Toolchain.objects.filter(pk=toolchain.pk).update(state=Toolchain.State.REMOVED)
    for job in toolchain.jobs.active():
        jobs.cancel(job)


@transaction.atomic
def remove(toolchain: Toolchain, user: User | None = None) -> None:
    forget(toolchain)
    jobs.enqueue(Job.Kind.REMOVE, toolchain=toolchain, user=user)


def _rank(version: str) -> str:
    numbers = re.match(r"(\d+)(?:\.(\d+)\.(\d+))?", version)
    return ".".join(part.zfill(3) for part in numbers.groups("999")) if numbers else "999"
