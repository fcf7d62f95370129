"""Does a piece of work in a process of its own.

The reference is Python, so a worker's threads would take turns at it. A process also gives all its
memory back, and can be stopped at once.
"""

import multiprocessing
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Concatenate, ParamSpec, TypeVar

from dashboard.domain.errors import InputError, PlatformError
from workers.engine import stopping
from workers.engine.bench import ToolchainBench
from workers.engine.clock import GLANCE_SECONDS

P = ParamSpec("P")
Answer = TypeVar("Answer")
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload([f"{__package__}.batches", f"{__package__}.examining"])


def apart(
    work: Callable[Concatenate[ToolchainBench, P], Answer],
    bench: ToolchainBench,
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> Answer:
    """Returns `work(bench, ...)`. The caller's bench keeps the toolchain from eviction meanwhile."""
    ours, theirs = _SERVER.Pipe()
    parts = bench.sandbox, bench.toolchain
    process = _SERVER.Process(target=_do, args=(theirs, work, parts, args, kwargs), daemon=True)
    with ours:
        with theirs:
            process.start()
        try:
            while not ours.poll(GLANCE_SECONDS):
                stopping.check()
            error, answer = ours.recv()
        except EOFError:
            raise PlatformError("A hunt's process died. Is the machine out of memory?") from None
        finally:
            ours.close()  # which tells it to end its tools, and itself
            process.join(4 * GLANCE_SECONDS)
            process.kill()
    if error:
        raise error
    bench.check_intact()
    return answer  # type: ignore[no-any-return]


class _UnwantedError(BaseException):
    pass


def _do(pipe: Connection, work: Callable[..., Any], parts: Any, args: Any, kwargs: Any) -> None:
    def check() -> None:
        if pipe.poll():  # nothing is ever sent this way, so the other end is closed
            raise _UnwantedError

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with stopping.when(check):
            pipe.send((None, work(ToolchainBench(*parts), *args, **kwargs)))
    except (_UnwantedError, BrokenPipeError):
        pass
    except (InputError, PlatformError, OSError) as error:
        pipe.send((error, None))
    except Exception as error:  # which may not pickle
        ours = RuntimeError(repr(error))
        ours.add_note(traceback.format_exc())
        pipe.send((ours, None))
