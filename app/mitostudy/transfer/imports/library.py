"""The cases and slides that an import's images can be mapped to, and which of them a name matches."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import lru_cache
from pathlib import Path

from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.exchange.geometry import Geometry, Pair, Plane
from mitostudy.slides import store
from mitostudy.slides.access import readable_cases, readable_slides
from mitostudy.slides.names import folded, without_extension
from mitostudy.slides.tables import Case, HeState, Slide


@dataclass(frozen=True, eq=False)
class Target:
    """One case, or a slide with all of its cases."""

    slide: Slide
    cases: tuple[Case, ...]
    is_slide: bool


def _spellings(name: str) -> Iterator[str]:
    """From the most telling to the least."""
    name = folded(name)
    file_name = name.rpartition("/")[2]
    yield from (name, without_extension(name), file_name, without_extension(file_name))


class Library:
    """Only what is ready: until then a case's place and resolution may change."""

    def __init__(self, db: Session, owner: Person) -> None:
        ready = db.scalars(readable_cases(owner).where(Case.he_state == HeState.READY).order_by(Case.name)).all()
        slides = {slide.id: slide for slide in db.scalars(readable_slides(owner))}
        on_slide = defaultdict(list)
        for case in ready:
            on_slide[case.he_slide_id].append(case)
        self.cases = {case.id: Target(slides[case.he_slide_id], (case,), False) for case in ready}
        self.slides = {key: Target(slides[key], tuple(cases), True) for key, cases in on_slide.items()}
        self._exactly: dict[str, Target] = {}
        self._spelt = defaultdict[str, set[Target]](set)
        for key, target in self.cases.items():
            name = target.cases[0].name
            # The second is how our exports tell apart cases that are called alike.
            self._exactly |= {name: target, f"{name} (case {key})": target}
            self._spelt[folded(name)].add(target)
        for target in self.slides.values():
            for spelling in _spellings(target.slide.name):
                self._spelt[spelling].add(target)

    def matches(self, name: str, stated: set[Plane]) -> set[Target]:
        """`stated` holds the planes that the files say this image's marks are in."""
        if stated - {Plane.GLASS} and name in self._exactly:
            return {self._exactly[name]}
        found = next((self._spelt[spelling] for spelling in _spellings(name) if spelling in self._spelt), set())
        if stated & {Plane.CASE, Plane.UM}:
            return {self.cases[case.id] for target in found for case in target.cases}
        # A slide and its only case are one match. As the case, it leaves open which of the two the tool had open.
        named_cases = {target.cases for target in found if not target.is_slide}
        return {target for target in found if not (target.is_slide and target.cases in named_cases)}


@lru_cache(maxsize=1000)
def _glass_offset_nm(ndpi: Path, _key: str) -> Pair:
    from mitostudy.exchange.formats import ndpa

    return ndpa.glass_offset_nm(ndpi)


def geometry_of(case: Case, slide: Slide, plane: Plane) -> Geometry:
    """All that it takes to bring points from this plane into the case."""
    assert slide.info
    mpp, glass_offset_nm = (case.mpp_x, case.mpp_y), None
    if plane is Plane.GLASS:
        glass_offset_nm = _glass_offset_nm(store.unchanged_path(slide), slide.key)
        # The viewer turned pixels into nanometres by the file's own figure, even if that has been corrected here.
        mpp = (slide.info["mpp_x"] or case.mpp_x, slide.info["mpp_y"] or case.mpp_y)
    return Geometry(
        mpp=mpp,
        size=(case.width, case.height),
        offset=(case.slide_x, case.slide_y),
        bounds=astuple(slide.bounds),
        slide_size=(slide.info["width"], slide.info["height"]),
        glass_offset_nm=glass_offset_nm,
    )
