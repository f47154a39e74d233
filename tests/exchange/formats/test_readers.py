"""Small synthetic files with each format's traps."""

import sqlite3
from contextlib import closing

import pytest

from mitostudy.errors import InputError
from mitostudy.exchange import formats
from mitostudy.exchange.geometry import Geometry, Plane
from mitostudy.exchange.questions import Question


def feature(kind, coordinates, **properties):
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}


def boxes(*listed, size=None, **further):
    images = [{"id": n, "file_name": f"{n}.tiff", "width": size, "height": size} for n in (1, 2)]
    categories = [{"id": 1, "name": "mitotic figure"}, {"id": 2, "name": "not mitotic figure"}]
    marks = [{"image_id": 1, "category_id": 1 + n % 2, "bbox": box, **further} for n, box in enumerate(listed)]
    return {"images": images, "categories": categories, "annotations": marks}


def test_qupath_in_its_three_dialects(read, rows):
    square, hole = [[0, 0], [40, 0], [40, 20], [0, 20], [0, 0]], [[20, 0], [40, 0], [40, 20], [20, 20]]
    features = [
        feature(
            "Point", [1, 2], classification={"name": "old", "colorRGB": -1}, measurements=[{"value": float("nan")}]
        ),
        feature("MultiPoint", [[3, 4], [5, 6]], object_type="annotation", measurements={"score": float("nan")}),
        feature("Polygon", [square, hole], objectType="cell", classification={"names": ["Tumor", "Mitosis"]}),
        feature("Polygon", [square], objectType="tmaCore", childObjects=[feature("Point", [7, 8], name="child")]),
        feature("Polygon", [square]) | {"id": "PathTileObject"},
        feature("LineString", [[0, 0], [10, 0], [10, 4]]),
    ]
    table = read({"type": "FeatureCollection", "features": features})
    expected = [("old", 1, 2), ("", 3, 4), ("", 5, 6), ("Tumor: Mitosis", 10, 10), ("", 7, 8), ("", 5, 2)]
    assert [row[2:] for row in rows(table)] == expected
    assert (table.plane, table.plane_is_stated, sum(table.left_out.values())) == (Plane.QUPATH, False, 2)
    assert rows(read(features)) == rows(table)
    assert rows(read(features[0], case="c", rater="r")) == [("c", "r", "old", 1, 2)]
    assert len(read(features, shapes="skip")) == 4
    assert len(read([]).reads) == 1


@pytest.mark.parametrize(
    ("document", "first"),
    [
        (boxes([-20.5, 10, 29.5, 60], [300, 300, 350, 350]), [4.5, 35]),
        (boxes([100, 100, 150, 150], labels=[1, 2, 1]), [125, 125]),
        (boxes([900, 900, 932, 932], size=1000), [916, 916]),
        (boxes([100, 100, 50, 50]), [125, 125]),
        (boxes([10, 10, 60, 60], [20, 20, 60, 60], area=3600), [40, 40]),
        ([{"image_id": 7, "category_id": 1, "bbox": [100, 100, 50, 50], "score": 0.5}], [125, 125]),
    ],
)
def test_the_boxes_show_whether_they_are_cocos_or_midogs(read, document, first):
    assert read(document).points.xy[0].tolist() == first


@pytest.mark.parametrize("listed", [[[10, 10, 30, 30]], [[10, 10, 60, 60], [100, 100, 50, 50]]])
def test_boxes_that_could_be_either_are_asked_about(read, listed):
    with pytest.raises(Question) as asked:
        read(boxes(*listed))
    assert (asked.value.key, list(asked.value.choices)) == ("format", ["coco", "midog"])
    coco, midog = (read(boxes(*listed), format=choice).points.xy[0, 0] for choice in asked.value.choices)
    assert coco - midog == 5


def test_an_image_without_boxes_is_unlabelled_unless_said_to_be_negative(read):
    document = boxes([0, 10, 50, 60], [300, 300, 350, 350])
    table = read(document)
    assert (table.unlabelled, [label.counts for label in table.labels]) == ([1], [True, False])
    assert b"2.tiff" not in b"".join(formats.write(table, "csv"))
    assert b",,2.tiff,,," in b"".join(formats.write(read(document, unmarked="negative"), "csv"))


def test_ids_and_names_are_the_same_however_they_are_spelt(read, rows):
    document = boxes([0, 10, 50, 60], [300, 300, 350, 350])
    expected = rows(read(document))
    document["images"][0]["id"], document["annotations"][0]["image_id"] = 1.0, "1"
    document["categories"][0]["name"] = " mitotic\u00a0figure"
    assert rows(read(document)) == expected


def test_exact_rest_with_ids_or_objects_and_on_several_pages(read, rows):
    box = {"x1": 10, "y1": 20, "x2": 60, "y2": 70}
    plain = {"id": 1, "image": 3, "user": 4, "annotation_type": 5, "vector": box, "deleted": False}
    expanded = {"image": {"id": 3, "name": "a.svs"}, "user": {"id": 4, "username": "ann"}}
    results = [plain, plain | {"id": 2, "deleted": True}, plain | expanded | {"id": 3, "vector": None}]
    results.append(plain | expanded | {"id": 4, "annotation_type": {"id": 5, "name": "MF"}})
    pages = [{"count": 4, "next": "page 2", "results": results[:2]}, {"count": 4, "next": None, "results": results[1:]}]
    table = read(pages)
    assert rows(table) == rows(read(results)) == [("3", "4", "5", 35, 45), ("a.svs", "ann", "MF", 35, 45)]
    assert list(table.left_out.values()) == [1, 1, 1]
    with pytest.raises(InputError, match="holds 2 of 4 annotations"):
        read(pages[0])


def test_exact_text_asks_for_the_rater_when_rows_name_the_organiser(read, rows):
    vector = '{"x1": "10","y1": "20","x2": "60","y2": "70",}'
    assert rows(read(f"a.tiff|MF|{vector}|\rb.tiff|MF|not in image\r")) == [("a.tiff", "", "MF", 35, 45)]
    study = (
        "[a.tiff|P_1|2020-01-24 14:15:06|1]\n[b.tiff|P_1|2020-01-24 14:15:06|1]\n[c.tiff|boss|t|1]\n\n"
        f"a.tiff|MF|{vector}|boss|t|boss|t|u|False|700|500\na.tiff|MF|{vector}|P_1|t|P_1|t|u|True|700|500\n"
    )
    with pytest.raises(Question) as asked:
        read(study, "round2_p_1.txt")
    assert (asked.value.key, list(asked.value.choices)) == ("rater", ["P_1", "boss", "*"])
    table = read(study, rater="P_1")
    assert rows(table) == [("a.tiff", "P_1", "MF", 35, 45)]
    assert ([table.images[r.image].name for r in table.reads], table.left_out) == (
        ["a.tiff", "b.tiff"],
        {"deleted marks": 1},
    )
    assert rows(read(study, rater="*")) == [("a.tiff", "boss", "MF", 35, 45)]
    with pytest.raises(Question):
        read(f"a.tiff|MF|{vector}|boss|t|boss|t|u|False|700|500", "round2_p_1.txt")
    with pytest.raises(InputError, match="line 6: it has 9 fields"):
        read(study[:-11])


SLIDERUNNER = """
CREATE TABLE Slides (directory, filename, uid); CREATE TABLE Persons (uid, name); CREATE TABLE Classes (uid, name);
CREATE TABLE Annotations (uid, deleted, slide, type, agreedClass);
CREATE TABLE Annotations_coordinates (annoId, coordinateY, coordinateX, orderIdx);
CREATE TABLE Annotations_label (annoId, person, class);
INSERT INTO Slides VALUES ('x', 'a.svs', 1), ('y', 'a.svs', 2);
INSERT INTO Persons VALUES (1, 'Ann'), (2, 'Bo'); INSERT INTO Classes VALUES (1, 'Mitosis'), (2, 'Non-mitosis');
INSERT INTO Annotations VALUES (1, 0, 1, 1, 2), (2, 1, 1, 1, 1), (3, 0, 2, 3, 1), (4, NULL, 2, 5, 1);
INSERT INTO Annotations_coordinates VALUES (1, 20, 10, NULL), (2, 1, 1, 1),
  (3, 0, 0, 1), (3, 30, 30, 3), (3, 0, 90, 2), (3, 30, 0, 4), (4, 0, 0, 1), (4, 10, 10, 2);
INSERT INTO Annotations_label VALUES (1, 1, 1), (1, 2, 2), (2, 1, 1), (3, 1, 1), (4, 2, 1);
"""


def database(changes=""):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SLIDERUNNER + changes)
        return connection.serialize()


def test_sliderunner_gives_each_vote_or_the_agreed_class(read, rows):
    table = read(database())
    assert rows(table) == [
        ("a.svs", "Ann", "Mitosis", 10, 20),
        ("a.svs", "Bo", "Non-mitosis", 10, 20),
        ("a.svs (y)", "Ann", "Mitosis", 32.5, 12.5),
        ("a.svs (y)", "Bo", "Mitosis", 5, 5),
    ]
    assert (table.shared_positions, table.left_out) == (True, {"deleted marks": 1})
    assert [label.is_counted for label in table.labels] == [True, False]
    agreed = read(database(), votes="agreed")
    assert (rows(agreed)[0], len(agreed), agreed.shared_positions) == (("a.svs", "", "Non-mitosis", 10, 20), 3, False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("DROP TABLE Persons", "no table Persons"),
        (
            "DROP TABLE Persons; CREATE VIEW Persons AS WITH RECURSIVE n(uid) AS (SELECT 1 UNION SELECT uid + 1 FROM n)"
            " SELECT uid, 'x' AS name FROM n",
            "Persons is a view",
        ),
        (
            "PRAGMA writable_schema = ON; UPDATE sqlite_master"
            " SET sql = 'CREATE VIEW Persons AS SELECT 1 AS uid, 2 AS name' WHERE name = 'Persons'",
            "database is damaged",
        ),
        ("DROP TABLE Classes; CREATE TABLE Classes (uid, name AS (zeroblob(1e9)))", "no stored column name"),
        ("UPDATE Annotations_coordinates SET coordinateX = 'left'", "annotation 1: a coordinate is “left”"),
    ],
)
def test_a_database_with_another_schema_is_refused_by_name(read, changes, message):
    with pytest.raises(InputError, match=message):
        read(database(changes))


def test_asap_with_decimal_commas_and_point_sets(read, rows):
    def annotation(kind, group, *points):
        listed = "".join(f'<Coordinate Order="{order}" X="{x}" Y="{y}"/>' for order, x, y in points)
        return f'<Annotation Type="{kind}" PartOfGroup="{group}"><Coordinates>{listed}</Coordinates></Annotation>'

    marks = (
        annotation("Dot", "MF", (0, "1234,567", "2,5"))
        + annotation("PointSet", "None", (0, 1, 2), (1, 3, 4))
        + annotation("Polygon", "MF", (0, 0, 0), (2, 30, 30), (1, 90, 0), (3, 0, 30))
        + annotation("Measurement", "MF", (0, 0, 0), (1, 9, 9))
    )
    table = read(f"<ASAP_Annotations><Annotations>{marks}</Annotations></ASAP_Annotations>")
    assert [row[2:] for row in rows(table)] == [("MF", 1234.567, 2.5), ("", 1, 2), ("", 3, 4), ("MF", 32.5, 12.5)]
    assert table.left_out == {"rulers and arrows": 1}


def test_aperio_finds_the_class_in_three_places_and_leaves_exclusions_out(read, rows):
    def layer(name, attribute, region):
        return (
            f'<Annotation Name="{name}"><Attributes><Attribute Name="{attribute}" Value=""/></Attributes><Regions>'
            f'<Region Type="2" {region}><Vertices><Vertex X="10" Y="20"/><Vertex X="30" Y="60"/></Vertices></Region>'
            "</Regions></Annotation>"
        )

    layers = [
        ("b", "c", 'Text="a"'),
        ("b", "c", ""),
        ("", "c", ""),
        ("", "Description", ""),
        ("b", "", 'NegativeROA="1"'),
    ]
    table = read(f'<Annotations MicronsPerPixel="0,25">{"".join(layer(*each) for each in layers)}</Annotations>')
    assert [row[2:] for row in rows(table)] == [(label, 20, 40) for label in ("a", "b", "c", "")]
    assert (table.left_out, table.images[0].geometry.mpp) == ({"exclusions": 1}, (0.25, 0.25))


def test_ndpa_takes_the_mark_and_not_the_saved_view(read, rows):
    table = read(
        '<annotations><ndpviewstate><title>MF</title><x>7</x><y>7</y><annotation type="circle"><x>50000</x>'
        "<y>-600000</y><radius>9</radius></annotation></ndpviewstate><ndpviewstate><x>1</x></ndpviewstate></annotations>"
    )
    ndpi = Geometry((0.5, 1.0), slide_size=(2000, 1000), glass_offset_nm=(100_000, -200_000))
    assert rows(table.with_geometry([ndpi]).to_plane(Plane.SLIDE)) == [("", "", "MF", 900, 100)]
    with pytest.raises(InputError, match="cannot be given in pixels"):
        table.to_plane(Plane.SLIDE)


def test_a_table_as_people_save_it(read, rows):
    table = read("Marks\nReader;Image;X;Y;Class;Site\nAnn;a;1,5;2;Mitosis;left\nann;b;;;;right\n")
    assert (rows(table), len(table.reads)) == ([("a", "Ann", "Mitosis", 1.5, 2)], 2)
    assert (table.plane, table.plane_is_stated, table.images[1].columns) == (Plane.CASE, False, {"Site": "right"})
    assert rows(read("x,y\n1,2\n")) == [("", "", "", 1, 2)]
