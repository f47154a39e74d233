"""Cases from a table with one row for each: all of them, or none."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.inputs import Name, Note
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.exchange.tables import Table, parse_table, plain_name
from mitostudy.imaging.limits import MAX_SLIDE_SIDE
from mitostudy.imaging.region import Region
from mitostudy.slides import cases, importing, preparation
from mitostudy.slides.access import readable_slides
from mitostudy.slides.names import folded, without_extension
from mitostudy.slides.tables import Case, Slide, SlideState

MAX_ROWS = 1000
MOST_ERRORS = 10
TUMOUR_TYPE = "Tumour type"
SIDES = ("x", "y", "width", "height")


def _files(stain: str) -> list[str]:
    kinds = ("file", "slide", "image", "scan", "path", "file name")
    return [name for kind in kinds for name in (f"{stain} {kind}", f"{kind} {stain}")]


def _pixels(*names: str) -> list[str]:
    return [f"{before}{name}{after}" for name in names for before in ("", "region ", "roi ") for after in ("", " px")]


REQUIRED = {"case": ["case name", "case id", "case no", "case number", "name"], "H&E": ["H and E", *_files("HE")]}
OPTIONAL = {
    "PHH3": ["pH3", "IHC", *_files("PHH3")],
    "µm/px": ["mpp", "µm per px", "µm/pixel", "µm per pixel", "microns per pixel", "resolution", "resolution µm/px"],
    "region": ["roi"],
    "x": _pixels("x", "left"),
    "y": _pixels("y", "top"),
    "width": _pixels("width", "w"),
    "height": _pixels("height", "h"),
    "aligned": ["already aligned"],
    "patient": ["patient id", "patient no", "patient number"],
    TUMOUR_TYPE: ["tumor type", "tumour", "tumor"],
}
_NOTHING = ("", "-", "–", "—", "na", "n/a", "#n/a", "none", "null", "nan")
_name, _note = TypeAdapter[str](Name), TypeAdapter[str](Note)


class _Slides:
    """Finds a slide as people name it: in any letter case, with or without its extension and its folders."""

    def __init__(self, db: Session, owner: Person) -> None:
        self._db, self._owner = db, owner
        self._by_ending: dict[str, list[Slide]] = defaultdict(list)
        for slide in db.scalars(readable_slides(owner).order_by(Slide.id)):
            self._by_ending[without_extension(folded(slide.name).rpartition("/")[2])].append(slide)

    def candidates(self, text: str) -> list[Slide]:
        *folders, file = folded(text).split("/")

        def likeness(slide: Slide) -> tuple[bool, int, bool, bool]:
            *own_folders, own_file = folded(slide.name).split("/")
            shared = [a == b for a, b in zip(reversed(folders), reversed(own_folders), strict=False)]
            return all(shared), len(shared), own_file == file, slide.state is not SlideState.FAILED

        # Another folder or another extension is another file. Only a zip stands for what it holds.
        named = [
            slide
            for slide in self._by_ending.get(without_extension(file), [])
            if likeness(slide)[0] and (likeness(slide)[2] or without_extension(file) == file or _is_zip(slide, file))
        ]
        best = max(map(likeness, named), default=None)
        return [slide for slide in named if likeness(slide) == best]

    def find(self, text: str, stain: str) -> Slide:
        named = self.candidates(text)
        if not named and settings().import_folder and importing.locate(text):
            return importing.add(self._db, self._owner, text)
        if not named:
            raise InputError(f"there is no slide called “{text[:200]}” ({stain}). Add it first, or mend the name.")
        if len({slide.fingerprint or slide.id for slide in named}) > 1:
            examples = ", ".join(slide.name for slide in named[:3])
            raise InputError(
                f"“{text}” ({stain}) could be {len(named)} different slides: {examples}. "
                "Give its folder and extension too, or delete the wrong ones."
            )
        return named[0]


def _is_zip(slide: Slide, file: str) -> bool:
    return folded(slide.name).endswith(".zip") or file.endswith(".zip")


def import_manifest(db: Session, owner: Person, data: bytes, file_name: str) -> list[Case]:
    """The caller's transaction must roll back on an error, which lists the rows at fault."""
    table = parse_table(data, file_name, REQUIRED, OPTIONAL)
    if not 0 < len(table) <= MAX_ROWS:
        raise InputError(f"{file_name} has {len(table):,} cases under its header. It needs from 1 to {MAX_ROWS:,}.")
    preparation.lock_owner(db, owner.id)
    slides = _Slides(db, owner)
    _check_columns(table, slides)
    numbers = {"µm/px": table.numbers("µm/px").tolist()} | {side: _whole_numbers(table, side) for side in SIDES}
    aligned = table.flags("aligned")
    further = {TUMOUR_TYPE: table.texts(TUMOUR_TYPE), **table.further}

    made, errors = [], []
    rows: dict[str, int] = {}
    for index in range(len(table)):
        try:
            name = _text(_name, table.texts("case")[index], "case")
            if (first := rows.setdefault(name, index)) != index:
                raise InputError(f"“{name}” is in row {table.row_numbers[first]} too. Each case needs its own name.")
            he, phh3, patient = (table.texts(column)[index] for column in ("H&E", "PHH3", "patient"))
            mpp = numbers["µm/px"][index]
            case = cases.make_case(
                db,
                owner,
                name,
                slides.find(_text(_note, he, "H&E"), "H&E"),
                None if phh3.casefold() in _NOTHING else slides.find(phh3, "PHH3"),
                region=_region(table.texts("region")[index], [numbers[side][index] for side in SIDES]),
                aligned=bool(aligned[index]),
                mpp=None if math.isnan(mpp) else mpp,
                patient=None if patient.casefold() in _NOTHING else _text(_name, patient, "patient"),
                columns={
                    _text(_name, heading, "a heading"): _text(_note, cells[index], heading)
                    for heading, cells in further.items()
                    if cells[index]
                },
            )
            made.append(case)
        except InputError as error:
            errors.append(table.error(index, error.message).message)
            if len(errors) == MOST_ERRORS:
                break
    if errors:
        raise InputError("\n".join([*errors, "Nothing was imported."]))
    return made


def _check_columns(table: Table, slides: _Slides) -> None:
    """A column of slides under a heading that is not known would give cases without their PHH3, in silence."""
    if len(table.further) > cases.MAX_COLUMNS:
        raise InputError(f"{table.name} has more than {cases.MAX_COLUMNS} further columns. Leave some out.")
    if "PHH3" not in table.columns:
        for heading, cells in table.further.items():
            for cell, he in zip(cells, table.texts("H&E"), strict=True):
                if without_extension(cell) != cell or set(slides.candidates(cell)) - set(slides.candidates(he)):
                    raise InputError(
                        f"{table.name} has no column “PHH3”, but its column “{heading}” names slides. "
                        "Head that “PHH3”, or add an empty column “PHH3”."
                    )


def _whole_numbers(table: Table, column: str) -> list[float]:
    """“1.200” pixels were meant to be 1200, or else 1.2, and either would be a guess."""
    numbers: list[float] = table.numbers(column).tolist()
    for index, (cell, number) in enumerate(zip(table.texts(column), numbers, strict=True)):
        if number % 1 > 0 or (number < 1000 and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)):
            raise table.error(index, f"{column} is “{cell}”. Write whole pixels, without a thousands separator.")
    return numbers


def _text(kind: TypeAdapter[str], cell: str, column: str) -> str:
    if not cell:
        raise InputError(f"{column} is empty.")
    try:
        return kind.validate_python(cell)
    except ValidationError:
        raise InputError(f"{column} is too long, or holds a character that cannot be stored.") from None


def _region(text: str, sides: Sequence[float]) -> cases.Extent | None:
    """From the one column or from the four, in the H&E's full-resolution pixels."""
    given = [side for side in sides if not math.isnan(side)]
    if text.casefold() not in _NOTHING:
        if given:
            raise InputError("the region is given twice. Use either “region” or x, y, width and height.")
        if plain_name(text) in ("whole", "wholeimage", "wholeslide", "all", "full"):
            return "whole"
        words = re.split(r"[\s,;]+", text.strip("()[] "))
        if len(words) != 4 or not all(re.fullmatch(r"[0-9]{1,7}(\.0)?", word) for word in words):
            raise InputError(f"region is “{text[:40]}”. Write x, y, width and height in whole pixels, or “whole”.")
        given = [float(word) for word in words]
    if not given:
        return None
    if len(given) < 4:
        lacking = [name for name, side in zip(SIDES, sides, strict=True) if math.isnan(side)]
        raise InputError(f"the region lacks its {' and '.join(lacking)}.")
    if not all(0 <= side <= MAX_SLIDE_SIDE for side in given):
        raise InputError(f"a region's x, y, width and height are pixels, from 0 to {MAX_SLIDE_SIDE:,}.")
    return Region(*map(round, given))
