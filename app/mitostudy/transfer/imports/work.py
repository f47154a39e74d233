"""The worker's side of an import: reading its files, and carrying it out in one transaction."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, clock
from mitostudy.core.database import lock, transaction
from mitostudy.core.jobs import Running, Superseded
from mitostudy.core.pages import counted
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import UNCOUNTED, LabelSet, Origin
from mitostudy.slides import store
from mitostudy.slides.tables import Case
from mitostudy.studies import cases
from mitostudy.studies.tables import Study
from mitostudy.transfer.imports import outside_study, parsing
from mitostudy.transfer.imports.choices import Choices, Kind
from mitostudy.transfer.imports.plan import Plan
from mitostudy.transfer.imports.planning import Draft
from mitostudy.transfer.imports.tables import Import

_CHANGED = "The cases or the study have changed since you accepted. Nothing was imported: look at it again."


def _subject(db: Session, job: Running, *, locked: bool = False) -> Import:
    row = db.get(Import, job.subject_id, with_for_update={"key_share": True} if locked else None)
    if row is None or row.done_at:
        raise Superseded
    return row


def read(job: Running) -> None:
    with transaction(writes=False) as db:
        row = _subject(db, job)
    name = f"contents-{job.id}.npz"
    parsing.contents_from_files(job, row).save(row.folder / name)
    with job.ending() as db:
        _subject(db, job, locked=True).contents = name


def _account(row: Import, plan: Plan) -> str:
    """Without the files' names, which may be those of patients or raters."""
    kinds = ", ".join(sorted({file.format for file in plan.files if file.format}))
    files = counted(sum(not file.leave_out for file in plan.files), "file")
    left_out = "; ".join(f"{count:,} {reason}" for reason, count in plan.left_out.items())
    return f"Import {row.id}: {counted(plan.marks, 'mark')} from {files} ({kinds})." + (
        f" Left out: {left_out}." if left_out else ""
    )


def _make_label_set(draft: Draft, account: str) -> LabelSet:
    db, selection = draft.db, draft.selection
    uncounted = sorted({one.to for own in selection.classes_by_phase.values() for one in own if not one.counts})
    recipe = {"import_id": draft.row.id, "candidates": draft.choices.kind is Kind.CANDIDATES, UNCOUNTED: uncounted}
    label_set = labelsets.begin(db, draft.owner, draft.name, Origin.IMPORT, account, recipe)
    points = {key.case_id: [CasePoint(*mark) for mark in marks] for key, marks in selection.marks()}
    # Another tool's scores can be below zero, and none of them is a reason not to count.
    label_set.min_score = min((p.score for own in points.values() for p in own if p.score is not None), default=None)
    labelsets.freeze(db, label_set, points)
    return label_set


def _make_reads(draft: Draft, plan: Plan) -> Study:
    db, phases = draft.db, {phase.to: phase.phh3 for phase in draft.phases}
    study = draft.study or outside_study.begin(db, draft.owner, draft.name, phases, draft.selection)
    if draft.has_shared_positions:
        study.notice = outside_study.SHARED_NOTICE
    people = zip(draft.people, draft.contents.index.people, strict=True)
    experience = {entry.to: person.experience for entry, person in people if person.experience}
    codes = outside_study.add_reads(db, study, phases, draft.selection, draft.cases, experience)
    for person in plan.people:
        person.code = None if person.leave_out else codes.get(person.to)
    return study


def _hold_cases(draft: Draft) -> None:
    """Until the commit they keep their regions, and another import of the same marks waits."""
    planned = {case.id: (case.region, case.he_state) for case in draft.cases}
    held = cases.locked(draft.db, select(Case).where(Case.id.in_(planned)))
    if {case.id: (case.region, case.he_state) for case in held} != planned:
        raise InputError(_CHANGED)


def carry_out(job: Running) -> None:
    with job.ending() as db:
        row = _subject(db, job, locked=True)
        if row.digest is None:
            raise InputError("The import was changed after it was accepted.")
        if study := db.get(Study, Choices.model_validate(row.choices).study_id or 0):
            lock(db, study)
        draft = Draft.of(db, db.get_one(Person, row.owner_id), row)
        _hold_cases(draft)
        plan = draft.plan()
        if plan.questions or draft.selection.digest != row.digest:
            raise InputError(" ".join([_CHANGED, *(question.message for question in plan.questions)]))
        account = _account(row, plan)
        if plan.repeats:
            twin = db.get_one(Import, plan.repeats)
            row.label_set_id, row.study_id = twin.label_set_id, twin.study_id
            account = f"Import {row.id} repeats import {twin.id}, and added nothing."
        elif plan.kind is Kind.STUDY:
            row.study_id = _make_reads(draft, plan).id
        else:
            row.label_set_id = _make_label_set(draft, account).id
        if row.study_id and not plan.repeats:
            account += (
                f" Reads: {plan.reads:,}, of which {plan.empty_reads:,} are empty; {plan.missing_reads:,} missing."
            )
        audit.record(db, row.owner_id, "marks imported", account, study_id=row.study_id)
        row.done_at, row.plan, row.contents = clock.now(), plan.model_dump(mode="json"), None
        store.discard(db, row.folder)


def failed(_db: Session, _import_id: int, _reason: str) -> None:
    """An import's state and error are read from its job."""
