"""Installing and removing toolchains."""

from dashboard.domain.errors import InputError, NotOfferedError
from dashboard.domain.progress import Progress
from dashboard.models import Job, Toolchain
from dashboard.services import runs, toolchains
from workers.engine.bench import Bench
from workers.jobs.context import Context, sandbox, store


def bench_for(toolchain: Toolchain, progress: Progress) -> Bench:
    """The toolchain, ready to run. It is installed first if the store lacks it."""
    installed = store().install(toolchain.parsed, sandbox(), progress)
    toolchains.record_installed(toolchain, installed)
    return Bench(sandbox(), installed)


def usable_toolchain(job: Job) -> Toolchain:
    toolchain = job.toolchain
    assert toolchain
    if toolchain.state in (Toolchain.State.FAILED, Toolchain.State.REMOVED):
        raise InputError(f"{toolchain} is not installed. {toolchain.error}")
    return toolchain


def install(job: Job, context: Context) -> None:
    toolchain = job.toolchain
    assert toolchain
    try:
        installed = store().install(toolchain.parsed, sandbox(), context.progress)
    except NotOfferedError as error:
        if not job.arguments["default"]:
            raise
        context.log(f"{error}\n")
        with context.finishing():
            toolchains.forget(toolchain)
            if stand_in := toolchains.STAND_INS.get(toolchain.spec):
                runs.request_missing(toolchains.add(stand_in))
    else:
        with context.finishing():
            toolchains.record_installed(toolchain, installed)


def remove(job: Job, context: Context) -> None:
    assert job.toolchain
    store().remove(job.toolchain.parsed)
