"""Choosing the recipe of the slim builds that can answer for some cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.domain import result
from dashboard.domain.errors import InputError
from dashboard.domain.slim import NeedsFullBuildsError, Recipe, passes_in_question
from dashboard.models import Revision, Verdict
from dashboard.services import slim_builds, toolchains
from workers.engine.bench import ToolchainBench
from workers.engine.slim import ops_met
from workers.jobs.context import Context, Nested, mirror
from workers.jobs.explain import explained
from workers.jobs.run import run_apart
from workers.jobs.toolchains import bench_for
from workers.mlir.adaptation.pipelines import other_names
from workers.toolchains import leads


@dataclass(frozen=True)
class Chosen:
    recipe: Recipe
    ops: list[str]  # those that its passes meet


def version_to_slim(commit: str, context: Context) -> int | None:
    """Returns a commit's major version, if it states one. Raises if it can have no slim build."""
    if not leads.has_opt_library(mirror(), commit):
        raise NeedsFullBuildsError(f"{commit[:12]} has no MlirOptMain to make a slim build from.")
    return leads.major_version(mirror(), commit, context.progress)


def choose(revisions: Sequence[Revision], major: int | None, context: Context) -> Chosen:
    """Finds the passes in question, and by a run on a release, the dialects that they meet."""
    bench, verdicts = _on_a_release(revisions, major, context)
    context.progress("Choosing the passes and dialects of a slim build")
    named = {name for verdict in verdicts for name in _passes_of(verdict, bench, context)}
    # Under all its names, or the release would run a pass that the commit calls otherwise.
    passes = named.union(*map(other_names, named))
    ops = {op for verdict in verdicts for op in ops_met(bench, verdict.case_data, passes)}
    dialects = {op.partition(".")[0] for op in ops}
    if not dialects:
        raise NeedsFullBuildsError(f"No release can run it as far as {min(named)}.")
    if "transform" in dialects and any("transform" in name for name in named):
        raise NeedsFullBuildsError("A transform script can call on any part of MLIR.")
    release = verdicts[0].toolchain.spec
    return Chosen(Recipe(tuple(sorted(passes)), tuple(sorted(dialects)), release), sorted(ops))


def _on_a_release(
    revisions: Sequence[Revision], major: int | None, context: Context
) -> tuple[ToolchainBench, list[Verdict]]:
    """Runs the cases on the best release that can test them all, or else on the best."""
    tried, why = [], ""
    for spec in slim_builds.releases_for(list(revisions), major):
        release = toolchains.named(spec)
        try:
            bench = bench_for(release, context)
        except InputError as error:  # such as a default that this host is not offered
            why = str(error)
            continue
        context.progress(f"Running it on {release.label}")
        verdicts = run_apart(revisions, release, bench, Nested(context))
        if all(verdict.kind != result.Verdict.UNTESTABLE for verdict in verdicts):
            return bench, verdicts
        tried.append((bench, verdicts))
    if not tried:
        raise NeedsFullBuildsError(f"No release can be had to run a slim build's IR. {why}")
    return tried[0]


def _passes_of(verdict: Verdict, bench: ToolchainBench, context: Context) -> Sequence[str]:
    if verdict.misbehaves and not slim_builds.explanation_of(verdict.revision):
        context.progress("Explaining it first")
        explained(verdict, bench, context)
    if explanation := slim_builds.explanation_of(verdict.revision):
        return [explanation.first_diverging_pass]
    return passes_in_question(verdict.case_data)
