"""Which function does each kind of job."""

from collections.abc import Callable

from dashboard.models import Job
from dashboard.models.job_kinds import JobKind
from workers.jobs.context import Context

_Function = Callable[[Job, Context], None]
FUNCTIONS: dict[str, _Function] = {}


def does(kind: type[JobKind]) -> Callable[[_Function], _Function]:
    """Makes the decorated function the one that a worker calls for this kind."""

    def register(function: _Function) -> _Function:
        FUNCTIONS[kind.name] = function
        return function

    return register
