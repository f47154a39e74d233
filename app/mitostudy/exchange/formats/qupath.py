"""QuPath GeoJSON, in the dialects of 0.2, 0.3 and 0.4 on. QuPath counts from the corner of a slide's bounds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from mitostudy.exchange.annotations import Annotations, Points
from mitostudy.exchange.columns import parse_plane, plane_name
from mitostudy.exchange.formats.collecting import Collector, Unusable, centre, middle, number, text
from mitostudy.exchange.formats.writing import colours, dumps, header, joined, json_items, members, numbers, picked
from mitostudy.exchange.geometry import Pair, Plane

_NO_MARKS = {"root", "PathRootObject", "tile", "PathTileObject", "tmaCore", "tma_core", "TMACoreObject"}
_COUNTS = {"true": True, "false": False}


def read(document: Any, found: Collector) -> Annotations:
    if isinstance(document, dict):
        document = document["features"] if document["type"] == "FeatureCollection" else [document]
    if not isinstance(document, list):
        raise Unusable("its features are not a list.")
    planes: set[str] = set()
    has_header = bool(found.images)
    case = next(iter(found.images)) if len(found.images) == 1 else None
    for feature in found.each("feature", _with_children(document)):
        properties = feature.get("properties") or {}
        geometry = feature if "coordinates" in feature else feature["geometry"]
        if (properties.get("objectType") or properties.get("object_type") or feature.get("id")) in _NO_MARKS:
            found.left_out["tiles, TMA cores and root objects"] += 1
            continue
        ours = properties.get("metadata") or {}
        if "plane" in ours:  # QuPath keeps an object's metadata when it saves the file again, and drops the header
            planes.add(ours["plane"])
            read = found.read(ours.get("case", ""), ours.get("rater", ""), ours.get("phase", ""))
            label_name = _class(properties)
            counts = _COUNTS.get(ours.get("counts", "")) if ours.get("label") == label_name else None
            label = found.label(label_name, counts)
        else:
            case = _only_case(document) if case is None else case
            read, label = found.read(case), found.label(_class(properties))
        name = {"name": text(properties["name"])} if "name" in properties else None
        measurements = properties.get("measurements")
        score = measurements.get("score") if isinstance(measurements, dict) else None
        _add(found, geometry, read, label, None if score == "NaN" else score, name)
    if not found.images:
        found.read()
    annotations = found.annotations()
    return annotations if has_header else _in_plane(annotations, planes)


def _in_plane(annotations: Annotations, planes: set[str]) -> Annotations:
    if not planes:
        return replace(annotations, plane=Plane.QUPATH)
    plane = parse_plane(planes.pop())
    if planes or not plane:
        raise Unusable("its features name an unknown plane, or different ones.")
    return replace(annotations, plane=plane[0], plane_is_stated=plane[1])


def _only_case(features: list[Any]) -> Any:
    """A mark that was added in QuPath is on the same image as those that Mitostudy wrote."""
    described = ((feature.get("properties") or {}).get("metadata") or {} for feature in features)
    cases = {ours.get("case", "") for ours in described if "plane" in ours}
    return cases.pop() if len(cases) == 1 else ""


def _with_children(features: list[Any]) -> Iterator[Any]:
    for feature in features:
        yield feature
        if children := (feature.get("properties") or {}).get("childObjects"):
            yield from _with_children(children)


def _class(properties: Any) -> Any:
    classification = properties.get("classification") or ""
    if not isinstance(classification, dict):
        return classification
    names = classification.get("names")
    return ": ".join(names) if isinstance(names, list) else classification.get("name") or ""


def _add(found: Collector, geometry: Any, read: int, label: int, score: Any, name: dict[str, str] | None) -> None:
    if geometry and geometry["type"] == "GeometryCollection":
        for part in geometry["geometries"]:
            _add(found, part, read, label, score, name)
        return
    if not (geometry and geometry["coordinates"]):
        found.left_out["features without coordinates"] += 1
        return
    kind, coordinates = geometry["type"], geometry["coordinates"]
    parts = coordinates if kind.startswith("Multi") else [coordinates]
    match kind.removeprefix("Multi"):
        case "Point":
            for x, y in _vertices(parts):
                found.add(read, label, x, y, score, name)
        case "LineString":
            found.add_shape(read, label, middle([xy for line in parts for xy in _vertices(line)]), score, name)
        case "Polygon":
            holes = [_vertices(ring) for rings in parts for ring in rings[1:]]
            found.add_shape(read, label, centre(*(_vertices(rings[0]) for rings in parts), holes=holes), score, name)
        case _:
            raise Unusable(f"“{text(kind)[:40]}” is no GeoJSON geometry.")


def _vertices(positions: Any) -> list[Pair]:
    if not all(type(position) is list for position in positions):
        raise Unusable("coordinates must be lists of x and y.")
    return [(number(position[0]), number(position[1])) for position in positions]


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    """One point annotation a mark. QuPath refuses a classification without a colour, and keeps metadata as text."""
    said = plane_name(plane, annotations.plane_is_stated)
    reads = [
        members(plane=said, case=annotations.images[read.image].name, rater=read.rater, phase=read.phase) + b"}"
        for read in annotations.reads
    ]
    labels = []
    for label, colour in zip(annotations.labels, colours(annotations.labels), strict=True):
        classification = members(classification={"name": label.name, "color": colour}) + b"," if label.name else b""
        counts = b"" if label.counts is None else members(label=label.name, counts=str(label.counts).lower()) + b","
        labels.append(b']},"properties":{"objectType":"annotation",%b"metadata":{%b' % (classification, counts))

    def features(batch: Points) -> bytes:
        further: list[Iterable[bytes]] = []
        if batch.score is not None:
            further.append(b"" if s == b"null" else b',"measurements":{"score":%b}' % s for s in numbers(batch.score))
        if "name" in batch.columns:
            further.append(b',"name":' + dumps(str(name)) if name else b"" for name in batch.columns["name"])
        x, y = map(numbers, batch.xy.T)
        start = b',\n{"type":"Feature","geometry":{"type":"Point","coordinates":['
        return joined(start, x, b",", y, picked(labels, batch.label), picked(reads, batch.read), *further, b"}}")

    yield b'{"type":"FeatureCollection","mitostudy":%b,\n"features":[' % dumps(header(annotations, plane, "geojson"))
    yield from json_items(map(features, batches))
    yield b"\n]}\n"
