"""This feature's jobs, as the worker runs them."""

from mitostudy.core.jobs import JobKind
from mitostudy.slides import cutting, opening, preparation

KINDS = {
    preparation.UNPACK: JobKind(opening.unpack, opening.failed),
    preparation.INSPECT: JobKind(opening.inspect, opening.failed),
    preparation.CUT_HE: JobKind(cutting.cut_he, cutting.he_failed),
    preparation.CUT_PHH3: JobKind(cutting.cut_phh3, cutting.phh3_failed),
}
