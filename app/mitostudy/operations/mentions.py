"""Takes a person's name and address out of text that people have typed."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Text, cast, false, or_, select, union, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from mitostudy.core.audit import AuditEntry
from mitostudy.core.errors import Conflict
from mitostudy.core.jobs import Job
from mitostudy.core.mail import Mail
from mitostudy.detectors.tables import Experiment, ExperimentRun, Model
from mitostudy.labelsets.tables import UNCOUNTED, LabelSet
from mitostudy.reading.tables import Assignment, Read
from mitostudy.results.tables import Analysis
from mitostudy.slides.tables import Case
from mitostudy.studies.tables import Member, Phase, Role, Study, StudyCase
from mitostudy.transfer.imports.planning import contents_of
from mitostudy.transfer.imports.tables import Import

_Place = tuple[tuple[InstrumentedAttribute[Any], ...], ColumnElement[bool]]
# A longer domain is somebody else's, but a rater's file may be called by their address.
_END_OF_ADDRESS = r"(?:(?!\.?[\w-])|(?=\.(?:csv|tsv|txt|xlsx|xml|json|geojson|ndpa|sqlite|zip)\b))"


@dataclass(frozen=True)
class Sought:
    email: str
    name: str
    person_id: int | None
    study_ids: Collection[int]
    # Goes into what stands in their place, since two label sets, say, may not end up with one name.
    number: int

    def replacements(self, *, is_near: bool) -> list[tuple[re.Pattern[str], str]]:
        """An address means one person anywhere. A name does so only near them, and a single word not even there."""
        address = re.compile(rf"(?<![\w.+-]){re.escape(self.email)}{_END_OF_ADDRESS}", re.IGNORECASE)
        found = [(address, f"[erased address {self.number}]")]
        words = self.name.split()
        if is_near and sum(any(map(str.isalpha, word)) for word in words) > 1:
            name = re.compile(r"(?<!\w)" + r"\s+".join(map(re.escape, words)) + r"(?!\w)", re.IGNORECASE)
            found.append((name, f"[erased name {self.number}]"))
        return found


def _owners(db: Session, sought: Sought) -> set[int]:
    """Whose things are near the person: their own, and those of their studies' organisers."""
    organisers = select(Member.person_id).where(Member.study_id.in_(sought.study_ids), Member.role == Role.ORGANISER)
    return set(filter(None, (sought.person_id, *db.scalars(organisers))))


def _places(db: Session, sought: Sought) -> Iterator[_Place]:
    """Columns of free text, and which of their rows are near the person."""
    studies, owners = sought.study_ids, _owners(db, sought)
    of_owners = AuditEntry.study_id.is_(None) & AuditEntry.actor_id.in_(owners)
    # Their own entries on a study that has been deleted are still there, as are its organisers'.
    once_in = select(AuditEntry.study_id).where(AuditEntry.actor_id == (sought.person_id or 0))
    yield (
        (AuditEntry.detail, AuditEntry.reason),
        or_(AuditEntry.study_id.in_(studies), AuditEntry.study_id.in_(once_in.correlate(None)), of_owners),
    )
    yield (Study.title, Study.notice, Study.consent), Study.id.in_(studies)
    yield (Phase.instructions, Phase.candidates_from), Phase.study_id.in_(studies)
    # An imported study's raters have, in place of an address, whatever the file called them.
    organised = select(Member.study_id).where(Member.person_id.in_(owners), Member.role == Role.ORGANISER)
    yield (Member.exposure, Member.email), Member.study_id.in_({*studies, *db.scalars(organised)})
    assignments = select(Assignment.id).join(Member).where(Member.study_id.in_(studies))
    yield (Read.comment, Read.late_comment), Read.assignment_id.in_(assignments)
    yield (Case.columns,), Case.owner_id.in_(owners)
    yield (LabelSet.name, LabelSet.description, LabelSet.recipe), LabelSet.owner_id.in_(owners)
    yield (Model.name, Model.description), Model.owner_id.in_(owners)
    # An experiment knows its label sets by their names, so they must change in step.
    is_own = Experiment.owner_id.in_(owners)
    yield (Experiment.name, Experiment.study_title, Experiment.plan), is_own
    yield (
        (ExperimentRun.label_set, ExperimentRun.result),
        ExperimentRun.experiment_id.in_(select(Experiment.id).where(is_own)),
    )
    yield (Import.files, Import.choices, Import.plan), Import.owner_id.in_(owners)
    yield (Job.error,), false()
    yield (Mail.error,), false()


def _without(value: Any, replacements: list[tuple[re.Pattern[str], str]]) -> Any:
    if isinstance(value, dict):
        # Points keep their labels, so a change to those that do not count would change a result.
        return {
            _without(key, replacements): part if key == UNCOUNTED else _without(part, replacements)
            for key, part in value.items()
        }
    if isinstance(value, list):
        return [_without(part, replacements) for part in value]
    if isinstance(value, str):
        for pattern, stand_in in replacements:
            value = pattern.sub(stand_in, value)
    return value


def _remove_from(db: Session, place: _Place, sought: Sought) -> list[int]:
    """The ids of the rows that changed. The search is in Python, as SQLite ignores the case of ASCII letters only."""
    columns, is_near = place
    replacements = {near: sought.replacements(is_near=near) for near in (False, True)}
    table = columns[0].class_
    changed = []
    has_text = or_(*(cast(column, Text) != "" for column in columns))
    for row_id, near, *values in db.execute(select(table.id, is_near, *columns).where(has_text)).all():
        cleaned = [_without(value, replacements[bool(near)]) for value in values]
        if changes := {column: new for column, old, new in zip(columns, values, cleaned, strict=True) if new != old}:
            db.execute(update(table).where(table.id == row_id).values(changes))
            changed.append(row_id)
    return changed


def draft_imports(db: Session, sought: Sought) -> list[Import]:
    """The person's own, and those that name them. A name cannot be struck out of the files that these still hold."""
    owners, found = _owners(db, sought), []
    for draft in db.scalars(select(Import).where(Import.done_at.is_(None)).order_by(Import.id).with_for_update()).all():
        texts = [draft.files, draft.choices]
        if draft.contents:
            with suppress(Conflict):
                texts.append(contents_of(draft).index.model_dump(mode="json"))
        replacements = sought.replacements(is_near=draft.owner_id in owners)
        if draft.owner_id == sought.person_id or _without(texts, replacements) != texts:
            found.append(draft)
    return found


def remove(db: Session, sought: Sought) -> set[int]:
    """Returns the studies whose reports may quote a text that has changed."""
    changed = {place[0][0].class_: _remove_from(db, place, sought) for place in _places(db, sought)}
    label_sets = changed[LabelSet]
    quoting: CompoundSelect[Any] = union(
        select(AuditEntry.study_id).where(AuditEntry.id.in_(changed[AuditEntry]), AuditEntry.is_deviation),
        select(Phase.study_id).where(Phase.id.in_(changed[Phase])),
        select(Member.study_id).where(Member.id.in_(changed[Member])),
        select(StudyCase.study_id).where(StudyCase.case_id.in_(changed[Case])),
        select(Analysis.study_id).where(Analysis.label_set_id.in_(label_sets) | Analysis.detection_id.in_(label_sets)),
    )
    return {*changed[Study], *db.scalars(quoting)}
