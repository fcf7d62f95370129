"""A trial's first job: find the change and its base, and build both."""

from contextlib import suppress
from dataclasses import dataclass, field

from django.conf import settings

from dashboard.clients import github
from dashboard.domain.errors import BrokenBuildError, InputError, PlatformError
from dashboard.domain.output import readable
from dashboard.domain.patch import as_written
from dashboard.domain.toolchain import Source, Spec
from dashboard.domain.trial import Form
from dashboard.models import Job, Toolchain, Trial, job_kinds
from dashboard.services import commits, toolchains, trials
from workers.jobs import history
from workers.jobs.context import Context, mirror, sandbox, store
from workers.jobs.registry import does
from workers.jobs.toolchains import builder, install_here, make_room
from workers.toolchains.git import Mirror
from workers.toolchains.patched import BrokenBaseError, PatchedBuild


@dataclass(frozen=True)
class _Found:
    """A change, as it stands now."""

    parent: str  # the commit that it is made on
    patch: bytes = b""  # if it is a stranger's, and must be built in the sandbox
    stands_for: str = ""  # otherwise, the toolchain that has it
    facts: dict[str, object] = field(default_factory=dict)


@does(job_kinds.BuildTrial)
def build_trial(job: Job, context: Context) -> None:
    trial = Trial.objects.get(pk=job.arguments_as(job_kinds.BuildTrial).trial)
    if trial.changed is None:  # after a restart, it goes on with what it found then
        _resolve(trial, context)
    assert trial.base and trial.changed
    blamed = ""
    try:
        if not trial.changed.stands_for:
            _build_patched(trial, trial.changed, context)
        install_here(trial.changed, context)
        blamed = f"The base, {trial.base.origin[:19]}, fails."
        install_here(trial.base, context)
    except BrokenBuildError as error:
        if isinstance(error, BrokenBaseError):
            blamed = f"The commit that it is made on, {trial.parent[:12]}, fails."
        with context.finishing():
            trials.fail(trial, f"{blamed} {error}".strip(), error.log)
        return
    with context.finishing():
        trials.run_cases(trial)


def _resolve(trial: Trial, context: Context) -> None:
    change = trial.proposed
    base = Spec.parse(trial.asked_base) if trial.asked_base else None
    is_commit = base is None or base.source is Source.COMMIT
    head = history.refresh(context.progress) if is_commit or change.form is not Form.PATH else None
    at = _commit(base.name) if base and is_commit else head.hash if head else ""
    match change.form:
        case Form.PATH:
            found = _Found(at, stands_for=str(change))
        case Form.PATCH:
            found = _Found(at, bytes(trial.patch))
        case Form.COMMIT:
            found = _branch(mirror(), _commit(change.name), is_trusted=not settings.SANDBOX)
        case Form.PULL_REQUEST:
            with mirror().pull_request(int(change.name), context.progress) as (repo, tip):
                found = _branch(repo, tip.hash, is_trusted=False)
            with suppress(InputError, PlatformError):  # its last commit's subject will do
                if title := github.pull_request_title(int(change.name)):
                    found.facts["title"] = readable(title.encode(errors="replace"))[:300]
    usual = f"{Source.COMMIT}:{found.parent}"
    origin = usual if base is None else f"{Source.COMMIT}:{at}" if is_commit else str(base)
    notes = []
    if origin != usual and change.form is not Form.PATH:
        notes.append(
            f"The change is made on {found.parent[:12]}, which is not the base."
            " So what else differs between the two shows here too."
        )
    elif found.stands_for == usual:
        notes.append("The change touches nothing that the tools are built from.")
    context.progress("Found the change and its base")  # raises if the job has gone to another
    known = {"parent": found.parent, "patch": found.patch, "notes": notes, **found.facts}
    trials.record_toolchains(trial, origin, found.stands_for, **known)


def _commit(revision: str) -> str:
    if found := mirror().find(revision):
        return found.hash
    raise InputError(f"{settings.LLVM_REPO} has no commit, tag or branch called {revision}.")


def _branch(repo: Mirror, tip: str, *, is_trusted: bool) -> _Found:
    """Finds what a commit changes since it left the tracked branch or, if it is on it, alone."""
    head, data, stored = commits.head(), repo.find(tip), commits.by_hash(tip)
    assert head and data
    shared = repo.branch_point(tip, head.hash)
    before = (
        (commit.hash for commit in repo.history(shared) if commit.hash != tip) if shared else ()
    )
    parent = next((each for each in before if _is_on_the_branch(each)), None)
    if parent is None:
        raise InputError(f"No commit of {settings.BRANCH} comes before {tip[:12]}.")
    files = repo.files_changed(tip, parent)[: trials.MAX_FILES]
    facts: dict[str, object] = {"head": tip, "title": data.subject, "files_changed": files}
    if repo.inputs(tip) == repo.inputs(parent):
        return _Found(parent, stands_for=f"{Source.COMMIT}:{parent}", facts=facts)
    if is_trusted or (stored and stored.position is not None):
        return _Found(parent, stands_for=f"{Source.COMMIT}:{tip}", facts=facts)
    return _Found(parent, repo.difference(parent, tip), facts=facts)


def _is_on_the_branch(commit: str) -> bool:
    stored = commits.by_hash(commit)
    return stored is not None and stored.position is not None


def _build_patched(trial: Trial, toolchain: Toolchain, context: Context) -> None:
    box = sandbox()
    if box.bwrap is None:
        raise InputError(
            "A patch is a stranger's code, and is built only in the sandbox, which is turned off."
            " Build it yourself, and try path:DIR."
        )
    box.check()
    if mirror().find(trial.parent) is None:  # another machine found it
        mirror().fetch(context.progress)
    patch = as_written(bytes(trial.patch))
    build = PatchedBuild(builder(), box.bwrap, trial.parent, patch, context.progress, context.log)
    spec = Spec(Source.TRIAL, build.key())
    toolchains.record_inputs(toolchain, spec.name)
    _lease = store().lease(spec)
    try:
        store().find(spec) or store().add(spec, build.build, box, context.progress)
    except BrokenBuildError:
        store().forget_failure(spec)  # whoever runs it again wants another try
        raise
    make_room()
