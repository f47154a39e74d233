"""Rule 1's last exception: a rater's own results, once the study is closed and its organiser allows it."""

from pydantic import Field
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, clock
from mitostudy.core.database import lock, transaction
from mitostudy.core.errors import Conflict, NotFound
from mitostudy.core.inputs import Output
from mitostudy.results import analyses
from mitostudy.results.headlines import Headlines, Mean, PhaseHeadlines, RaterScore
from mitostudy.studies.access import rater_in
from mitostudy.studies.tables import Study, StudyState

# From the mean of two, one rater could work out the other's figure.
FEWEST_IN_A_MEAN = 3


class GroupMeans(Output):
    f1: float | None
    precision: float | None
    recall: float | None


class OwnPhase(Output):
    name: str
    own: RaterScore | None = Field(description="None if none of your reads in this phase could be scored.")
    group: GroupMeans = Field(description=f"Each is None unless it is over {FEWEST_IN_A_MEAN} raters or more.")


class OwnResults(Output):
    phases: list[OwnPhase]


def set_shared(db: Session, study: Study, actor: Person, *, shared: bool) -> None:
    lock(db, study)
    if study.state is not StudyState.CLOSED:
        raise Conflict("Raters can be shown their results only once the study is closed for good.")
    if shared != (study.results_shared_at is not None):
        study.results_shared_at = clock.now() if shared else None
        action = "own results shown to raters" if shared else "own results hidden from raters"
        audit.record(db, actor.id, action, study.title, study_id=study.id)
    if shared:
        analyses.request(db, study, actor)


def _own_phase(name: str, phase: PhaseHeadlines, code: str) -> OwnPhase:
    def of_enough(score: Mean) -> float | None:
        return score.mean if score.n >= FEWEST_IN_A_MEAN else None

    group = GroupMeans(f1=of_enough(phase.f1), precision=of_enough(phase.precision), recall=of_enough(phase.recall))
    return OwnPhase(name=name, own=phase.raters.get(code), group=group)


def own_results(person: Person, study_id: int) -> tuple[Study, OwnResults | None]:
    """The results are None while they are being computed."""
    with transaction(writes=False) as db:
        rater = rater_in(db, person, study_id)
        study = rater.study
    if study.state is not StudyState.CLOSED or study.results_shared_at is None:
        raise NotFound("The organiser has not shared the results of this study.")
    try:
        analysis = analyses.Awaited(study_id, None).look()
    except Conflict:
        # Why it failed may name a case.
        raise Conflict("The results could not be computed. Please tell the organiser.") from None
    if analysis is None:
        return study, None
    phases = Headlines.model_validate(analysis.headlines).phases
    return study, OwnResults(phases=[_own_phase(name, phase, rater.code) for name, phase in phases.items()])
