"""Cases and labels from files, for use without a server."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from mitostudy.detection import bundles
from mitostudy.detection.cases import Case, Labels
from mitostudy.detection.experiment import Reference
from mitostudy.detection.references import study_references
from mitostudy.detection.splits import Split
from mitostudy.errors import InputError
from mitostudy.exchange.marks import OPTIONAL, REQUIRED, marks_from_table, read_label_set
from mitostudy.exchange.tables import Table, plain_name, read_table
from mitostudy.imaging import registration
from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import Slide, open_slide, without_coverage
from mitostudy.imaging.transform import Transform
from mitostudy.imaging.warp import read_warped

SIDES = ("x", "y", "width", "height")
CASE_COLUMNS = {"case": ("case id", "case name", "name"), "he": ("H and E", "HE file", "HE image", "HE slide")}
OPTIONAL_COLUMNS = {
    "phh3": ("PHH3 file", "PHH3 image", "PHH3 slide"),
    "mpp": ("µm/px", "µm per px", "microns per pixel"),
    "patient": ("patient id",),
    "aligned": ("already aligned",),
    "split": (),
    **dict.fromkeys(("mpp_x", "mpp_y", *SIDES), ()),
}
_PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}
_NOTHING = ("", "na", "none", "null", "nan")


@dataclass(frozen=True, eq=False)
class WarpedScan:
    """A PHH3 slide on its H&E's grid."""

    slide: Slide
    transform: Transform

    def read(self, scan_region: Region, /) -> Pixels:
        return without_coverage(read_warped(self.slide, self.transform, scan_region))


@dataclass(frozen=True)
class CaseFiles:
    name: str
    he: Path
    phh3: Path | None = None
    mpp: tuple[float, float] | None = None  # in place of the file's
    region: Region | None = None  # the whole image, if None
    aligned: bool = False
    patient: str | None = None
    part: int | None = None  # of the split

    def open(self, closing: ExitStack, *, with_phh3: bool) -> Case:
        """A PHH3 that is not aligned is registered first. The files stay open until `closing` ends."""
        he = closing.enter_context(_open(self.he))
        mpp_x, mpp_y = self.mpp or (he.info.mpp_x, he.info.mpp_y)
        if mpp_x is None or mpp_y is None:
            raise InputError(
                f"{self.he} does not say its resolution, or says an implausible one. "
                "Give its mpp (µm per pixel; 40x is about 0.25)."
            )
        region = self.region or he.info.whole
        if not he.info.whole.contains(region):
            raise InputError(f"The region reaches outside {self.he}, which is {he.info.width} × {he.info.height} px.")
        case = Case(self.name, he, None, region, mpp_x, mpp_y, self.patient)
        if not (with_phh3 and self.phh3):
            return case
        phh3 = closing.enter_context(_open(self.phh3))
        warped = WarpedScan(phh3, self._transform(he, phh3, math.sqrt(mpp_x * mpp_y)))
        return replace(case, phh3=warped)

    def _transform(self, he: Slide, phh3: Slide, mpp: float) -> Transform:
        if self.aligned:
            if phh3.info.whole != he.info.whole:
                raise InputError(f"{self.phh3} is said to be aligned with {self.he}, but their sizes differ.")
            return Transform.identity()
        result = registration.register(he, phh3, self.region, he_mpp=mpp)
        if not result.quality.ok:
            raise InputError(
                f"{self.phh3} could not be registered to {self.he}. {result.quality.reason} "
                "If the two are aligned already, say so with --aligned."
            )
        return result.transform


def _open(path: Path) -> Slide:
    try:
        return open_slide(path)
    except InputError as error:
        raise InputError(f"{path}: {error.message}") from error


def cases_table(path: Path, closing: ExitStack) -> Path:
    """The table that this is, or that of a dataset bundle. Its images are there until `closing` ends."""
    return closing.enter_context(bundles.opened(path)) / bundles.CASES if bundles.is_bundle(path) else path


def read_cases(path: Path, mpp: float | None = None, *, aligned: bool = False) -> list[CaseFiles]:
    """A table with a row for each case. Paths start from its folder. `mpp` and `aligned` fill its empty cells."""
    table = read_table(path, CASE_COLUMNS, OPTIONAL_COLUMNS)
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows.")
    numbers = {column: table.numbers(column).tolist() for column in ("mpp", "mpp_x", "mpp_y", *SIDES)}
    cases: dict[str, CaseFiles] = {}
    for index, said_aligned in enumerate(table.flags("aligned")):
        name, he, phh3, patient = (table.texts(column)[index] for column in ("case", "he", "phh3", "patient"))
        if not (name and he):
            raise table.error(index, f"{'he' if name else 'case'} is empty.")
        if name.casefold() in cases:
            raise table.error(index, f"case {name} is in an earlier row too.")
        given = {column: values[index] for column, values in numbers.items() if not math.isnan(values[index])}
        mpp_x, mpp_y = (given.get(axis, given.get("mpp", mpp)) for axis in ("mpp_x", "mpp_y"))
        if (mpp_x is None) != (mpp_y is None):
            raise table.error(index, "give both mpp_x and mpp_y, or neither.")
        sides = [round(given[side]) for side in SIDES if side in given]
        if sides and (len(sides) < 4 or min(sides[2:]) < 1):
            raise table.error(index, "a region needs x, y, and a width and a height of at least 1.")
        cases[name.casefold()] = CaseFiles(
            name,
            path.parent / he,
            None if plain_name(phh3) in _NOTHING else path.parent / phh3,
            None if mpp_x is None or mpp_y is None else (mpp_x, mpp_y),
            Region(*sides) if sides else None,
            aligned if said_aligned is None else said_aligned,
            None if plain_name(patient) in _NOTHING else patient,
            _part(table, index),
        )
    return list(cases.values())


def _part(table: Table, index: int) -> int | None:
    cells = table.texts("split")
    if plain_name(cells[index]) not in _PARTS and any(cells):
        raise table.error(index, f"split is “{cells[index][:40]}”; write training, validation or test.")
    return _PARTS.get(plain_name(cells[index]))


def stated_split(cases: Sequence[CaseFiles]) -> Split | None:
    """The table's own, if it has the column."""
    if any(case.part is None for case in cases):
        return None
    return Split(*(tuple(case.name for case in cases if case.part == part) for part in range(3)))


def read_labels(path: Path, cases: Sequence[str]) -> tuple[Labels, list[str]]:
    """The marks of these cases, from a table or a dataset bundle, and notes on what was left out."""
    if bundles.is_bundle(path):
        with bundles.opened(path, only=bundles.LABELS) as folder:
            return _match_names(read_label_set(folder / bundles.LABELS).points, cases, path.name)
    return _match_names(read_label_set(path).points, cases, path.name)


def read_references(path: Path, cases: Sequence[Case]) -> list[Reference]:
    """The consensus sets of a study's marks, or a bundle's labels. Without a resolution, the images' is taken."""
    if bundles.is_bundle(path):
        return [Reference(label_set_name(path), read_labels(path, [case.name for case in cases])[0])]
    table = read_table(path, REQUIRED, OPTIONAL)
    by_name = {case.name.casefold(): case for case in cases}
    for index, name in enumerate(table.texts("case")):
        if name.casefold() not in by_name:
            raise table.error(index, f"case “{name}” is not among the study's cases.")
    marked = [by_name[name.casefold()] for name in table.texts("case")]
    columns = dict(table.columns) | {"case": [case.name for case in marked]}
    if not {"mpp", "mpp_x"} & set(columns):
        columns |= {"mpp_x": [f"{case.mpp_x:f}" for case in marked], "mpp_y": [f"{case.mpp_y:f}" for case in marked]}
    return study_references(marks_from_table(replace(table, columns=columns)))


def label_set_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


def _match_names(marked: Labels, cases: Sequence[str], source: str) -> tuple[Labels, list[str]]:
    """The labels under the cases' own spelling of their names."""
    names = {name.casefold(): name for name in cases}
    labels = {names[name.casefold()]: points for name, points in marked.items() if name.casefold() in names}
    if not labels:
        raise InputError(f"{source} names none of the cases, such as “{next(iter(names.values()))}”.")
    notes = []
    if unknown := [name for name in marked if name.casefold() not in names]:
        notes.append(f"Left out, as they are not among the cases: {_some(unknown)} of {source}.")
    if unmarked := [name for name in names.values() if name not in labels]:
        notes.append(
            f"Left out, as {source} has no row for them: {_some(unmarked)}. "
            "For a case without figures, add a row with empty x and y."
        )
    return labels, notes


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
