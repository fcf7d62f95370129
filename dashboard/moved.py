"""Keeps the names that a release had importable, wherever they have moved since."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType

# From the old name to the new: a module or a package, or `module:name` for one thing in a module.
# They are text, so that the dashboard does not import the workers.
_MOVED = {
    "dashboard.api.routes:Token": "dashboard.api.auth:Token",
    "dashboard.domain.adaptation": "workers.mlir.adaptation",
    "dashboard.domain.export:FORMATS": "dashboard.domain.formats:FORMATS",
    "dashboard.domain.export:MAX_IR_LINES": "dashboard.domain.formats.issue:MAX_IR_LINES",
    "dashboard.domain.export:REPEATS": "dashboard.domain.formats.running:REPEATS",
    "dashboard.domain.export:lit": "dashboard.domain.formats.lit_test:lit",
    "dashboard.domain.export:markdown": "dashboard.domain.formats.issue:markdown",
    "dashboard.domain.export:script": "dashboard.domain.formats.shell_script:script",
    "dashboard.domain.ir": "workers.mlir.ir",
    "dashboard.domain.neutral": "workers.mlir.neutral",
    "dashboard.domain.shrinking": "workers.mlir.shrinking",
    "dashboard.domain.soundness": "workers.mlir.soundness",
    "dashboard.models.explanations:Reduction": "dashboard.models.reductions:Reduction",
    "dashboard.services.explanations:record_reduction": "dashboard.services.reductions:record",
    "dashboard.services.home:furnish": "dashboard.services.home:set_up",
    "dashboard.services.runs:request_thicker": "dashboard.services.runs:request_more_runs",
    "dashboard.services.upstream:note_mismatches": "dashboard.services.watching:note_mismatches",
    "dashboard.services.verdicts:corrected": "dashboard.services.consequences:corrected",
    "dashboard.services.verdicts:is_too_thin": "dashboard.services.verdicts:needs_more_runs",
    "dashboard.services.verdicts:record": "dashboard.services.consequences:record",
    "dashboard.services.verdicts:show": "dashboard.services.consequences:show",
    "dashboard.views.explanations:export": "dashboard.views.exports:export",
    "dashboard.views.explanations:reduce": "dashboard.views.reductions:reduce",
    "dashboard.views.team:SettingsForm": "dashboard.views.team_settings:SettingsForm",
    "dashboard.views.team:settings": "dashboard.views.team_settings:settings",
    "workers.engine.bench:Bench": "workers.engine.bench:ToolchainBench",
    "workers.engine.explain": "workers.engine.explaining.explain",
    "workers.engine.explaining.lab:Lab": "workers.engine.explaining.lab:CaseLab",
    "workers.engine.goal": "workers.engine.reducing.goal",
    "workers.engine.lab": "workers.engine.explaining.lab",
    "workers.engine.prefixes": "workers.engine.explaining.prefixes",
    "workers.engine.reduce": "workers.engine.reducing.reduce",
    "workers.engine.reducing.goal:Goal": "workers.engine.reducing.goal:ReductionGoal",
    "workers.engine.rounding": "workers.engine.explaining.rounding",
    "workers.engine.soundness": "workers.engine.explaining.soundness",
    "workers.engine.valgrind": "workers.engine.explaining.valgrind",
    "workers.jobs.explain:reduce": "workers.jobs.reduce:reduce",
    "workers.jobs.explain:reduce_verdict": "workers.jobs.reduce:reduce_verdict",
    "workers.mlir.ir:Type": "workers.mlir.types:Type",
    "workers.toolchains.build:KEPT_LINES": "workers.toolchains.blame:KEPT_LINES",
}
_WITH_MOVED_NAMES = {old.partition(":")[0] for old in _MOVED if ":" in old}


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, last = name.rpartition(".")
        if name in _MOVED or package in _MOVED:
            return ModuleSpec(name, _Alias(_MOVED.get(name) or f"{_MOVED[package]}.{last}"))
        spec = PathFinder.find_spec(name, path) if name in _WITH_MOVED_NAMES else None
        if spec and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
        return spec


class _Alias(Loader):
    """Gives the new module itself, so that its classes are not defined twice."""

    def __init__(self, new: str) -> None:
        self.new = new

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self.new)


class _WithOldNames(SourceFileLoader):
    """Loads a module that also answers to the names which have left it."""

    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> object:
            if new := _MOVED.get(f"{module.__name__}:{name}"):
                return resolve_name(new)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find
        super().exec_module(module)


sys.meta_path.insert(0, _Finder())
