"""Asking for a label set from a study's marks. The worker freezes it, in `freezing`."""

from pydantic import BaseModel, Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, jobs
from mitostudy.core.inputs import Name
from mitostudy.core.pages import counted
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet, LabelSetCase, LabelSetState, Origin
from mitostudy.reading.tables import Assignment, Read
from mitostudy.results.annotations import marking_phases, of_finished_reads
from mitostudy.results.options import ConsensusOptions, checked_labels, label_names
from mitostudy.studies.tables import Member, Phase, Study, StudyCase

FREEZE = "freeze_study_marks"
CONSENSUS_LABEL = "Mitotic figure"


class NewLabelSet(ConsensusOptions):
    name: Name
    phase: Name = Field(description="The phase's name.")
    rater: Name | None = Field(None, description="A rater's code, for their marks. Without it: the consensus of all.")


class Recipe(BaseModel):
    study_id: int
    phase_id: int
    rater: str | None
    radius_um: float
    min_raters: int | None
    # Places among the phase's labels.
    labels: list[int]


def usable_in(study: Study, person: Person) -> Select[LabelSet]:
    """This person's label sets that can be a reference, because they have one of the study's cases."""
    shared = select(LabelSetCase.label_set_id).join(StudyCase, StudyCase.case_id == LabelSetCase.case_id)
    included = shared.where(
        StudyCase.study_id == study.id, StudyCase.excluded_at.is_(None), StudyCase.practice_id.is_(None)
    )
    return labelsets.readable_label_sets(person).where(
        LabelSet.state == LabelSetState.FROZEN, LabelSet.id.in_(included)
    )


def _phase_named(study: Study, name: str) -> Phase:
    phases = marking_phases(study)
    phase = next((phase for phase in phases if phase.name.casefold() == name.casefold()), None)
    if phase is None:
        raise InputError(
            f"There is no marking phase “{name}”. There are: {', '.join(p.name for p in phases)}.", "phase"
        )
    return phase


def _recipe(study: Study, phase: Phase, new: NewLabelSet) -> Recipe:
    if new.rater and (new.min_raters or new.radius_um):
        raise InputError("One rater's marks are taken as they are, with no k and no radius.", "min_raters")
    chosen = None if new.labels is None else checked_labels(new.labels, list(label_names(study)))
    labels = [label.position for label in phase.labels if (label.counts if chosen is None else label.name in chosen)]
    if not labels:
        raise InputError(f"Choose a label of “{phase.name}”: {', '.join(one.name for one in phase.labels)}.", "labels")
    return Recipe(
        study_id=study.id,
        phase_id=phase.id,
        rater=new.rater and new.rater.upper(),
        radius_um=new.radius_in(study),
        min_raters=new.k_in(study),
        labels=labels,
    )


def _require_reads(db: Session, study: Study, phase: Phase, recipe: Recipe) -> None:
    readers = of_finished_reads(study, select(func.count())).where(Assignment.phase_id == phase.id)
    if recipe.rater:
        if not db.scalar(readers.where(Member.code == recipe.rater)):
            raise InputError(f"{recipe.rater} has finished no case in “{phase.name}”.", "rater")
        return
    most = db.scalar(readers.group_by(Read.study_case_id).order_by(func.count().desc()).limit(1))
    if not most:
        raise InputError(f"No rater has finished a case in “{phase.name}”.", "phase")
    if (recipe.min_raters or 0) > most:
        raise InputError(f"No case of “{phase.name}” was finished by more than {counted(most, 'rater')}.", "min_raters")


def _description(study: Study, phase: Phase, recipe: Recipe) -> str:
    where = f"the phase “{phase.name}” of “{study.title}”"
    labels = ", ".join(f"“{phase.labels[place].name}”" for place in recipe.labels)
    notice = f" {study.notice.rstrip('.')}." if study.notice else ""
    if recipe.rater:
        return f"The marks of {recipe.rater} in {where}, labelled {labels}.{notice}"
    k = recipe.min_raters or "half of the other raters"
    return f"The consensus of {where}, within {recipe.radius_um:g} µm, with k = {k}, counting {labels}.{notice}"


def request(db: Session, study: Study, owner: Person, new: NewLabelSet) -> LabelSet:
    phase = _phase_named(study, new.phase)
    recipe = _recipe(study, phase, new)
    _require_reads(db, study, phase, recipe)
    origin, description = Origin.RATER if recipe.rater else Origin.CONSENSUS, _description(study, phase, recipe)
    label_set = labelsets.begin(db, owner, new.name, origin, description, recipe.model_dump())
    jobs.enqueue(db, FREEZE, label_set.id)
    audit.record(db, owner.id, "label set made", f"{new.name}: {description}", study_id=study.id)
    return label_set
