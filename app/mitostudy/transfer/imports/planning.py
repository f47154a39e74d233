"""From an import's contents and choices to its plan. The preview and the worker both start here."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.errors import Conflict
from mitostudy.core.pages import counted
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet
from mitostudy.slides.tables import Case
from mitostudy.studies.protocol import MOST_LABELS, MOST_PHASES
from mitostudy.studies.tables import Study
from mitostudy.transfer.imports import naming, outside_study
from mitostudy.transfer.imports.choices import Choices, Kind
from mitostudy.transfer.imports.contents import Contents
from mitostudy.transfer.imports.library import Library
from mitostudy.transfer.imports.placing import Placing, some
from mitostudy.transfer.imports.plan import (
    CaseOut,
    FileOut,
    FileQuestion,
    Mapped,
    PersonOut,
    PhaseOut,
    Plan,
    Question,
    RenamedOut,
)
from mitostudy.transfer.imports.selection import OUTSIDE, ReadKey, Selection
from mitostudy.transfer.imports.tables import Import

KINDS = {
    Kind.LABEL_SET.value: "A label set: one set of points, to train on or to score raters against",
    Kind.CANDIDATES.value: "Candidates: points, with their scores, for raters to judge in a review",
    Kind.STUDY.value: "A finished study: each rater's own marks, for the agreement between them",
}
UNMARKED = {"empty": "Read and found empty: a count of zero", "missing": "Not read: missing, and never a zero"}
_VOTES = FileQuestion(
    key="votes",
    message="Several people voted on the same points. Which class does a point get?",
    choices={"agreed": "The one that they agreed on", "each": "That of the person whom I keep"},
)


def contents_of(row: Import) -> Contents:
    assert row.contents
    try:
        return Contents.load(row.folder / row.contents)
    except FileNotFoundError:
        raise Conflict("This draft's files are not on the server any more. Discard it, and send them again.") from None


@dataclass(frozen=True)
class Draft:
    """An import whose files have been read, as its choices and its owner's cases now stand."""

    db: Session
    owner: Person
    row: Import
    choices: Choices
    contents: Contents
    library: Library
    study: Study | None
    present: naming.Present | None
    placing: Placing
    people: list[RenamedOut]
    phases: list[PhaseOut]
    selection: Selection

    @classmethod
    def of(cls, db: Session, owner: Person, row: Import) -> Draft:
        choices, contents, library = Choices.model_validate(row.choices), contents_of(row), Library(db, owner)
        studies = outside_study.imported_studies(owner).where(Study.id == choices.study_id)
        study = db.scalar(studies) if choices.kind is Kind.STUDY else None
        present = outside_study.present_in(db, study) if study else None
        placing, index = Placing(contents, choices, library), contents.index
        people, phases = naming.people_of(index, choices, present), naming.phases_of(index, choices, present)
        names = (phases, people, naming.classes_of(index, choices, present))
        selection = Selection(contents, choices, placing, names, present)
        naming.settle_stains(phases, choices, present, selection.classes_by_phase)
        return cls(db, owner, row, choices, contents, library, study, present, placing, people, phases, selection)

    @property
    def name(self) -> str:
        if self.study:
            return self.study.title
        return self.choices.name or PurePosixPath(next(iter(self.row.files))).stem[:200] or f"Import {self.row.id}"

    @cached_property
    def cases(self) -> list[Case]:
        """Those with a finished read, by name."""
        read = {key.case_id for key in self.selection.reads}
        return [target.cases[0] for case_id, target in self.library.cases.items() if case_id in read]

    def earlier_twin(self) -> Import | None:
        """The import that brought these very marks, if what it made is still there."""
        done = select(Import).where(Import.owner_id == self.owner.id, Import.done_at.is_not(None))
        twins = done.where(Import.study_id == self.study.id) if self.study else done
        if self.db.scalar(twins.limit(1)) is None:
            return None
        return self.db.scalar(twins.where(Import.digest == self.selection.digest).order_by(Import.id).limit(1))

    def plan(self) -> Plan:
        selection, files = self.selection, self._files()
        reads, marks = Counter[int](), Counter[int]()
        for key, count in zip(selection.reads, selection.marks_by_read, strict=True):
            reads[key.case_id] += 1
            marks[key.case_id] += count
        questions = list(self._of_mapping(files))
        twin = None if questions else self.earlier_twin()
        return Plan(
            kind=self.choices.kind,
            name=self.name,
            questions=questions or ([] if twin else list(self._of_outcome())),
            warnings=list(self._warnings()),
            repeats=twin.id if twin else None,
            marks_in_files=len(self.contents.read),
            marks=marks.total(),
            left_out=+selection.left_out,
            reads=len(selection.reads),
            empty_reads=selection.marks_by_read.count(0),
            missing_reads=selection.missing,
            files=files,
            images=self.placing.images,
            people=[PersonOut(**dict(one)) for one in self.people],
            phases=self.phases,
            classes=list(selection.classes),
            cases=[
                CaseOut(case_id=one.id, name=one.name, reads=reads[one.id], marks=marks[one.id]) for one in self.cases
            ],
        )

    def _files(self) -> list[FileOut]:
        answered = {one.name for one in self.choices.files if _VOTES.key in one.answers}
        return [
            file.model_copy(update={"question": _VOTES})
            if file.shared_positions and self.selection.mixed_cases and file.name not in answered
            else file
            for file in self.contents.index.files
        ]

    def _of_mapping(self, files: Sequence[FileOut]) -> Iterator[Question]:
        choices, selection = self.choices, self.selection
        if unread := [file for file in files if file.error or file.question]:
            first = unread[0].error or (unread[0].question and unread[0].question.message)
            yield Question(
                field="files", message=f"Answer for, or leave out, {some([f.name for f in unread])}. {first}"
            )
        if choices.kind is None:
            yield Question(field="kind", message="What shall these marks become?", choices=KINDS)
        elif choices.kind is Kind.STUDY and choices.study_id and not self.study:
            yield Question(field="study_id", message="You have no such imported study. Only those can be added to.")
        lists: dict[str, Sequence[Mapped]] = {
            "images": self.placing.images,
            "people": self.people,
            "phases": self.phases,
            "classes": selection.classes,
        }
        for field, entries in lists.items():
            if undecided := [entry for entry in entries if entry.problem]:
                message = f"Decide on the {field} {some([one.name for one in undecided])}. {undecided[0].problem}"
                yield Question.model_validate({"field": field, "message": message})
        yield from self.placing.questions()
        if selection.mixed_cases:
            names = some([case.name for case in self.cases if case.id in selection.mixed_cases])
            message = (
                f"A label set would get the marks of several people or phases on {names}. Leave out all but one, or "
                "give them one name to pool their marks. For their consensus, import them as a study."
            )
            yield Question(field="people" if len(self.people) > 1 else "phases", message=message)
        elif selection.pooled and choices.kind in (Kind.LABEL_SET, Kind.STUDY) and not choices.pool_files:
            message = (
                f"Several files have different marks for {self._some_reads(selection.pooled)}. If they are parts of "
                "one read, put them together. If they are other phases, raters or versions, import them one by one."
            )
            yield Question(field="pool_files", message=message)
        if selection.unmarked and choices.kind and not (choices.unmarked or self.contents.index.lists_every_read):
            yield Question(field="unmarked", message=self.unmarked_in_words(), choices=UNMARKED)

    def _some_reads(self, reads: Collection[ReadKey]) -> str:
        first = min(reads)
        case = f"“{self.db.get_one(Case, first.case_id).name}”"
        if self.choices.kind is not Kind.STUDY:
            return f"{counted(len(reads), 'case')}, such as {case}"
        return f"{counted(len(reads), 'read')}, such as that of {case} by {first.rater} in “{first.phase}”"

    def unmarked_in_words(self) -> str:
        return f"The files have no marks for {self._some_reads(self.selection.unmarked)}. What does that mean?"

    def _of_outcome(self) -> Iterator[Question]:
        """What can be told only once all is mapped."""
        selection, present = self.selection, self.present
        if selection.left_out[OUTSIDE] and not any(selection.marks_by_read):
            yield Question(
                field="plane", message="Every mark lies outside the cases. Check the images, and what x and y count."
            )
        elif not selection.reads:
            yield Question(
                field="images", message="There is nothing to import: no finished read is of a case of yours."
            )
        by_phase = selection.classes_by_phase
        for phase, classes in by_phase.items():
            labels = {(one.to, one.counts) for one in classes} | set(
                present.phases.get(phase, {}).items() if present else ()
            )
            if torn := [name for name, uses in Counter(name for name, _ in labels).items() if uses > 1]:
                message = f"The label “{torn[0]}” would both count and not count. Give the two their own labels."
                yield Question(field="classes", message=message)
            elif self.choices.kind is Kind.STUDY and len(labels) + (not any(one[1] for one in labels)) > MOST_LABELS:
                message = (
                    f"A phase has at most {MOST_LABELS} labels. Give several classes one label, or leave some out."
                )
                yield Question(field="classes", message=message)
        if len({*by_phase, *(present.phases if present else ())}) > MOST_PHASES:
            yield Question(field="phases", message=f"A study has at most {MOST_PHASES} phases. Leave some out.")
        if present and (again := sorted(present.reads.intersection(selection.reads))):
            message = (
                f"The study has {len(again):,} of these reads already, such as one by {again[0][1]} in "
                f"“{again[0][0]}”, and a finished read is never changed. Give the phase a new name, or leave those out."
            )
            yield Question(field="phases", message=message)
        same_name = labelsets.readable_label_sets(self.owner).where(LabelSet.name == self.name)
        if self.choices.kind is not Kind.STUDY and self.db.scalar(same_name):
            yield Question(
                field="name", message=f"You have a label set called “{self.name}” already. Give another name."
            )

    def _warnings(self) -> Iterator[str]:
        yield from self.placing.warnings()
        if outside := self.selection.left_out[OUTSIDE]:
            names = some([image.name for image in self.placing.images if image.outside])
            yield f"Outside the cases, and so left out: {counted(outside, 'mark')}, on {names}."
        if self.selection.has_scores and self.choices.kind in (Kind.LABEL_SET, Kind.STUDY):
            yield "The marks have scores, which only candidates keep. Here a mark is taken whatever its score."
        if self.choices.kind is Kind.STUDY and self.has_shared_positions:
            yield "These people voted on the same points, so they agree more than raters who each search alone."

    @property
    def has_shared_positions(self) -> bool:
        return any(file.shared_positions for file in self.contents.index.files)
