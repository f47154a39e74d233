"""The one table of marks that every format reads into and writes from.

Points belong to reads, and reads to images:

- a read with no points found nothing, so its image is a negative for that rater;
- an image with no read is unlabelled: nothing is known about it;
- a label set, a consensus or detections have one read an image, with an empty rater.

An empty name means that the file does not say. `marks.Marks` is the stricter table that the statistics run on.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mitostudy.exchange.geometry import Geometry, Plane, UnknownGeometry
from mitostudy.exchange.marks import label_counts
from mitostudy.exchange.tables import Cell


@dataclass(frozen=True)
class Image:
    """A case, or whatever image another tool had open."""

    name: str
    geometry: Geometry = field(default_factory=Geometry)
    area_mm2: float | None = None
    columns: Mapping[str, Cell] = field(default_factory=dict)
    """Further facts, such as the tumour type. `analyze` gives results by each."""
    file_name: str = ""
    """The image file that COCO and MIDOG JSON name, where that is not `name`."""


@dataclass(frozen=True)
class Read:
    image: int
    """An index into `Annotations.images`."""
    rater: str = ""
    phase: str = ""
    finished: bool = True
    """An unfinished read is written as such, and `analyze` and the iMRMC counts leave it out."""
    columns: Mapping[str, Cell] = field(default_factory=dict)
    """Further facts. `analyze` understands `experience` and `condition`."""


@dataclass(frozen=True)
class Label:
    """A class. Two may share a name if they differ in `counts`."""

    name: str
    counts: bool | None = None
    """Whether it is a mitotic figure; None where the file does not say."""

    @property
    def is_counted(self) -> bool:
        return label_counts(self.name) if self.counts is None else self.counts


@dataclass(frozen=True, eq=False)
class Points:
    """Marks as parallel arrays. `read` indexes `Annotations.reads`, and `label` `Annotations.labels`."""

    read: NDArray[np.intp]
    xy: NDArray[np.float64]
    """Of shape (n, 2), finite, in `Annotations.plane`."""
    label: NDArray[np.intp]
    score: NDArray[np.float64] | None = None
    """A detector's, with NaN where a point has none."""
    columns: Mapping[str, Sequence[Cell]] = field(default_factory=dict)
    """Further facts about each point, such as how many raters agreed. CSV, xlsx and JSON hold them."""

    @classmethod
    def none(cls, *, scored: bool = False, columns: Sequence[str] = ()) -> Self:
        """No points. For `formats.write(batches=...)` it says which columns the batches will have."""
        index = np.empty(0, np.intp)
        return cls(index, np.empty((0, 2)), index, np.empty(0) if scored else None, dict.fromkeys(columns, ()))

    def __len__(self) -> int:
        return len(self.read)

    def take(self, rows: slice | NDArray[np.intp]) -> "Points":
        columns = {
            name: cells[rows] if isinstance(rows, slice) else [cells[row] for row in rows.tolist()]
            for name, cells in self.columns.items()
        }
        score = None if self.score is None else self.score[rows]
        return Points(self.read[rows], self.xy[rows], self.label[rows], score, columns)


@dataclass(frozen=True, eq=False)
class Annotations:
    plane: Plane
    images: Sequence[Image]
    reads: Sequence[Read]
    labels: Sequence[Label]
    points: Points = field(default_factory=Points.none)
    plane_is_stated: bool = True
    """False for another tool's file. `plane` is then how that tool counts on a whole slide; if the marks were made
    on an image of the case alone, `dataclasses.replace` it with `Plane.CASE`."""
    shared_positions: bool = False
    """True where people voted on the same points (SlideRunner), so that their marks are no independent detections."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """What the file has and this table does not, such as `{"deleted marks": 2}`."""
    notes: Sequence[str] = ()
    """What the reader did that its user should know, in sentences."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def raters(self) -> list[str]:
        return list(dict.fromkeys(read.rater for read in self.reads))

    @property
    def phases(self) -> list[str]:
        return list(dict.fromkeys(read.phase for read in self.reads))

    @property
    def unlabelled(self) -> list[int]:
        """The images that have no read."""
        return sorted(set(range(len(self.images))) - {read.image for read in self.reads})

    @property
    def point_image(self) -> NDArray[np.intp]:
        """Each point's index into `images`."""
        return np.array([read.image for read in self.reads], np.intp)[self.points.read]

    def of_images(self, images: Collection[int]) -> "Annotations":
        """Only these images, in their present order, with their reads and points."""
        places = {old: new for new, old in enumerate(sorted(images))}
        kept = self.of_reads([read.image in places for read in self.reads])
        reads = [replace(read, image=places[read.image]) for read in kept.reads]
        return replace(kept, images=[self.images[old] for old in places], reads=reads)

    def of_reads(self, is_kept: Sequence[bool]) -> "Annotations":
        """Only these reads, with their points. All images stay."""
        kept = np.array(is_kept, bool)
        points = self.points.take(np.flatnonzero(kept[self.points.read]))
        reads = list(compress(self.reads, is_kept))
        return replace(self, reads=reads, points=replace(points, read=(np.cumsum(kept) - 1)[points.read]))

    def with_geometry(self, geometry: Sequence[Geometry]) -> "Annotations":
        """With another geometry for each image, such as that of the case it is mapped to. No point moves."""
        images = [replace(image, geometry=known) for image, known in zip(self.images, geometry, strict=True)]
        return replace(self, images=images)

    def to_plane(self, plane: Plane) -> "Annotations":
        """Raises `UnknownGeometry` if an image that has a read lacks a fact that the change needs."""
        if plane is self.plane:
            return self
        return replace(self, plane=plane, points=PlaneChange(self, plane)(self.points))


class PlaneChange:
    """Moves any points of a table's reads from its plane to another."""

    def __init__(self, annotations: Annotations, plane: Plane) -> None:
        self._is_needed = plane is not annotations.plane
        changes = {}
        for index in dict.fromkeys(read.image for read in annotations.reads):
            image = annotations.images[index]
            try:
                changes[index] = image.geometry.change(annotations.plane, plane)
            except UnknownGeometry as error:
                raise UnknownGeometry(
                    f"The marks of {image.name or 'the image'} cannot be given in {plane.meaning}: {error.message}.",
                    error.field,
                ) from None
        self._by_read = np.array([changes[read.image] for read in annotations.reads], np.float64).reshape(-1, 2, 2)

    def __call__(self, points: Points) -> Points:
        if not self._is_needed:
            return points
        change = self._by_read[points.read]
        return replace(points, xy=np.round(points.xy * change[:, 0] + change[:, 1], 6))
