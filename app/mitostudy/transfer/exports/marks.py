"""Marks of any origin as a file, or as a zip with a file for each case."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.exchange import formats
from mitostudy.exchange.annotations import Annotations, Image, Points
from mitostudy.exchange.geometry import Geometry, Plane
from mitostudy.exchange.tables import check_xlsx_rows
from mitostudy.results.annotations import case_columns
from mitostudy.slides.tables import Case, Slide
from mitostudy.transfer.exports import archive
from mitostudy.transfer.exports.choices import AsMarks
from mitostudy.transfer.exports.download import Export

BATCH = 10_000


@dataclass(frozen=True)
class Source:
    """Marks in case pixels, whose points stay in the database until they are written."""

    table: Annotations
    """The images, reads and labels."""
    case_ids: Sequence[int]
    """Of the images."""
    points: Callable[[int | None], Iterable[Points]]
    """Those of one case, by its id, or of all."""
    count: Callable[[], int]
    """The number of points."""
    file_stem: str
    action: str
    in_words: Sequence[str]
    study_id: int | None


def columns_of(db: Session, query: Select[*tuple[Any, ...]]) -> Iterator[list[list[Any]]]:
    """A query's columns, some rows at a time. No row is kept, or the garbage collector would take half of the time."""
    width = len(query.selected_columns)
    with db.connection().execute(query.execution_options(yield_per=BATCH)) as rows:
        while values := list(chain.from_iterable(islice(rows, BATCH))):
            yield [values[place::width] for place in range(width)]


def images_of(db: Session, cases: Sequence[Case], names: Mapping[int, str]) -> list[Image]:
    slides = select(Slide).where(Slide.id.in_({case.he_slide_id for case in cases}))
    by_id = {slide.id: slide for slide in db.scalars(slides)}

    def geometry(case: Case) -> Geometry:
        slide = by_id[case.he_slide_id]
        assert slide.info
        return Geometry(
            mpp=(case.mpp_x, case.mpp_y),
            size=(case.width, case.height),
            offset=(case.slide_x, case.slide_y),
            bounds=(slide.bounds.x, slide.bounds.y, slide.bounds.width, slide.bounds.height),
            slide_size=(slide.info["width"], slide.info["height"]),
        )

    # A column “case_id” would be read back as the case's name.
    columns = {case_id: {"case_api_id": case_id} | own for case_id, own in case_columns(cases).items()}
    return [Image(names[case.id], geometry(case), case.area_mm2, columns[case.id]) for case in cases]


def _plane(asked: AsMarks) -> Plane:
    of_tool = formats.WRITABLE[asked.format].plane
    planes = {None: of_tool or Plane.CASE, "case": Plane.CASE, "slide": of_tool or Plane.SLIDE, "um": Plane.UM}
    return planes[asked.plane]


def _file_of_each_case(source: Source, format: formats.Format, plane: Plane) -> Iterator[tuple[str, Iterator[bytes]]]:
    read_image = np.array([read.image for read in source.table.reads], np.intp)
    for index, (case_id, image) in enumerate(zip(source.case_ids, source.table.images, strict=True)):
        own_read = np.cumsum(read_image == index) - 1
        batches = (replace(points, read=own_read[points.read]) for points in source.points(case_id))
        # With the id in front, no two are called alike and none is hidden or a device.
        name = re.sub(r"[^\w.-]+", "_", f"{case_id}-{image.name}")[:60]
        yield name + format.suffix, formats.write(source.table.of_images([index]), format.name, plane, batches)


def export(source: Source, asked: AsMarks) -> Export:
    format, plane = formats.WRITABLE[asked.format], _plane(asked)
    if format.name == "xlsx":
        check_xlsx_rows(source.count())
    if format.one_image and len(source.table.images) != 1:
        suffix, media_type = ".zip", archive.MEDIA_TYPE
        pieces = archive.zipped(_file_of_each_case(source, format, plane))
    else:
        suffix, media_type = format.suffix, format.media_type
        pieces = formats.write(source.table, format.name, plane, source.points(None))
    kind = [] if suffix == f".{format.name}" else [format.name]
    name = "-".join([source.file_stem, *kind, *[plane.value] * (format.name != "imrmc")]) + suffix
    detail = ", ".join([f"as {format.title}", *source.in_words, *(f"label “{label}”" for label in asked.label)])
    return Export(name, media_type, pieces, source.action, detail, source.study_id)
