"""Aperio ImageScope XML: layers of regions."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from mitostudy.exchange.annotations import Annotations
from mitostudy.exchange.columns import PLAUSIBLE_MPP
from mitostudy.exchange.formats.collecting import Collector, centre, number
from mitostudy.exchange.geometry import Geometry

_ARROW_OR_RULER = ("3", "4")
_COUNTER = "5"


def read(root: Element, found: Collector) -> Annotations:
    read = found.read()
    mpp = number(root.get("MicronsPerPixel") or 0, "MicronsPerPixel")
    if PLAUSIBLE_MPP[0] <= mpp <= PLAUSIBLE_MPP[1]:
        found.images[""] = replace(found.images[""], geometry=Geometry((mpp, mpp)))
    layers = [(layer, layer.get("Name", "").strip() or _attribute(layer)) for layer in root.iterfind("Annotation")]
    regions = ((name, region) for layer, name in layers for region in layer.iterfind("Regions/Region"))
    for layer_name, region in found.each("region", regions):
        vertices = [(number(vertex.get("X"), "X"), number(vertex.get("Y"), "Y")) for vertex in region.iter("Vertex")]
        if region.get("NegativeROA", "").strip() == "1":
            found.left_out["exclusions"] += 1
        elif region.get("Type") in _ARROW_OR_RULER:
            found.left_out["rulers and arrows"] += 1
        elif not vertices:
            found.left_out["regions without coordinates"] += 1
        else:
            label = found.label(region.get("Text", "").strip() or _attribute(region) or layer_name)
            if len(vertices) == 1 or region.get("Type") == _COUNTER:
                found.add(read, label, *centre(vertices))
            else:
                found.add_shape(read, label, centre(vertices))
    return found.annotations()


def _attribute(element: Element) -> str:
    """“Description” and bare numbers head ImageScope's own columns, and there the value is the class."""
    for attribute in element.iterfind("Attributes/Attribute"):
        name = attribute.get("Name", "").strip()
        if said := attribute.get("Value", "").strip() if name == "Description" or name.isdigit() else name:
            return said
    return ""
