"""Deleting a study with all that its raters did, and the cases and slides that nothing else uses."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from pydantic import BaseModel, Field
from sqlalchemy import Select, Table, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from mitostudy.accounts.people import PASSWORD_MAIL
from mitostudy.accounts.tables import Person
from mitostudy.core import audit, jobs
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict
from mitostudy.core.jobs import Job
from mitostudy.core.mail import Mail
from mitostudy.core.pages import counted
from mitostudy.detectors.tables import Experiment
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet, LabelSetState
from mitostudy.operations import dependents
from mitostudy.operations.job_subjects import KINDS
from mitostudy.reading.tables import Assignment, Mark, Read
from mitostudy.results import references
from mitostudy.results.tables import Analysis
from mitostudy.slides import cases, preparation, slides, store
from mitostudy.slides.access import readable_cases, readable_slides
from mitostudy.slides.tables import Case, Slide
from mitostudy.studies import cases as study_cases
from mitostudy.studies import exposure
from mitostudy.studies.tables import Member, Role, Study, StudyCase, StudyState
from mitostudy.transfer.imports.tables import Import

_STUDY, _CASE, _SLIDE = (cast(Table, kind.__table__) for kind in (Study, Case, Slide))


class Extent(BaseModel):
    """What a deletion takes."""

    raters: int
    marks: int
    analyses: int
    cases: int = Field(description="All of the study's. They stay, unless they are unused and you ask otherwise.")
    unused_cases: int = Field(description="Yours, and in no other study or label set.")
    unused_slides: int = Field(description="Those of the unused cases that no other case is made of.")


def _cases_of(study: Study) -> Select[int]:
    return select(StudyCase.case_id).where(StudyCase.study_id == study.id)


def _unused(db: Session, owner: Person, study: Study) -> tuple[Sequence[Case], Sequence[Slide]]:
    going = list(dependents.belonging(_STUDY, Study.id == study.id))
    own = readable_cases(owner).where(Case.id.in_(_cases_of(study)))
    free_cases = db.scalars(own.where(dependents.is_unused(_CASE, apart_from=going))).all()
    going.append((_CASE, Case.id.in_([case.id for case in free_cases])))
    slide_ids = {slide_id for case in free_cases for slide_id in (case.he_slide_id, case.phh3_slide_id) if slide_id}
    theirs = readable_slides(owner).where(Slide.id.in_(slide_ids))
    return free_cases, db.scalars(theirs.where(dependents.is_unused(_SLIDE, apart_from=going))).all()


def extent(db: Session, owner: Person, study: Study) -> Extent:
    def count(rows: Select[int]) -> int:
        return db.execute(select(func.count()).select_from(rows.subquery())).scalar_one()

    free_cases, free_slides = _unused(db, owner, study)
    return Extent(
        raters=count(select(Member.id).where(Member.study_id == study.id, Member.role == Role.RATER)),
        marks=count(select(Mark.seq).join(Read).join(Assignment).join(Member).where(Member.study_id == study.id)),
        analyses=count(select(Analysis.id).where(Analysis.study_id == study.id)),
        cases=count(_cases_of(study)),
        unused_cases=len(free_cases),
        unused_slides=len(free_slides),
    )


def hindrance(db: Session, study: Study) -> str | None:
    if study.state is StudyState.RUNNING:
        return "The study is running. Close it first, so that no rater is cut off in the middle of a case."
    if any(one.is_working for one in db.scalars(select(Experiment).where(Experiment.study_id == study.id))):
        return "An experiment is being scored on this study. Let it finish, or have it cancelled."
    return None


def delete_with_work(db: Session, row: Study | Import) -> None:
    """Also cancels the jobs of what goes, forgets their errors, which may quote it, and frees its files."""
    table = cast(Table, row.__table__)
    going, which = defaultdict(list), table.c.id == row.id
    for part, rows in dependents.belonging(table, which):
        going[part].append(rows)
    for kind, (_, subjects) in KINDS.items():
        if ways := going.get(subjects.table.__table__):
            for subject in db.scalars(select(subjects.table).where(or_(*ways)).with_for_update()).all():
                jobs.cancel(db, kind, subject.id)
                db.execute(update(Job).where(Job.kind == kind, Job.subject_id == subject.id).values(error=None))
                for path in subjects.files(subject):
                    store.discard(db, path)
    db.flush()
    dependents.delete_whole(db, table, which)


def _give_up_label_sets(db: Session, study: Study) -> None:
    for label_set in db.scalars(select(LabelSet).where(LabelSet.state == LabelSetState.MAKING)).all():
        if label_set.recipe.get("study_id") == study.id:
            lock(db, label_set)
            labelsets.failed(db, label_set.id, "Its study was deleted before it was made.")
            jobs.cancel(db, references.FREEZE, label_set.id)


def _thaw(db: Session, its_cases: Sequence[Case]) -> None:
    """A case may change again, as far as no other study holds it still."""

    def held_by(*states: StudyState) -> set[int]:
        holder = exists().where(StudyCase.case_id == Case.id, StudyCase.study_id == Study.id, Study.state.in_(states))
        return set(db.scalars(select(Case.id).where(Case.id.in_([case.id for case in its_cases]), holder)))

    launched, closed = held_by(StudyState.RUNNING, StudyState.CLOSED), held_by(StudyState.CLOSED)
    for case in its_cases:
        if case.id not in launched:
            case.he_frozen_at = case.phh3_frozen_at = None
        if case.id not in closed:
            case.description_frozen_at = None


def delete_study(db: Session, actor: Person, study: Study, title: str, *, with_cases: bool) -> None:
    """All or nothing. Label sets made from it stay with their owners, and its audit log stays in the database."""
    preparation.lock_owner(db, actor.id)
    lock(db, study)
    if title.split() != study.title.split():
        raise InputError("This is not the study's title. Type it exactly as it stands above.", "title")
    if reason := hindrance(db, study):
        raise Conflict(reason)
    # A rater's browser may still be handing in late changes, which it does under this lock.
    members = db.scalars(select(Member).where(Member.study_id == study.id).order_by(Member.id).with_for_update()).all()
    its_cases = study_cases.locked(db, select(Case).where(Case.id.in_(_cases_of(study))))
    taken = extent(db, actor, study)
    free_cases, free_slides = _unused(db, actor, study) if with_cases else ([], [])
    detail = [counted(taken.raters, "rater"), counted(taken.marks, "mark")]
    detail += [counted(len(free_cases), "case"), counted(len(free_slides), "slide")]
    audit.record(db, actor.id, "study deleted", f"{study.title}, with {', '.join(detail)}", study_id=study.id)

    have_seen = [Role.ORGANISER] if study.state is StudyState.DRAFT else Role
    exposure.remember_access(db, study, its_cases, *have_seen)
    _give_up_label_sets(db, study)
    db.execute(delete(Mail).where(Mail.kind != PASSWORD_MAIL, Mail.subject_id.in_([one.id for one in members])))
    delete_with_work(db, study)
    _thaw(db, its_cases)
    cases.delete(db, actor, free_cases)
    slides.delete(db, actor, free_slides)
