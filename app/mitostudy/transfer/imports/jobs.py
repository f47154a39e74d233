"""This feature's jobs, as the worker runs them."""

from mitostudy.core.jobs import JobKind
from mitostudy.transfer.imports import imports, work

KINDS = {
    imports.READ: JobKind(work.read, work.failed),
    imports.CARRY_OUT: JobKind(work.carry_out, work.failed),
}
