from dashboard.models.bisections import Bisection, Probe
from dashboard.models.cases import Case, Report, Revision, Side
from dashboard.models.commits import Commit
from dashboard.models.jobs import Job
from dashboard.models.pipelines import Pipeline
from dashboard.models.toolchains import Toolchain
from dashboard.models.variants import Variant
from dashboard.models.verdicts import Cell, Output, Result, Verdict

__all__ = [
    "Bisection",
    "Case",
    "Cell",
    "Commit",
    "Job",
    "Output",
    "Pipeline",
    "Probe",
    "Report",
    "Result",
    "Revision",
    "Side",
    "Toolchain",
    "Variant",
    "Verdict",
]
