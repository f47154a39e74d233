"""This feature's jobs, as the worker runs them."""

from mitostudy.core.jobs import JobKind
from mitostudy.results import analyses, computing

KINDS = {analyses.ANALYSE: JobKind(computing.analyse, computing.failed)}
