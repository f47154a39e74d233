"""The README of a dataset bundle."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from jinja2 import Environment, StrictUndefined

from mitostudy.core import clock
from mitostudy.core.assets import TEMPLATES
from mitostudy.labelsets.tables import LabelSet, Origin
from mitostudy.slides.tables import Case, Phh3State
from mitostudy.studies.tables import Study

_ORIGINS = {
    Origin.CONSENSUS: "The consensus of several raters.",
    Origin.RATER: "The marks of one rater.",
    Origin.IMPORT: "Made with another tool and imported. How they were made is not known here.",
    Origin.DETECTOR: "A model's detections. They are model-labelled: no person has checked them.",
    Origin.REVIEW: "The candidates that raters accepted in a blind review. A figure that was no candidate is missing.",
}


def _origin(label_set: LabelSet, study: Study | None) -> str:
    """Any other description may hold the name of a file that was imported."""
    if study and label_set.origin in (Origin.CONSENSUS, Origin.RATER):
        return label_set.description
    return f"{_ORIGINS[label_set.origin]} {study.notice if study and study.notice else ''}".strip()


def _span(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.3g}" for value in (min(values), max(values))))


def write(
    label_set: LabelSet,
    study: Study | None,
    cases: Sequence[Case],
    figures: Mapping[int, int],
    patients: Mapping[int, str],
    columns: Sequence[str],
) -> str:
    """`figures` and `patients` are by case id."""
    card = (TEMPLATES / "exports/data_card.md").read_text(encoding="utf-8")
    markdown = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    return markdown.from_string(card).render(
        label_set=label_set,
        origin=_origin(label_set, study),
        has_protocol=study is not None,
        n_cases=len(cases),
        n_with_phh3=sum(case.phh3_state is Phh3State.READY for case in cases),
        n_accepted=sum(case.phh3_state is Phh3State.READY and case.accepted_at is not None for case in cases),
        n_patients=len({patients[case.id] for case in cases if case.id in patients}),
        n_without_patient=sum(case.id not in patients for case in cases),
        n_figures=sum(figures[case.id] for case in cases),
        n_negative=sum(not figures[case.id] for case in cases),
        area_mm2=sum(case.area_mm2 for case in cases),
        mpp=_span([mpp for case in cases for mpp in (case.mpp_x, case.mpp_y)]),
        has_margin=any(case.margin for case in cases),
        columns=columns,
        version=version("mitostudy"),
        date=clock.now().date(),
    )
