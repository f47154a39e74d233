"""Stored cases and label sets, as the detection library takes them. It knows each case by `seen.keys_of`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.database import lock
from mitostudy.detection import cases as library
from mitostudy.detection.record import SeenCase
from mitostudy.detection.settings import Architecture
from mitostudy.detection.splits import Patients, patients_by_slide, same_patient_key
from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats, Pixels
from mitostudy.imaging.region import Region
from mitostudy.labelsets import labelsets, seen
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import LabelSet
from mitostudy.slides.pyramids import open_pyramid
from mitostudy.slides.tables import Case, HeState, Phh3State
from mitostudy.studies.access import organised_by
from mitostudy.studies.cases import names
from mitostudy.studies.tables import Study, StudyCase

_NAME_IN_A_BUNDLE = re.compile(r"case-([0-9]{4,9})")


def in_studies_of(person: Person) -> Select[StudyCase]:
    return select(StudyCase).where(StudyCase.study_id.in_(organised_by(person).with_only_columns(Study.id)))


def visible_cases(person: Person) -> Select[Case]:
    """Their own, and those of the studies that they organise."""
    shared = in_studies_of(person).with_only_columns(StudyCase.case_id)
    return select(Case).where(or_(Case.owner_id == person.id, Case.id.in_(shared)))


def check_cases(cases: Sequence[Case], architectures: Iterable[Architecture], field: str | None = None) -> None:
    if unready := [case for case in cases if case.he_state is not HeState.READY]:
        raise InputError(f"These cases are not ready yet: {names(unready)}.", field)
    lacking = [case for case in cases if case.phh3_state is not Phh3State.READY]
    for architecture in architectures:
        if architecture.needs_phh3 and lacking:
            raise InputError(
                f"{architecture.title} reads both stains, but there is no registered PHH3 for {names(lacking)}. "
                "Attach one, or choose FCOS, which reads the H&E alone.",
                field,
            )


def to_train_on(db: Session, person: Person, label_set_id: int, field: str) -> tuple[LabelSet, list[Case]]:
    """A label set gives its points and no right to the tissue, which training reads."""
    label_set = labelsets.get_frozen(db, person, label_set_id)
    lock(db, label_set)
    cases = [case for case, _ in labelsets.cases_of(db, label_set)]
    visible = set(db.scalars(visible_cases(person).with_only_columns(Case.id)))
    if any(case.id not in visible for case in cases):
        raise InputError(f"“{label_set.name}” has cases that are not yours, and in no study that you organise.", field)
    return label_set, cases


def patients_of(db: Session, cases: Sequence[Case], *label_sets: library.Labels) -> Patients:
    """A patient goes by the key of their first case, since a model's file lists them and may be passed on."""
    keys, firsts = seen.keys_of(db, cases), dict[str, str]()
    entered = {
        keys[case.id]: firsts.setdefault(same_patient_key(case.patient), keys[case.id]) if case.patient else None
        for case in sorted(cases, key=lambda case: case.id)
    }
    return patients_by_slide(entered, {key: key.partition("-")[0] for key in entered}, *label_sets)


def with_bundled_cases(db: Session, person: Person, known: Sequence[SeenCase]) -> list[SeenCase]:
    """A model that was trained elsewhere on a dataset bundle knows this server's cases by their ids."""
    ids = {int(match[1]) for case in known if (match := _NAME_IN_A_BUNDLE.fullmatch(case.name))}
    bundled = [case for case in db.scalars(visible_cases(person)) if case.id in ids] if ids else []
    return [*known, *(SeenCase(key, None) for key in seen.keys_of(db, bundled).values())]


def case_xy_of(points: Sequence[CasePoint]) -> Floats:
    return np.array([point[:2] for point in points], np.float64).reshape(-1, 2)


def labels_of(db: Session, label_set: LabelSet) -> library.Labels:
    keys = seen.keys_of(db, [case for case, _ in labelsets.cases_of(db, label_set)])
    return {keys[case_id]: case_xy_of(points) for case_id, points in labelsets.figures_of(db, label_set).items()}


@dataclass(frozen=True)
class _StoredScan:
    """Opened when it is read, so that a thousand cases do not hold two thousand files open."""

    name: str

    def read(self, scan_region: Region, /) -> Pixels:
        return open_pyramid(self.name).read(scan_region)


def _for_library(key: str, case: Case, patient: str | None) -> library.Case:
    assert case.he_pyramid
    phh3 = _StoredScan(case.phh3_pyramid) if case.phh3_pyramid and case.phh3_state is Phh3State.READY else None
    region = Region(case.margin, case.margin, case.width, case.height)
    return library.Case(key, _StoredScan(case.he_pyramid), phh3, region, case.mpp_x, case.mpp_y, patient)


@dataclass(frozen=True)
class Material:
    """The cases of a job, by key."""

    stored: Mapping[str, Case]
    cases: Sequence[library.Case]

    @classmethod
    def of(cls, db: Session, keys: Collection[str], kind: Architecture, patients: Patients | None = None) -> Material:
        stored = seen.cases_by_key(db, set(keys))
        if len(stored) < len(keys):
            raise InputError("One of its cases has been deleted or cut anew. Delete this, and start another.")
        check_cases(list(stored.values()), [kind])
        return cls(stored, [_for_library(key, stored[key], (patients or {}).get(key)) for key in keys])

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(seen.KEY.sub(lambda key: self._name(key[0]), error.message)) from error

    def _name(self, key: str) -> str:
        return self.stored[key].name if key in self.stored else key
