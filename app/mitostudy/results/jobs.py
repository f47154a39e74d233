"""This feature's jobs, as the worker runs them."""

from mitostudy.core.jobs import JobKind
from mitostudy.labelsets import labelsets
from mitostudy.results import analyses, computing, freezing, references

KINDS = {
    analyses.ANALYSE: JobKind(computing.analyse, computing.failed),
    references.FREEZE: JobKind(freezing.freeze, labelsets.failed),
}
