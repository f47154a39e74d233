"""Hamamatsu NDPA: nanometres from the glass slide's centre, so only its NDPI can turn them into pixels."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from mitostudy.errors import InputError
from mitostudy.exchange.annotations import Annotations
from mitostudy.exchange.formats.collecting import Collector, Unusable, centre, middle, number, text
from mitostudy.exchange.geometry import Pair, Plane

_OFFSET_TAGS = (65422, 65423)


def glass_offset_nm(ndpi: Path) -> Pair:
    """What OpenSlide calls `hamamatsu.XOffsetFromSlideCentre` and `YOffsetFromSlideCentre`."""
    import tifffile

    try:
        with tifffile.TiffFile(ndpi) as file:
            x_nm, y_nm = (float(file.pages.first.tags[tag].value) for tag in _OFFSET_TAGS)
    except (KeyError, IndexError, TypeError, ValueError, OSError):
        raise InputError(
            "The slide does not say where its scan lies on the glass. NDPA marks need the NDPI as the scanner saved it."
        ) from None
    return x_nm, y_nm


def read(root: Element, found: Collector) -> Annotations:
    """The x and y of `ndpviewstate` are only the saved view; its `annotation` is the mark, its title the class."""
    read = found.read()
    for state in found.each("annotation", root.iterfind("ndpviewstate")):
        shape = state.find("annotation")
        unit = text(state.findtext("coordformat")) or "nanometers"
        if unit.casefold() != "nanometers":
            raise Unusable(f"its coordinates are in “{unit[:40]}”, where NDPA has nanometers.")
        kind = "" if shape is None else shape.get("type", "").casefold()
        if shape is None or not len(shape):
            found.left_out["saved views without a mark"] += 1
        elif kind in ("linearmeasure", "pointer", "arrow"):
            found.left_out["rulers and arrows"] += 1
        elif kind == "pin":
            found.add(read, found.label(state.findtext("title")), *_xy(shape))
        elif kind == "circle":
            found.add_shape(read, found.label(state.findtext("title")), _xy(shape))
        elif kind == "freehand":
            vertices = [_xy(point) for point in shape.iter("point")]
            is_open = text(shape.findtext("closed")) == "0"
            found.add_shape(read, found.label(state.findtext("title")), (middle if is_open else centre)(vertices))
        else:
            found.left_out["annotations of an unknown type"] += 1
    return replace(found.annotations(), plane=Plane.GLASS, plane_is_stated=True)


def _xy(element: Element) -> Pair:
    return number(element.findtext("x"), "x"), number(element.findtext("y"), "y")
