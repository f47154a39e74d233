"""What COCO and MIDOG JSON share. They differ in `bbox`: COCO has x, y, width, height, and MIDOG x1, y1, x2, y2."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mitostudy.exchange.annotations import Annotations, Label, Points
from mitostudy.exchange.formats.collecting import Collector, Unusable, number, text
from mitostudy.exchange.formats.writing import dumps, header, joined, json_items, members, numbers, picked
from mitostudy.exchange.geometry import Plane
from mitostudy.exchange.questions import Question

SIDE = 50
SIDE_UM = 12.5
NO_LABEL = "mark"

Box = tuple[float, float, float, float]


def _box(annotation: Any) -> Box:
    box = annotation["bbox"]
    if type(box) is not list or len(box) != 4:
        raise Unusable("bbox must be a list of four numbers.")
    return number(box[0]), number(box[1]), number(box[2]), number(box[3])


def _parts(document: Any) -> tuple[Any, Any, Any]:
    """A detector's results are a bare list, which names images and categories by their ids alone."""
    if isinstance(document, list):
        return [], [], document
    if not isinstance(annotations := document.get("annotations", []), list):
        raise Unusable("its annotations are not a list.")
    return document.get("images", []), document.get("categories", []), annotations


def which(document: Any, found: Collector) -> str:
    """`coco` or `midog`, where most boxes make sense only one way and hardly any only the other."""
    images, _, annotations = _parts(document)
    sizes = {image["id"]: (image.get("width"), image.get("height")) for image in found.each("image", images)}
    coco = midog = differing = 0
    for annotation in found.each("annotation", annotations):
        a, b, c, d = _box(annotation)
        if a == b == 0:
            continue
        differing += 1
        area = annotation.get("area")
        width, height = sizes.get(annotation["image_id"], (None, None))
        is_square = abs(c - a - SIDE) <= 1 and abs(d - b - SIDE) <= 1
        if c < a or d < b or area == c * d:
            coco += 1
        elif (
            (is_square and (len(annotations) > 1 or "labels" in annotation))
            or area == (c - a) * (d - b)
            or (width and height and (a + c / 2 > number(width) or b + d / 2 > number(height)))
        ):
            midog += 1
    for format, speaking_for, against in (("coco", coco, midog), ("midog", midog, coco)):
        if 2 * speaking_for >= differing and 20 * against <= differing:
            return format
    raise Question(
        f"{found.name} does not show how its boxes are meant. The first is {list(_box(annotations[0]))}.",
        "format",
        {"coco": "COCO: x, y, width, height", "midog": "MIDOG: x1, y1, x2, y2"},
    )


def read(
    document: Any, found: Collector, centre: Callable[[Box], tuple[float, float]], counts: dict[str, bool]
) -> Annotations:
    """`counts` is what the format says of a category, by its name."""
    images, categories, annotations = _parts(document)
    is_ours = bool(found.images)
    cases: dict[str, str] = {}
    for image in found.each("image", images):
        key = text(image["id"])
        if key in cases:
            raise Unusable(f"its id {key} is that of an earlier image too.")
        name = text(image["case"] if is_ours and "case" in image else image.get("file_name") or key)
        if not is_ours:
            name += f" ({key})" * (name in found.images)
            found.image(name, image.get("width"), image.get("height"))
            if kind := text(image.get("tumor_type")):
                found.images[name] = replace(found.images[name], columns={"tumour type": kind})
        cases[key] = name
    classes = {text(category["id"]): text(category["name"]) for category in found.each("category", categories)}
    labels: dict[tuple[str, object], int] = {}
    case_of, class_of = _Names(cases, "image"), _Names(classes, "category")
    for annotation in found.each("annotation", annotations):
        case, name = case_of[annotation["image_id"]], class_of[annotation.get("category_id")]
        read = found.read(case, annotation.get("rater", ""), annotation.get("phase", ""))
        if annotation.get("iscrowd") in (1, "1"):
            found.left_out["crowd regions"] += 1
            continue
        ours = (annotation["label"], annotation.get("counts")) if is_ours and "label" in annotation else None
        if (label := labels.get((name, ours))) is None:
            said = ours if ours and _agrees(Label(text(ours[0]), ours[1]), name, counts) else None
            label = labels[name, ours] = found.label(*said or (name, counts.get(name.casefold())))
        votes = annotation.get("labels")
        further = {"votes": " ".join(map(text, votes))} if isinstance(votes, list) else None
        x, y = centre(_box(annotation))
        found.add(read, label, round(x, 6), round(y, 6), annotation.get("score"), further)
    table = found.annotations()
    if not is_ours:
        return table
    listed = set(cases.values())  # a script that picks images copies the header whole, and the rest are no negatives
    return table.of_images({*table.unlabelled, *(n for n, image in enumerate(table.images) if image.name in listed)})


def _agrees(label: Label, category: str, counts: dict[str, bool]) -> bool:
    """Whether the label that Mitostudy wrote beside the category still holds: other tools change only the category."""
    return counts.get(category) == label.is_counted if counts else category == (label.name or NO_LABEL)


class _Names(dict[Any, str]):
    """Names by id, whether that is written 1 or “1”. A file that lists none has its ids as names."""

    def __init__(self, listed: dict[str, str], kind: str) -> None:
        self._listed, self._kind = listed, kind

    def __missing__(self, key: Any) -> str:
        name = text(key)
        if self._listed and name not in self._listed:
            raise Unusable(f"its {self._kind} “{name[:40]}” is not listed in the file.")
        self[key] = self._listed.get(name, name)
        return self[key]


def write(
    annotations: Annotations,
    plane: Plane,
    batches: Iterable[Points],
    format: str,
    categories: Sequence[str],
    category_of_label: Sequence[int],
) -> Iterator[bytes]:
    """An unlabelled image is not listed, since training would take it for a negative."""
    images = []
    for place in sorted({read.image for read in annotations.reads}):
        image = annotations.images[place]
        entry: dict[str, Any] = {"id": place + 1, "file_name": image.file_name or image.name, "case": image.name}
        if extent := image.geometry.extent(plane):
            entry |= {"width": round(extent[0]), "height": round(extent[1])}
        if format == "midog" and "tumour type" in image.columns:
            entry["tumor_type"] = image.columns["tumour type"]
        images.append(entry)
    reads = [
        b","
        + members(image_id=read.image + 1, **{k: v for k, v in (("rater", read.rater), ("phase", read.phase)) if v})
        for read in annotations.reads
    ]
    side = SIDE_UM if plane is Plane.UM else SIDE
    fixed = {"area": side**2, "iscrowd": 0} if format == "coco" else {}
    labels = [
        b"]," + members(category_id=category, label=label.name, counts=label.counts, **fixed)
        for label, category in zip(annotations.labels, category_of_label, strict=True)
    ]

    def boxes() -> Iterator[bytes]:
        written = 0
        for batch in batches:
            ids = numbers(np.arange(written + 1, written + len(batch) + 1))
            written += len(batch)
            left, top = map(numbers, np.round(batch.xy - side / 2, 6).T)
            rest: list[bytes | Iterable[bytes]] = [b",%b,%b" % (dumps(side), dumps(side))]
            if format == "midog":
                right, bottom = map(numbers, np.round(batch.xy + side / 2, 6).T)
                rest = [b",", right, b",", bottom]
            rest += picked(labels, batch.label), picked(reads, batch.read)
            if batch.score is not None:
                rest.append(b"" if score == b"null" else b',"score":' + score for score in numbers(batch.score))
            if format == "midog" and "votes" in batch.columns:
                rest.append(map(_votes, batch.columns["votes"]))
            yield joined(b',\n{"id":', ids, b',"bbox":[', left, b",", top, *rest, b"}")

    info = {"description": f"Marks as boxes, in {plane.meaning}", "mitostudy": header(annotations, plane, format)}
    listed = [{"id": place, "name": name} for place, name in enumerate(categories, 1)]
    yield b'{%b,\n"annotations":[' % members(info=info, licenses=[], images=images, categories=listed)
    yield from json_items(boxes())
    yield b"\n]}\n"


def _votes(cell: object) -> bytes:
    votes = [int(vote) for vote in str(cell).split() if vote in ("1", "2")]
    return b',"labels":' + dumps(votes) if votes else b""
