"""Which cases each image is, and where in them its points lie."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mitostudy.errors import InputError
from mitostudy.exchange.geometry import Pair, Plane
from mitostudy.transfer.imports.choices import Choices, ImageChoice
from mitostudy.transfer.imports.contents import Contents, Image, Source
from mitostudy.transfer.imports.library import Library, Target, geometry_of
from mitostudy.transfer.imports.plan import ImageOut, Question

# For each case of a target, the scale and the shift that take a point into it.
Moves = tuple[tuple[Pair, Pair], ...]
_UNMOVED = ((1, 1), (0, 0))
# Resolutions that differ by less are the same one, rounded.
_SAME_MPP = 0.02


@dataclass(frozen=True, eq=False)
class Placed:
    """A row for each point in each case that contains it."""

    point: NDArray[np.intp]
    case_id: NDArray[np.intp]
    case_xy: NDArray[np.float64]

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Placed:
        return Placed(self.point[rows], self.case_id[rows], self.case_xy[rows])


def _moves(target: Target, plane: Plane) -> Moves:
    if target.is_slide and plane in (Plane.CASE, Plane.UM) and len(target.cases) > 1:
        raise InputError(f"Its marks are in {plane.meaning}, and this slide has several cases. Choose one of them.")
    return tuple(geometry_of(case, target.slide, plane).change(plane, Plane.CASE) for case in target.cases)


def _possible_planes(source: Source, image: Image, target: Target, chosen: Plane | None) -> list[Plane]:
    if source.plane_is_stated or chosen:
        return [source.plane if source.plane_is_stated or not chosen else chosen]
    on_slide = [source.plane] if source.plane_is_the_tools else [Plane.SLIDE, Plane.QUPATH]
    planes = on_slide if target.is_slide else [Plane.CASE, *on_slide]
    geometry = geometry_of(target.cases[0], target.slide, Plane.CASE)
    return [plane for plane in planes if geometry.extent(plane) == image.size] or planes


def _inside(points: NDArray[np.intp], xy: NDArray[np.float64], target: Target, moves: Moves) -> Iterator[Placed]:
    for case, (scale, shift) in zip(target.cases, moves, strict=True):
        # Rounded, so that the error of a float cannot put a point on the case's edge outside it.
        case_xy = xy if (scale, shift) == _UNMOVED else np.round(xy * scale + shift, 6) + 0.0
        inside = ((case_xy >= 0) & (case_xy < (case.width, case.height))).all(axis=1)
        yield Placed(points[inside], np.full(inside.sum(), case.id), case_xy[inside])


class Placing:
    """While the plane is an open question, the points are placed by its first possible answer."""

    def __init__(self, contents: Contents, choices: Choices, library: Library) -> None:
        self._contents, self._choices, self._library = contents, choices, library
        index = contents.index
        self._sources = defaultdict(list)
        for number, source in enumerate(index.sources):
            self._sources[source.image].append(number)
        self._starts = np.searchsorted(contents.reads[contents.read, 0], np.arange(len(index.sources) + 1)).tolist()
        self._inside_by_plane = Counter[Plane]()
        self._doubtful_marks = 0

        self.images = [ImageOut(name=image.name) for image in index.images]
        self.targets = self._targets()
        """By image; None for one that is left out or has yet to be mapped."""
        parts = [Placed(np.empty(0, np.intp), np.empty(0, np.intp), np.empty((0, 2)))]
        for number, image in enumerate(self.images):
            image.marks = sum(self._starts[source + 1] - self._starts[source] for source in self._sources[number])
            try:
                parts += list(self._place(number))
            except InputError as error:
                image.problem, self.targets[number] = error.message, None
        self.placed = Placed(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def _targets(self) -> list[Target | None]:
        index, chosen = self._contents.index, {one.name: one for one in self._choices.images}
        read_images = {index.sources[source].image for source in np.unique(self._contents.reads[:, 0]).tolist()}
        targets: list[Target | None] = []
        proposed = Counter[Target | None]()
        for number, image in enumerate(self.images):
            if choice := chosen.get(image.name):
                targets.append(self._chosen(image, choice))
            else:
                targets.append(self._proposed(number, is_needed=number in read_images))
                proposed[targets[-1]] += 1
        for number, (image, target) in enumerate(zip(self.images, targets, strict=True)):
            if target and image.name not in chosen and proposed[target] > 1:
                image.problem, targets[number] = "Another image of the files matches the same case or slide.", None
            elif target:
                image.slide_id, image.case_id = (
                    (target.slide.id, None) if target.is_slide else (None, target.cases[0].id)
                )
        return targets

    def _chosen(self, image: ImageOut, choice: ImageChoice) -> Target | None:
        image.leave_out = choice.leave_out
        if choice.leave_out:
            return None
        target = self._library.cases.get(choice.case_id or 0) or self._library.slides.get(choice.slide_id or 0)
        image.problem = None if target else "You have no such case that is ready, nor such a slide with one."
        return target

    def _proposed(self, number: int, *, is_needed: bool) -> Target | None:
        image, sources = self.images[number], (self._contents.index.sources[own] for own in self._sources[number])
        matches = self._library.matches(image.name, {source.plane for source in sources if source.plane_is_stated})
        if len(matches) == 1:
            return next(iter(matches))
        if matches:
            image.problem = "Several cases or slides have this name."
        elif is_needed and not self._choices.leave_out_unmatched:
            image.problem = "No case or slide has this name."
        else:
            image.leave_out = True
        return None

    def _place(self, number: int) -> Iterator[Placed]:
        image, target, index = self.images[number], self.targets[number], self._contents.index
        if target is None:
            return
        for source in self._sources[number]:
            start, end = self._starts[source : source + 2]
            points, xy = np.arange(start, end), self._contents.xy[start:end]
            planes = _possible_planes(index.sources[source], index.images[number], target, self._choices.plane)
            moves = {plane: _moves(target, plane) for plane in planes}
            if end > start and len(set(moves.values())) > 1:
                self._doubtful_marks += end - start
                for plane in planes:
                    inside = [part.point for part in _inside(points, xy, target, moves[plane])]
                    self._inside_by_plane[plane] += len(np.unique(np.concatenate(inside)))
            image.planes = list(dict.fromkeys([*image.planes, planes[0]]))
            yield from _inside(points, xy, target, moves[planes[0]])

    def questions(self) -> Iterator[Question]:
        if self._doubtful_marks:
            choices = {
                plane.value: f"{plane.meaning} ({inside:,} of {self._doubtful_marks:,} marks then lie in a case)"
                for plane, inside in self._inside_by_plane.items()
            }
            yield Question(
                field="plane", message="The files do not say what x and y count. Which is it?", choices=choices
            )

    def warnings(self) -> Iterator[str]:
        """Of images that seem not to be what they are mapped to."""
        other_size, other_mpp = [], []
        for image, target in zip(self._contents.index.images, self.targets, strict=True):
            for geometry in (
                (geometry_of(case, target.slide, Plane.CASE) for case in target.cases[:1]) if target else ()
            ):
                assert geometry.mpp
                if image.size and image.size not in map(geometry.extent, (Plane.CASE, Plane.SLIDE, Plane.QUPATH)):
                    other_size.append(image.name)
                if image.mpp and not math.isclose(image.mpp[0], geometry.mpp[0], rel_tol=_SAME_MPP):
                    other_mpp.append(image.name)
        for names, what in ((other_size, "size"), (other_mpp, "resolution")):
            if names:
                yield (
                    f"The files give another {what} than the case or slide has, for {some(names)}. "
                    "Check on the image that the points lie on their cells."
                )


def some(names: list[str]) -> str:
    """The first few, for a message."""
    listed = ", ".join(f"“{name}”" for name in names[:3])
    return listed if len(names) <= 3 else f"{listed} and {len(names) - 3:,} more"
