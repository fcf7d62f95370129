"""One toolchain in a sandbox: lower a program, and JIT it once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dashboard.domain.output import readable
from dashboard.domain.pipeline import Pipeline, Runner, Stage
from dashboard.domain.result import Command, Failure, Verdict
from dashboard.domain.toolchain import Installed
from workers.engine.failures import failure_of
from workers.engine.sandbox import MIB, Execution, Limits, Sandbox

OPT_LIMITS = Limits(seconds=20, output_bytes=16 * MIB)
RUNNER_LIMITS = Limits(seconds=10, output_bytes=1 * MIB)


@dataclass(frozen=True)
class Lowering:
    ir: bytes  # after a failure, the input of the stage that failed
    failure: Failure | None
    commands: tuple[Command, ...]


@dataclass(frozen=True)
class Run:
    output: bytes
    failure: Failure | None
    command: Command
    fill: int | None


@dataclass(frozen=True)
class ToolchainBench:
    """Runs one toolchain's tools in the sandbox. It knows no case, and remembers nothing."""

    sandbox: Sandbox
    toolchain: Installed
    opt_limits: Limits = OPT_LIMITS
    runner_limits: Limits = RUNNER_LIMITS
    lease: object = None  # keeps the toolchain from eviction for as long as this bench exists

    def lower(self, ir: bytes, stages: Sequence[Stage]) -> Lowering:
        if unknown := self.unknown_pass(stages):
            return Lowering(ir, unknown, ())
        commands = []
        for index, stage in enumerate(stages):
            execution, command = self.execute(
                [self.toolchain.tools.opt, *stage.arguments], self.opt_limits, ir
            )
            commands.append(command)
            if execution.exit_code or execution.limit:
                subject = f"mlir-opt (stage {index + 1})" if len(stages) > 1 else "mlir-opt"
                failure = failure_of(execution, self.opt_limits, index, subject)
                return Lowering(ir, failure, tuple(commands))
            ir = execution.output
        return Lowering(ir, None, tuple(commands))

    def unknown_pass(self, stages: Sequence[Stage]) -> Failure | None:
        """Finds a pass that the toolchain lacks.

        It is also a guard: a flag that is not a listed pass never reaches it.
        """
        for index, stage in enumerate(stages):
            for step in stage.passes:
                if step.name not in self.toolchain.passes:
                    reason = f"this toolchain has no pass {step.name}."
                    return Failure(Verdict.UNTESTABLE, index, reason)
        return None

    def run(self, ir: bytes, pipeline: Pipeline, fill: int | None = None) -> Run:
        """Runs lowered IR once under the JIT.

        `fill` sets what fresh heap memory holds, to expose reads of it.
        """
        environment = {}
        if fill is not None:
            environment = {
                "MALLOC_PERTURB_": str(fill),
                "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
            }
        execution, command = self.execute(
            self.runner_arguments(pipeline.runner), self.runner_limits, ir, environment
        )
        # The runner explains its refusals. A bare exit status is the program's own.
        refused = execution.exit_code == 1 and bool(execution.errors)
        failure = None
        if execution.limit or execution.signal_name or refused:
            name = Path(self.toolchain.tools.runner).name
            subject = name if refused else f"the run under {name}"
            failure = failure_of(execution, self.runner_limits, len(pipeline.stages), subject)
        return Run(execution.output, failure, command, fill)

    def runner_arguments(self, runner: Runner) -> list[str]:
        return [self.toolchain.tools.runner, *runner.arguments(self.toolchain.tools.libraries)]

    def execute(
        self,
        arguments: Sequence[str],
        limits: Limits,
        stdin: bytes,
        environment: Mapping[str, str] | None = None,
    ) -> tuple[Execution, Command]:
        tools = self.toolchain.tools
        variables = {"LD_LIBRARY_PATH": ":".join(tools.library_dirs), **(environment or {})}
        execution = self.sandbox.run(
            arguments, limits, stdin=stdin, mounts=tools.mounts, environment=variables
        )
        errors = readable(execution.errors)
        seconds = round(execution.seconds, 4)
        return execution, Command(tuple(arguments), variables, execution.exit_code, errors, seconds)
