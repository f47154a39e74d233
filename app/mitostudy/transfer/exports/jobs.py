"""This feature's jobs, as the worker runs them."""

from mitostudy.core.jobs import JobKind

KINDS: dict[str, JobKind] = {}
