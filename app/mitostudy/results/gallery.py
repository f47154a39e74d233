"""An analysis cell by cell: its clusters with their votes, and one case with every rater's marks."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Select, func, or_, select, true
from sqlalchemy.orm import Session

from mitostudy.core.inputs import Id, Output
from mitostudy.results import analyses
from mitostudy.results.annotations import marking_phases, stored_marks
from mitostudy.results.tables import Analysis, Cluster
from mitostudy.studies import members
from mitostudy.studies.tables import Study, StudyCase

Kind = Literal["disputed", "gained", "lost", "consensus", "all"]
Phases = Annotated[
    str, Field(pattern=r"^[0-9]{1,2}(-[0-9]{1,2})?$", description="One phase by its number, `1`, or two, `1-2`.")
]

_KINDS: dict[Kind, ColumnElement[bool]] = {
    "disputed": Cluster.disputed.is_(True),
    "gained": Cluster.gained.is_(True),
    "lost": Cluster.lost.is_(True),
    "consensus": or_(Cluster.is_figure_earlier, Cluster.is_figure_later),
    "all": true(),
}


class Votes(Output):
    phase: str
    votes: int
    is_figure: bool


class ClusterOut(Output):
    id: int
    case_id: int
    x: float = Field(description="In case pixels.")
    y: float
    raters: int = Field(description="How many finished the case, in both phases where there are two.")
    phases: list[Votes]
    disputed: bool = Field(description="In some phase a quarter or more of the raters marked it, and as many did not.")
    gained: bool = Field(description="A consensus figure of the later phase only.")
    lost: bool = Field(description="A consensus figure of the earlier phase only.")


@dataclass(frozen=True)
class Scope:
    """One phase, or two on the reads that they share; and its number of clusters of each kind."""

    key: str
    names: list[str]
    counts: dict[Kind, int]


def _of_case(case_id: Id | None) -> ColumnElement[bool]:
    return Cluster.case_id == case_id if case_id else true()


def scopes(db: Session, study: Study, analysis: Analysis, case_id: Id | None) -> list[Scope]:
    """Those that have any cluster, pairs of phases first."""
    counts = (func.count().filter(kind, _of_case(case_id)) for kind in _KINDS.values())
    by_scope = select(Cluster.earlier, Cluster.later, *counts).where(Cluster.analysis_id == analysis.id)
    by_scope = by_scope.group_by(Cluster.earlier, Cluster.later)
    found = []
    for earlier, later, *numbers in db.execute(by_scope.order_by(Cluster.earlier == Cluster.later, Cluster.earlier)):
        places = sorted({earlier, later})
        key, names = "-".join(str(place + 1) for place in places), [study.phases[place].name for place in places]
        found.append(Scope(key, names, dict(zip(_KINDS, numbers, strict=True))))
    return found


def clusters_of(analysis: Analysis, phases: Phases | None, kind: Kind, case_id: Id | None) -> Select[Cluster]:
    chosen = select(Cluster).where(Cluster.analysis_id == analysis.id, _KINDS[kind], _of_case(case_id))
    if phases is None:
        return chosen
    places = [int(number) - 1 for number in phases.split("-")]
    return chosen.where(Cluster.earlier == places[0], Cluster.later == places[-1])


def shown(study: Study, cluster: Cluster) -> ClusterOut:
    by_place = {
        cluster.earlier: (cluster.votes_earlier, cluster.is_figure_earlier),
        cluster.later: (cluster.votes_later, cluster.is_figure_later),
    }
    phases = [
        Votes(phase=study.phases[place].name, votes=votes, is_figure=is_figure)
        for place, (votes, is_figure) in by_place.items()
    ]
    return ClusterOut.model_validate(vars(cluster) | {"phases": phases})


class LabelOut(Output):
    name: str
    colour: str
    counts: bool


class MarkOut(Output):
    x: float
    y: float
    label: int = Field(description="A place in the phase's `labels`.")


class FigureOut(Output):
    x: float
    y: float
    votes: int


class PhaseOfCase(Output):
    number: int
    name: str
    labels: list[LabelOut]
    marks: dict[str, list[MarkOut]] = Field(description="As they are now, by each rater who finished the case.")
    consensus: list[FigureOut] = Field(description="As the analysis found it.")


class CaseOut(Output):
    radius_um: float
    phases: list[PhaseOfCase]


def case_in(db: Session, study: Study, analysis: Analysis, case_id: int) -> CaseOut:
    options, codes = analyses.options_of(analysis), {rater.id: rater.code for rater in members.raters(db, study)}
    phases = {
        phase.id: PhaseOfCase(
            number=phase.position + 1,
            name=phase.name,
            labels=[LabelOut(name=one.name, colour=one.colour, counts=options.counts(one)) for one in phase.labels],
            marks={},
            consensus=[],
        )
        for phase in marking_phases(study)
    }
    for phase_id, member_id, _, x, y, label in stored_marks(db, study, StudyCase.case_id == case_id):
        own = phases[phase_id].marks.setdefault(codes[member_id], [])
        if x is not None:
            own.append(MarkOut(x=x, y=y, label=label))
    alone = clusters_of(analysis, None, "consensus", case_id).where(Cluster.earlier == Cluster.later)
    for figure in db.scalars(alone.order_by(Cluster.id)):
        phases[study.phases[figure.later].id].consensus.append(
            FigureOut(x=figure.x, y=figure.y, votes=figure.votes_later)
        )
    return CaseOut(radius_um=options.radius_in(study), phases=list(phases.values()))
