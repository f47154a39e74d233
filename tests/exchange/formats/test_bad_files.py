import json
import random
import re
from contextlib import suppress

import numpy as np
import pytest

from mitostudy.errors import InputError
from mitostudy.exchange import formats
from mitostudy.exchange.annotations import Annotations, Image, Label, Points, Read
from mitostudy.exchange.formats import collecting, reading
from mitostudy.exchange.geometry import Geometry, Plane

TABLE = Annotations(
    Plane.CASE,
    [Image("a", Geometry((0.25, 0.25), (99, 99), (5, 5), (1, 1, 200, 200)), 1.0, {"site": "left"})],
    [Read(0, "R1", "1")],
    [Label("figure", True)],
    Points(np.array([0, 0]), np.array([[10.0, 20], [30, 40]]), np.array([0, 0]), np.array([0.5, 0.6])),
)
POINT = '{"type": "Feature", "geometry": {"type": "Point", "coordinates": %s}}'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("  \n", "the file is empty"),
        ('{"a": 1}', "this JSON is not"),
        ("<html><body/></html>", "starts with <html>"),
        ("[" * 100_000, "nested too deeply"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "DOCTYPE or entities"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>'.encode("utf-16"), "DOCTYPE or entities"),
        ('<?xml version="1.0" encoding="none"?><Annotations/>', "XML is damaged"),
        (b"SQLite format 3\0" + bytes(200), "database is damaged"),
        (POINT % "[NaN, 1]", "feature 1: a coordinate is nan"),
        (POINT % "[1e12, 1]", "which no slide has"),
        (POINT % '"12"', "coordinates must be lists"),
        (POINT % "[true, 1]", "“True”, not a number"),
        ('{"images": [{"id": 1}], "annotations": [{"image_id": 2, "bbox": [9, 9, 5, 5]}]}', "image “2” is not listed"),
        ('{"annotations": [{"image_id": 2}]}', "annotation 1: “bbox” is missing"),
        ("case,x,y,plane\na,1,2,case_px\na,1,2,slide_px\n", "row 3: plane is slide_px, but"),
        ('x,y,mpp\n1.442,2,"0,25"\n', "x is “1.442”, which could be 1442 or 1.442"),
        ("case,x,y\na,1,2\n,1,2\n", "row 3: case is empty"),
    ],
    ids=lambda value: re.sub(r"\W+", "-", str(value)[:24]),
)
def test_a_bad_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_wrong_answer_is_refused(read):
    with pytest.raises(InputError, match="is QuPath GeoJSON, not ASAP XML"):
        read(POINT % "[1, 2]", format="asap")
    with pytest.raises(InputError, match="no choice for votes"):
        read(POINT % "[1, 2]", votes="some")


def test_a_file_past_a_limit_is_refused(read, tmp_path, monkeypatch):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(formats.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 256 MB"):
        formats.read(tmp_path / "huge")
    monkeypatch.setattr(collecting, "MAX_MARKS", 1)
    with pytest.raises(InputError, match="more than 1 marks"):
        read(f"[{POINT % [1, 2]}, {POINT % [1, 2]}]")
    monkeypatch.setattr(reading, "MAX_PARTS", 2)
    with pytest.raises(InputError, match="more than 2 elements"):
        read(POINT % [1, 2])


@pytest.mark.parametrize("format", ["json", "geojson", "coco", "midog", "asap", "xlsx"])
def test_a_file_that_is_cut_short_is_never_read_in_part(read, format):
    whole = b"".join(formats.write(TABLE, format))
    for length in range(40, len(whole) - 2, len(whole) // 12):
        with pytest.raises(InputError, match=r"cut short|cannot be opened"):
            read(whole[:length])


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("format", ["json", "geojson", "coco", "midog"])
def test_any_value_in_any_place_gives_a_message_or_a_table_that_can_be_written(read, format):
    chance = random.Random(format)
    document = json.loads(b"".join(formats.write(TABLE, format)))
    odd = [None, True, -1, 0, 10**400, float("inf"), "", "\ud800\0", [], [[]], {}, {"a": 1}]
    accepted = 0
    for owner, key in places(document):
        original, owner[key] = owner[key], chance.choice(odd)
        with suppress(InputError):
            table = read(document)
            accepted += 1
            assert np.isfinite(table.points.xy).all()
            for target in ("csv", "json", "asap", "coco"):
                assert b"".join(formats.write(table, target, table.plane))
        owner[key] = original
    assert accepted
