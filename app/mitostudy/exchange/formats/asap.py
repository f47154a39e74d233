"""ASAP XML. The class is the annotation's group."""

import json
import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from mitostudy.exchange.annotations import Annotations, Points
from mitostudy.exchange.formats.collecting import Collector, Unusable, centre, number
from mitostudy.exchange.formats.writing import colours, dumps, header, joined, numbers, picked
from mitostudy.exchange.geometry import Plane

_NO_GROUP = "None"
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def header_of(root: Element) -> object:
    written = root.findtext("Mitostudy")
    return json.loads(written) if written else None


def read(root: Element, found: Collector) -> Annotations:
    known = found.known
    reads = [found.read(known.images[read.image].name, read.rater, read.phase) for read in known.reads]
    if not known.images:
        found.read()
    for annotation in found.each("annotation", root.iter("Annotation")):
        attributes = annotation.attrib
        group = attributes.get("PartOfGroup", _NO_GROUP)
        name = "" if group == _NO_GROUP else group
        if "Read" in attributes and reads:
            read, ours = reads[int(attributes["Read"])], known.labels[int(attributes["Label"])]
            is_unchanged = group == (ours.name or _NO_GROUP)
            label = found.label(ours.name, ours.counts) if is_unchanged else found.label(name)
        else:
            read, label = found.read(), found.label(name)
        coordinates = [each for listed in annotation.findall("Coordinates") for each in listed.findall("Coordinate")]
        if len(coordinates) > 2:
            coordinates.sort(key=lambda coordinate: number(coordinate.get("Order", 0), "Order"))
        vertices = [(number(each.get("X"), "X"), number(each.get("Y"), "Y")) for each in coordinates]
        kind = attributes.get("Type", "").casefold()
        if not vertices:
            found.left_out["annotations without coordinates"] += 1
        elif kind == "pointset" or len(vertices) == 1:
            for x, y in vertices:
                found.add(read, label, x, y, attributes.get("Score"))
        elif kind == "dot":  # some tools give a dot as the box round it
            found.add(read, label, *centre(vertices))
        elif kind == "measurement":
            found.left_out["rulers and arrows"] += 1
        elif kind in ("rectangle", "polygon", "spline", "none", ""):
            found.add_shape(read, label, centre(vertices))
        else:
            raise Unusable(f"“{kind[:40]}” is no type of ASAP annotation.")
    return found.annotations()


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    """A dot for each mark. ASAP passes over what it does not know, and opens no file that omits a group in use."""
    groups = [quoteattr(_NOT_IN_XML.sub(" ", label.name) or _NO_GROUP) for label in annotations.labels]
    shades = ["#{:02X}{:02X}{:02X}".format(*colour) for colour in colours(annotations.labels)]
    labels = [
        f'" Type="Dot" PartOfGroup={group} Color="{shade}" Label="{place}" Read="'.encode()
        for place, (group, shade) in enumerate(zip(groups, shades, strict=True))
    ]
    said = escape(_NOT_IN_XML.sub(" ", dumps(header(annotations, plane, "asap")).decode()))
    yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f"<ASAP_Annotations>\n<Mitostudy>{said}</Mitostudy>\n<Annotations>\n".encode()
    written = 0
    for batch in batches:
        names = numbers(np.arange(written, written + len(batch)))
        written += len(batch)
        scores = (
            [] if batch.score is None else [[b"" if s == b"null" else b'" Score="' + s for s in numbers(batch.score)]]
        )
        x, y = map(numbers, batch.xy.T)
        opening = b'<Annotation Name="Mark '
        before_x, after_y = b'"><Coordinates><Coordinate Order="0" X="', b'"/></Coordinates></Annotation>\n'
        yield joined(
            opening, names, picked(labels, batch.label), numbers(batch.read), *scores, before_x, x, b'" Y="', y, after_y
        )
    listed = "".join(
        f'<Group Name={group} PartOfGroup="None" Color="{shade}"><Attributes/></Group>\n'
        for group, shade in dict(zip(groups, shades, strict=True)).items()
        if group != quoteattr(_NO_GROUP)
    )
    yield f"</Annotations>\n<AnnotationGroups>\n{listed}</AnnotationGroups>\n</ASAP_Annotations>\n".encode()
