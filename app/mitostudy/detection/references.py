"""A separate study's consensus sets, for an experiment to be scored on."""

from mitostudy import agreement
from mitostudy.detection.experiment import Reference
from mitostudy.exchange.marks import Marks


def study_references(marks: Marks, settings: agreement.Settings | None = None) -> list[Reference]:
    """Each phase's consensus, and the same at every threshold of the sweep that the phase has raters enough for."""
    settings = settings or agreement.Settings()
    references = []
    for phase in marks.phases:
        references.append(Reference(phase, agreement.consensus(marks, phase, settings).points))
        for min_raters in settings.sweep:
            at_threshold = agreement.Settings(settings.radius_um, min_raters, settings.labels)
            if points := agreement.consensus(marks, phase, at_threshold).points:
                references.append(Reference(phase, points, min_raters))
    return references
