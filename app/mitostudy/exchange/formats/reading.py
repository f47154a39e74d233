"""From a file to its format's reader: the limits, the standard parsers, and telling the formats apart."""

import io
import json
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import defusedxml.ElementTree
import numpy as np

from mitostudy.errors import InputError
from mitostudy.exchange.annotations import Annotations, Image, Read
from mitostudy.exchange.formats import MAX_BYTES, MAX_MARKS, MAX_PARTS, READABLE, Format, asap, boxes
from mitostudy.exchange.formats.collecting import Collector, Unusable, text
from mitostudy.exchange.questions import EACH_CREATOR, Answers

_CHOICES = {
    "format": tuple(READABLE),
    "unmarked": ("unlabelled", "negative"),
    "votes": ("each", "agreed"),
    "shapes": ("centres", "skip"),
}
_EXACT_LINE = re.compile(
    r'^\s*\[[^|\n]+\|[^|\n]*\|[^|\n]*\|[12]\][\s|]*$|^[^|\n{]+\|[^|\n{]*\|\s*("?\{\s*"+x1|not in image)', re.MULTILINE
)
_NO_TABLE = (".json", ".geojson", ".xml", ".ndpa", ".sqlite", ".sqlite3", ".db")


def read(path: Path, name: str, answers: Answers) -> tuple[Format, Annotations]:
    answers = {key: answer for key, answer in answers.items() if answer}
    for key, choices in _CHOICES.items():
        if answers.get(key, choices[0]) not in choices:
            raise InputError(f"“{answers[key][:40]}” is no choice for {key}. Choose from {', '.join(choices)}.", key)
    too_large = path.stat().st_size > MAX_BYTES
    with path.open("rb") as file:
        data = b"" if too_large else file.read(MAX_BYTES + 1)  # a pipe has no size
    if too_large or len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES // 2**20} MB, the most that a file of marks may be.")

    found = Collector(name, answers)
    with found.reading("a file of marks"):
        kind, source, header = _parse(path, data, found)
        del data
        if header:
            from mitostudy.exchange.formats.header import parse_header  # pydantic is slow to import

            found.start_from(parse_header(header))
    format = READABLE[kind]
    asked = answers.get("format", kind)
    if asked != kind and {asked, kind} != {"csv", "xlsx"}:
        raise InputError(f"{name} is {format.title}, not {READABLE[asked].title}.", "format")
    with found.reading(format.title):
        annotations = import_module(f"{__package__}.{format.module}").read(source, found)
        return format, _answered(annotations, answers)


def _parse(path: Path, data: bytes, found: Collector) -> tuple[str, Any, Any]:
    """The format, what its reader takes, and Mitostudy's header if the file has one."""
    if data.startswith(b"SQLite format 3\0"):
        return "sliderunner", path, None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "xlsx", data, None
    start = data[: 2**16].decode(json.detect_encoding(data), "replace").lstrip()
    if not start:
        raise Unusable("the file is empty.")
    if start.startswith("<"):
        return _parse_xml(data)
    if _EXACT_LINE.search(start[:8192].replace("\r", "\n")) or found.answers.get("format") == "exact-text":
        return "exact-text", data, None
    if re.match(r'\{|\[\s*([\[\]{"\d]|$)', start):
        return _parse_json(data, found)
    if found.name.casefold().endswith(_NO_TABLE):
        raise Unusable("it does not start as JSON, XML or an SQLite database does. Is it damaged?")
    return "csv", data, None


def _check_parts(count: int) -> None:
    if count > MAX_PARTS:
        raise Unusable(f"it has more than {MAX_PARTS:,} elements, the most that a file may have. Split it.")


def _parse_xml(data: bytes) -> tuple[str, Any, Any]:
    _check_parts(data.count(b"<"))
    try:
        # Entities can be declared only before the root. defusedxml refuses that, and the rest is left to the C parser.
        next(iter(defusedxml.ElementTree.iterparse(io.BytesIO(data), ("start",), forbid_dtd=True)))
        root = ElementTree.fromstring(data)
    except defusedxml.DefusedXmlException:
        raise Unusable(
            "it has a DOCTYPE or entities, which no annotation tool writes and which are not read."
        ) from None
    except (SyntaxError, LookupError, ValueError) as error:
        raise Unusable(f"the XML is damaged or cut short ({error}).") from None
    if root.tag == "ASAP_Annotations" or root.find("Annotation/Coordinates") is not None:
        return "asap", root, asap.header_of(root)
    if root.tag == "Annotations":
        return "aperio", root, None
    if root.tag == "annotations" and (not len(root) or root.find("ndpviewstate") is not None):
        return "ndpa", root, None
    raise Unusable(f"this XML, which starts with <{root.tag[:60]}>, is not ASAP's, Aperio's or NDPA.")


def _parse_json(data: bytes, found: Collector) -> tuple[str, Any, Any]:
    _check_parts(data.count(b"[") + data.count(b"{"))
    try:
        document = json.loads(data)  # QuPath writes NaN, which stricter parsers refuse
    except RecursionError:
        raise Unusable("the JSON is nested too deeply.") from None
    except ValueError as error:
        raise Unusable(f"the JSON is damaged or cut short ({str(error)[:120]}).") from None
    if not document and isinstance(document, list):
        return "geojson", document, None
    first = document[0] if isinstance(document, list) else document
    keys = first.keys() if isinstance(first, dict) else set()
    if "marks" in keys and first is document:
        return "json", document, document["mitostudy"]
    if "type" in keys and keys & {"features", "geometry", "coordinates"}:
        return "geojson", document, first.get("mitostudy")
    if keys & {"results", "vector"}:
        return "exact", document, None
    if keys & ({"annotations", "images"} if first is document else {"bbox"}):
        header = first["info"].get("mitostudy") if isinstance(first.get("info"), dict) else None
        said = header["format"] if header else found.answers.get("format")
        return (said if said in ("coco", "midog") else boxes.which(document, found)), document, header
    raise Unusable("this JSON is not Mitostudy's, QuPath's, COCO, MIDOG's or EXACT's.")


def _named(annotations: Annotations, case: str, rater: str, phase: str) -> Annotations:
    """With these names where the file has none. Images and reads that then have the same names are one."""
    images: dict[str, Image] = {}
    for image in annotations.images:
        if image.name or case not in images:
            images[image.name or case] = replace(image, name=image.name or case)
    image_places = {name: place for place, name in enumerate(images)}
    reads: dict[tuple[int, str, str], tuple[int, Read]] = {}
    places = []
    for read in annotations.reads:
        key = image_places[annotations.images[read.image].name or case], read.rater or rater, read.phase or phase
        places.append(reads.setdefault(key, (len(reads), Read(*key, read.finished, read.columns)))[0])
    points = replace(annotations.points, read=np.array(places, np.intp)[annotations.points.read])
    return replace(annotations, images=list(images.values()), reads=[read for _, read in reads.values()], points=points)


def _answered(annotations: Annotations, answers: Answers) -> Annotations:
    case, rater, phase = (text(answers.get(key)) for key in ("case", "rater", "phase"))
    rater = "" if rater == EACH_CREATOR else rater
    if case or rater or phase:
        annotations = _named(annotations, case, rater, phase)
    if not (unlabelled := annotations.unlabelled):
        return annotations
    if answers.get("unmarked") != "negative":
        some = ", ".join(annotations.images[image].name for image in unlabelled[:3]) + ", …" * (len(unlabelled) > 3)
        note = f"Images without marks are taken as unlabelled, not as negatives: {len(unlabelled):,} ({some})."
        return replace(annotations, notes=[*annotations.notes, note])
    readers = dict.fromkeys((read.rater, read.phase) for read in annotations.reads) or {(rater, phase): None}
    if len(readers) * len(unlabelled) > MAX_MARKS:
        raise Unusable(f"its unmarked images would give more than {MAX_MARKS:,} reads.")
    negatives = [Read(image, *reader) for image in unlabelled for reader in readers]
    return replace(annotations, reads=[*annotations.reads, *negatives])
