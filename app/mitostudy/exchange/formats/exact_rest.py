"""EXACT's REST answer for annotations: one page, a list of pages, or their results alone."""

from typing import Any

from mitostudy.exchange.annotations import Annotations
from mitostudy.exchange.formats.collecting import Collector, Unusable, centre, number, text
from mitostudy.exchange.geometry import Pair


def read(document: Any, found: Collector) -> Annotations:
    pages = [document] if isinstance(document, dict) else document
    rows = [row for page in pages for row in page["results"]] if "results" in pages[0] else pages
    seen = set()
    for position, row in enumerate(found.each("annotation", rows)):
        if (key := row.get("id", (position,))) in seen:
            found.left_out["repeats on overlapping pages"] += 1
            continue
        seen.add(key)
        image = row["image"]
        case = _name(image)
        if isinstance(image, dict):
            found.image(case, image.get("width"), image.get("height"))
        read = found.read(case, _name(row.get("user", row.get("first_editor"))))
        if is_true(row.get("deleted")):
            found.left_out["deleted marks"] += 1
        elif row["vector"]:
            found.add(read, found.label(_name(row["annotation_type"])), *vector_centre(row["vector"]))
        else:
            found.left_out["rows that say “not in image”"] += 1
    if len(seen) < (count := number(pages[0].get("count") or 0, "count")):
        raise Unusable(
            f"it holds {len(seen):,} of {count:,.0f} annotations. "
            "Fetch them with a larger limit, or put all pages into one JSON list."
        )
    return found.annotations()


def _name(value: Any) -> str:
    """A person, an image or a class is its id, or an object if the request expanded it."""
    if isinstance(value, dict):
        value = value.get("username") or value.get("name") or value["id"]
    return text(value)


def is_true(flag: Any) -> bool:
    said = text(flag).casefold()
    if said not in ("true", "1", "false", "0", ""):
        raise Unusable(f"deleted is “{said[:40]}”, not true or false.")
    return said in ("true", "1")


def vector_centre(vector: Any) -> Pair:
    """`x1, y1, x2, y2` is a box, and so is what EXACT calls a point. More pairs are an outline."""
    pairs = max(int(key[1:]) if key[:1] in ("x", "y") and key[1:].isdigit() else 1 for key in vector)
    return centre([(number(vector[f"x{n}"], f"x{n}"), number(vector[f"y{n}"], f"y{n}")) for n in range(1, pairs + 1)])
