"""SlideRunner's SQLite database. People vote on shared positions, and its columns differ between versions."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from mitostudy.exchange.annotations import Annotations
from mitostudy.exchange.formats import MAX_MARKS
from mitostudy.exchange.formats.collecting import Collector, Unusable, centre, number, text
from mitostudy.exchange.geometry import Pair

_SPOTS = (1, 4)
_LONGEST_VALUE = 2**20


def read(path: Path, found: Collector) -> Annotations:
    log = path.with_name(f"{path.name}-wal")
    if log.is_file() and log.stat().st_size:
        raise Unusable(f"its latest changes are still in {log.name}. Close the program that has it open.")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("PRAGMA cell_size_check = ON")
            slides = _rows(database, "Slides", "uid filename", "directory width height")
            people = dict(_rows(database, "Persons", "uid name"))
            classes = dict(_rows(database, "Classes", "uid name"))
            spots = _rows(database, "Annotations", "uid slide type", "agreedClass deleted")
            coordinates = _rows(database, "Annotations_coordinates", "annoId coordinateX coordinateY", "orderIdx")
            labels = _rows(database, "Annotations_label", "annoId person class")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise Unusable(f"the database is damaged or cut short ({text(str(error)[:100])}).") from None

    cases = {}
    for uid, file_name, directory, width, height in found.each("slide", slides):
        name = text(file_name)
        cases[uid] = f"{name} ({text(directory or uid)})" if name in found.images else name
        cases[uid] += f" ({uid})" * (cases[uid] in found.images)
        found.image(cases[uid], width, height)
    outlines: defaultdict[Any, list[Pair]] = defaultdict(list)
    for uid, x, y, _ in sorted(coordinates, key=lambda row: number(row[3] or 0, "orderIdx")):
        outlines[uid].append((x, y))
    votes: defaultdict[Any, dict[Any, Any]] = defaultdict(dict)
    for uid, person, kind in labels:
        if person in votes[uid]:
            found.left_out["votes that the same person changed later"] += 1
        votes[uid][person] = kind
    raters = _distinct_names(people)

    each_vote = found.answers.get("votes") != "agreed"
    shared = False
    for uid, slide, shape, agreed, deleted in found.each("annotation", spots):
        if number(deleted or 0, "deleted"):
            found.left_out["deleted marks"] += 1
        elif slide not in cases or uid not in outlines:
            found.left_out["annotations without a slide or coordinates"] += 1
        elif each_vote and labels and not votes[uid]:
            found.left_out["spots that nobody voted on"] += 1
        else:
            vertices = [(number(x), number(y)) for x, y in outlines[uid]]
            xy = vertices[0] if len(vertices) == 1 else centre(vertices)
            cast = votes[uid] if each_vote and labels else {None: agreed}
            shared |= len(cast) > 1
            for person, kind in cast.items():
                read = found.read(cases[slide], raters.get(person, person))
                label = found.label(classes.get(kind, kind or ""))
                further = {"spot": text(uid)} if each_vote else None
                if shape in _SPOTS:
                    found.add(read, label, *xy, None, further)
                else:
                    found.add_shape(read, label, xy, None, further)
    annotations = found.annotations()
    if not shared:
        return replace(annotations, points=replace(annotations.points, columns={}))
    note = "People voted on the same points, so their marks are no independent detections."
    return replace(annotations, shared_positions=True, notes=[*annotations.notes, note])


def _distinct_names(people: dict[Any, Any]) -> dict[Any, str]:
    """Two people of one name stay two raters."""
    names: dict[str, Any] = {}
    for uid, name in people.items():
        names[f"{text(name)} ({text(uid)})" if text(name) in names else text(name)] = uid
    return {uid: name for name, uid in names.items()}


def _rows(database: sqlite3.Connection, table: str, required: str, optional: str = "") -> list[Any]:
    """Only stored values are read: a view or a computed column would run whatever the file's author wrote."""
    query = "SELECT type, rootpage FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')"
    kind, first_page = database.execute(query, (table,)).fetchone() or (None, None)
    if not kind:
        raise Unusable(f"it has no table {table}, so it is not a SlideRunner database.")
    if kind != "table" or not first_page:
        raise Unusable(f"{table} is a view or a virtual table, where SlideRunner has a plain one.")
    stored = {row[1].casefold() for row in database.execute(f"PRAGMA table_xinfo({table})") if not row[6]}
    for column in required.split():
        if column.casefold() not in stored:
            raise Unusable(f"its table {table} has no stored column {column}.")
    wanted = [column if column.casefold() in stored else "NULL" for column in f"{required} {optional}".split()]
    rows = database.execute(f"SELECT {', '.join(wanted)} FROM {table} NOT INDEXED").fetchmany(MAX_MARKS + 1)
    if len(rows) > MAX_MARKS:
        raise Unusable(f"its table {table} has more than {MAX_MARKS:,} rows, the most that it may have.")
    return rows
