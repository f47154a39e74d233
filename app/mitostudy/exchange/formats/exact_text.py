"""EXACT's text export: `image|type|vector|`. Study files add who made each row, and start with a log of views."""

import csv
import io
import json
import re
from typing import NamedTuple

from mitostudy.exchange.annotations import Annotations
from mitostudy.exchange.formats.collecting import Collector, Unusable, text
from mitostudy.exchange.formats.exact_rest import is_true, vector_centre
from mitostudy.exchange.geometry import Pair
from mitostudy.exchange.questions import EACH_CREATOR, Question

_STUDY_FIELDS = 11
_TRAILING_COMMA = re.compile(r",\s*}$")


class _Row(NamedTuple):
    case: str
    creator: str
    label: str = ""
    xy: Pair | None = None


def read(data: bytes, found: Collector) -> Annotations:
    views: list[_Row] = []
    rows: list[_Row] = []
    editors: set[str] = set()
    for line in found.each("line", _lines(data)):
        fields = [field.strip() for field in line]
        while fields and not fields[-1]:
            fields.pop()
        if not fields:
            continue
        if len(fields) == 4 and fields[0].startswith("[") and fields[3].endswith("]"):
            views.append(_Row(text(fields[0][1:]), text(fields[1])))
            continue
        if len(fields) not in (3, _STUDY_FIELDS):
            raise Unusable(
                f"it has {len(fields)} fields, and EXACT writes image|type|vector, or {_STUDY_FIELDS} in a study file."
            )
        case, label, vector, creator, _, editor, _, _, deleted, width, height = (fields + [""] * 8)[:_STUDY_FIELDS]
        row = _Row(text(case), text(creator), label)
        found.image(row.case, width, height)
        editors.add(text(editor))
        if is_true(deleted):
            found.left_out["deleted marks"] += 1
        elif vector.casefold() == "not in image":
            found.left_out["rows that say “not in image”"] += 1
        else:
            try:
                row = row._replace(xy=vector_centre(json.loads(_TRAILING_COMMA.sub("}", vector))))
            except ValueError:
                raise Unusable(f"“{text(vector[:60])}” is no vector. Is the file cut short?") from None
        rows.append(row)

    viewers = {view.creator for view in views}
    people = sorted(({row.creator for row in rows} | editors | viewers) - {""})
    rater = _rater(found, people, viewers)
    for row in rows:
        if rater != EACH_CREATOR or row.creator or row.xy:
            read = found.read(row.case, row.creator if rater == EACH_CREATOR else rater)
            if row.xy:
                found.add(read, found.label(row.label), *row.xy)
    for view in views:  # an image that the rater opened and did not mark is a read with no marks
        if rater == EACH_CREATOR or view.creator == rater or rater not in viewers:
            found.read(view.case, view.creator if rater == EACH_CREATOR else rater)
    return found.annotations()


def _lines(data: bytes) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter="|", strict=True))
    except UnicodeDecodeError:
        raise Unusable("it is not UTF-8 text.") from None
    except csv.Error:
        raise Unusable("a quote is left open, or a line is far too long.") from None


def _rater(found: Collector, people: list[str], viewers: set[str]) -> str:
    """Rows that were put there for the rater name the organiser, so a creator's name alone settles nothing."""
    if "rater" in found.answers or not people:
        return text(found.answers.get("rater"))
    named = [name for name in people if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", found.name, re.I)]
    if len(people) == 1 and (viewers or named):
        return people[0]
    choices = {name: f"All are {name}'s" for name in (*named, *people[:50])}
    raise Question(
        f"Whose marks are in {found.name}? Its rows name {', '.join(people[:10])}, "
        "but in a study those that were prepared for the rater name the organiser.",
        "rater",
        choices | {EACH_CREATOR: "Each mark is its creator's"},
        takes_text=True,
    )
