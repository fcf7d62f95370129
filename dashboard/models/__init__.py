from dashboard.models.bisections import Bisection, Probe
from dashboard.models.cases import Case, Report, Revision, Side
from dashboard.models.commits import Commit
from dashboard.models.explanations import Explanation, Reduction, Step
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
    "Explanation",
    "Job",
    "Output",
    "Pipeline",
    "Probe",
    "Reduction",
    "Report",
    "Result",
    "Revision",
    "Side",
    "Step",
    "Toolchain",
    "Variant",
    "Verdict",
]
