"""Reading the header that Mitostudy adds to each JSON or XML file: the plane, and the images, reads and labels."""

from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from mitostudy.exchange.annotations import Annotations, Image, Label, Read
from mitostudy.exchange.columns import MAX_COORDINATE, PLAUSIBLE_MPP
from mitostudy.exchange.formats.collecting import MAX_COLUMNS, Unusable, cell, number, text
from mitostudy.exchange.formats.writing import VERSION
from mitostudy.exchange.geometry import Geometry, Plane


@dataclass(config=ConfigDict(allow_inf_nan=False))
class _Header:
    plane: Plane
    images: list[Image]
    reads: list[Read]
    labels: list[Label]
    plane_is_stated: bool = True
    shared_positions: bool = False


_HEADER = TypeAdapter(_Header)


def parse_header(data: Any) -> Annotations:
    """The reverse of `writing.header`: a table without its points."""
    if number(data["version"], "its version") > VERSION:
        raise Unusable("it was written by a later version of Mitostudy.")
    places = {image["name"]: place for place, image in enumerate(data["images"])}
    for read in data["reads"]:
        if read["case"] not in places:
            raise Unusable(f"a read is of case “{text(read['case'])}”, which is not among its images.")
    try:
        header = _HEADER.validate_python(data | {"reads": [r | {"image": places[r["case"]]} for r in data["reads"]]})
    except ValidationError as error:
        first = error.errors()[0]
        raise Unusable(f"{text('.'.join(map(str, first['loc'])))} in its header is wrong. {first['msg']}.") from None
    if header.plane is Plane.GLASS:
        raise Unusable(f"plane {Plane.GLASS} is for NDPA files only.")
    if len({name for part in (*data["images"], *data["reads"]) for name in part.get("columns", ())}) > MAX_COLUMNS:
        raise Unusable(f"its cases and reads have more than {MAX_COLUMNS} further columns.")
    for image in header.images:
        if not _is_plausible(image.geometry):
            raise Unusable(f"the resolution or the size of case {text(image.name)} is not plausible.")
    return Annotations(
        header.plane,
        [Image(text(i.name), i.geometry, i.area_mm2, _tidy(i.columns), text(i.file_name)) for i in header.images],
        [Read(r.image, text(r.rater), text(r.phase), r.finished, _tidy(r.columns)) for r in header.reads],
        [Label(text(label.name), label.counts) for label in header.labels],
        plane_is_stated=header.plane_is_stated,
        shared_positions=header.shared_positions,
    )


def _tidy(columns: Any) -> dict[str, Any]:
    return {text(name): cell(value) for name, value in columns.items()}


def _is_plausible(geometry: Geometry) -> bool:
    low, high = PLAUSIBLE_MPP
    sizes = (*(geometry.size or ()), *(geometry.slide_size or ()), *(geometry.bounds or ())[2:])
    corners = (*(geometry.offset or ()), *(geometry.bounds or ())[:2])
    return (
        all(low <= mpp <= high for mpp in geometry.mpp or ())
        and all(0 < size <= MAX_COORDINATE for size in sizes)
        and all(abs(corner) <= MAX_COORDINATE for corner in corners)
    )
