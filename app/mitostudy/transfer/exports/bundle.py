"""A label set with its images, to train on elsewhere. No name of a case, patient, file or person is in it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from tempfile import TemporaryFile

import numpy as np
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.errors import Conflict
from mitostudy.core.settings import settings
from mitostudy.detection import bundles
from mitostudy.detection.splits import patients_by_slide, same_patient_key
from mitostudy.detectors.material import visible_cases
from mitostudy.exchange import formats
from mitostudy.exchange.annotations import Image
from mitostudy.exchange.geometry import Geometry, Plane
from mitostudy.exchange.tables import csv_chunks
from mitostudy.imaging.tiles import Pyramid
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet
from mitostudy.slides.pyramids import pyramid_path
from mitostudy.slides.tables import Case, Phh3State
from mitostudy.studies import protocol_file
from mitostudy.studies.access import organised_by
from mitostudy.studies.tables import Study
from mitostudy.transfer.exports import archive, data_card, label_sets
from mitostudy.transfer.exports.choices import BundleAsked, PointsAsked, named
from mitostudy.transfer.exports.download import Export, pieces_of
from mitostudy.transfer.exports.marks import Source

File = tuple[str, Iterable[bytes]]

_CASE_COLUMNS = (
    *("case", "patient", "he", "phh3", "aligned", "mpp_x", "mpp_y", "x", "y", "width", "height", "area_mm2"),
    "registration_error_um",
)


@dataclass(frozen=True)
class _Entry:
    """A case under its code, which is the same in every bundle from this server."""

    case: Case

    @property
    def code(self) -> str:
        return f"case-{self.case.id:04}"

    @property
    def pyramids(self) -> dict[str, str]:
        """By stain. A PHH3 whose registration is in doubt is left out."""
        phh3 = self.case.phh3_pyramid if self.case.phh3_state is Phh3State.READY else None
        return {stain: name for stain, name in (("he", self.case.he_pyramid), ("phh3", phh3)) if name}

    def file(self, stain: str) -> str | None:
        return f"images/{self.code}_{stain}.tif" if stain in self.pyramids else None

    @property
    def image(self) -> Image:
        """The TIFF stands in for the slide."""
        case, margin = self.case, self.case.margin
        whole = (case.width + 2 * margin, case.height + 2 * margin)
        geometry = Geometry((case.mpp_x, case.mpp_y), (case.width, case.height), (margin, margin), slide_size=whole)
        return Image(self.code, geometry, case.area_mm2, file_name=self.file("he") or "")


def may_take_images(db: Session, person: Person, cases: Sequence[Case]) -> bool:
    """A label set gives its points, and no right to the tissue."""
    return {case.id for case in cases} <= set(db.scalars(visible_cases(person).with_only_columns(Case.id)))


def columns_in(cases: Iterable[Case]) -> list[str]:
    return sorted({column for case in cases for column in case.columns})


def _patient_codes(db: Session, person: Person, cases: Sequence[Case]) -> dict[int, str]:
    """By case id. A patient goes by their first case, in or out of this bundle, so that two bundles agree.

    Each region is an image of its own here, so those of one slide get one patient also where none was entered.
    """
    known = visible_cases(person).with_only_columns(Case.id, Case.patient).order_by(Case.id)
    entered, slides = {str(c.id): c.patient for c in cases}, {str(c.id): c.he_slide_id for c in cases}
    by_slide = {int(case_id): patient for case_id, patient in patients_by_slide(entered, slides).items()}
    firsts: dict[str, int] = {}
    return {
        case_id: f"patient-{firsts.setdefault(same_patient_key(patient), case_id):04}"
        for case_id, patient in (dict(db.execute(known).all()) | by_slide).items()
        if patient
    }


def _cases_table(entries: Sequence[_Entry], patients: Mapping[int, str], columns: Sequence[str]) -> Iterator[bytes]:
    """A case's own columns are marked as such, lest `train` take one called “split” or “x” for its own."""
    rows = [
        (
            *(entry.code, patients.get(case.id), entry.file("he"), entry.file("phh3"), True, case.mpp_x, case.mpp_y),
            *(case.margin, case.margin, case.width, case.height, case.area_mm2),
            case.error_um if entry.file("phh3") else None,
            *map(case.columns.get, columns),
        )
        for entry in entries
        for case in [entry.case]
    ]
    return csv_chunks((*_CASE_COLUMNS, *(f"{column} of case" for column in columns)), rows)


def _figures(source: Source) -> Counter[int]:
    """How many each case has, by its id."""
    counts = np.array([label.is_counted for label in source.table.labels], bool)
    reads = (read for points in source.points(None) for read in points.read[counts[points.label]].tolist())
    return Counter(map(source.case_ids.__getitem__, reads))


def _tiff(pyramid_name: str, case: Case) -> Iterator[bytes]:
    """A TIFF is not written front to back, so it passes through the disk."""
    from mitostudy.transfer.exports.tiffs import write_tiff

    with TemporaryFile(dir=settings().data) as file:
        write_tiff(Pyramid(pyramid_path(pyramid_name)), case.mpp_x, case.mpp_y, file)
        yield from pieces_of(file)


def _with_checksums(folder: str, files: Iterable[File]) -> Iterator[File]:
    lines = []

    def summed(name: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
            yield piece
        lines.append(f"{digest.hexdigest()}  {name}\n".encode())

    for name, pieces in files:
        yield f"{folder}/{name}", summed(name, pieces)
    yield f"{folder}/{bundles.CHECKSUMS}", lines


def export(db: Session, person: Person, label_set: LabelSet, asked: BundleAsked) -> Export:
    source = label_sets.source(db, label_set, PointsAsked(case=asked.case, case_id=asked.case_id))
    by_id = {case.id: case for case, _ in labelsets.cases_of(db, label_set)}
    cases = [by_id[case_id] for case_id in source.case_ids]
    if not may_take_images(db, person, cases):
        raise Conflict(f"“{label_set.name}” has cases that are not yours, and in no study that you organise.")
    if unready := [case.name for case in cases if not case.he_pyramid]:
        raise Conflict(f"“{unready[0]}” is not ready yet. Try again when it is.")
    columns = named(asked.column, {column: column for column in columns_in(cases)}, "column")
    study = db.scalar(organised_by(person).where(Study.id == source.study_id, ~Study.imported))
    entries, patients = [_Entry(case) for case in cases], _patient_codes(db, person, cases)
    table = replace(source.table, images=[entry.image for entry in entries])

    def files() -> Iterator[File]:
        card = data_card.write(label_set, study, cases, _figures(source), patients, columns)
        yield "README.md", [card.encode()]
        yield bundles.CASES, _cases_table(entries, patients, columns)
        yield bundles.LABELS, formats.write(table, "csv", Plane.CASE, source.points(None))
        yield "labels.coco.json", formats.write(table, "coco", Plane.SLIDE, source.points(None))
        if study:
            yield "protocol.json", [protocol_file.save(db, study).encode()]
        # The images may take hours to send, and need no database.
        db.close()
        for entry in entries:
            for stain, pyramid_name in entry.pyramids.items():
                yield str(entry.file(stain)), _tiff(pyramid_name, entry.case)

    name = f"dataset-{label_set.id}"
    pieces = archive.zipped(_with_checksums(name, files()), of_images=True)
    detail = ", ".join([*source.in_words, *(f"column “{column}”" for column in columns)])
    return Export(f"{name}.zip", archive.MEDIA_TYPE, pieces, "dataset bundle exported", detail, source.study_id)
