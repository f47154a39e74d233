"""Synthetic studies, on regions inside slides with bounds, through every format that goes both ways."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO

from mitostudy.errors import InputError
from mitostudy.exchange import formats
from mitostudy.exchange.annotations import Annotations, Image, Label, Points, Read
from mitostudy.exchange.geometry import Geometry, Plane
from mitostudy.exchange.marks import read_label_set, read_marks

BOTH_WAYS = [name for name in formats.WRITABLE if name in formats.READABLE]
PLANES = [Plane.CASE, Plane.SLIDE, Plane.QUPATH, Plane.UM]
NAMES = ["=1+1", 'say "a, b"', "<H&E>", "はじめ", "007", "a|b;c", "None", "%b {x}"]


def study(seed):
    random = np.random.default_rng(seed)
    names = random.permutation(NAMES).tolist()
    images = []
    for name in names[:4]:
        left, top, x, y = random.integers(1, 100_000, 4).tolist()
        mpp = tuple(random.uniform(0.1, 1, 2).round(6).tolist())
        geometry = Geometry(mpp, (7100, 5300), (left + x, top + y), (left, top, 110_000, 110_000), (250_000, 250_000))
        images.append(Image(name, geometry, 2.37, {"tumour type": f"type of {name}"}))
    reads = [
        Read(image, rater, phase, (image, rater, phase) != (1, names[4], "2"), {"experience": f"that of {rater}"})
        for phase in "12"
        for rater in names[4:7]
        for image in range(3)  # the fourth image is unlabelled
    ]
    labels = [Label(names[0], True), Label(names[0], False), Label(names[7]), Label("")]
    count = 60
    points = Points(
        random.integers(0, len(reads) - 1, count),  # the last read has no marks
        random.uniform(-5, 5300, (count, 2)),
        random.integers(0, len(labels), count),
        np.where(random.random(count) < 0.8, random.random(count), np.nan),
    )
    return Annotations(Plane.CASE, images, reads, labels, points)


def written(*arguments, **options):
    return b"".join(formats.write(*arguments, **options))


def described(table):
    reads = [(table.images[r.image], r.rater, r.phase, r.finished, r.columns) for r in table.reads]
    return sorted(reads, key=lambda read: (read[0].name, *read[1:3])), [
        (reads[read], table.labels[label]) for read, label in zip(table.points.read, table.points.label, strict=True)
    ]


@pytest.mark.parametrize("format", BOTH_WAYS)
def test_marks_come_back_within_a_hundredth_of_a_pixel_with_all_that_is_known_of_them(read, format):
    for seed in range(8):
        original, plane = study(seed), PLANES[seed % 4]
        back = read(written(original, format, plane))
        assert (back.plane, back.plane_is_stated) == (plane, True)
        assert np.abs(back.to_plane(Plane.CASE).points.xy - original.points.xy).max() < 0.01
        assert back.points.score == pytest.approx(original.points.score, nan_ok=True)
        assert described(back) == described(original)


@pytest.mark.parametrize("format", BOTH_WAYS)
def test_a_read_with_no_marks_stays_a_negative_and_an_assumed_plane_stays_assumed(read, format):
    empty = Annotations(Plane.SLIDE, [Image("a")], [Read(0, "R1")], [], plane_is_stated=False)
    back = read(written(empty, format, Plane.SLIDE))
    assert (len(back), list(back.reads), back.plane, back.plane_is_stated) == (0, empty.reads, Plane.SLIDE, False)


def test_each_tool_gets_its_own_origin():
    geometry = Geometry((0.25, 0.5), (100, 100), (9200, 102_700), (9153, 102_664, 500, 500))
    point = Points(np.array([0]), np.array([[10.0, 20.0]]), np.array([0]))
    table = Annotations(Plane.CASE, [Image("a", geometry)], [Read(0)], [Label("figure")], point)
    feature = json.loads(written(table, "geojson"))["features"][0]
    assert feature["geometry"] == {"type": "Point", "coordinates": [57, 56]}
    assert len(feature["properties"]["classification"]["color"]) == 3
    assert b'X="9210.0" Y="102720.0"' in written(table, "asap")
    assert b'<Group Name="figure"' in written(table, "asap")
    assert b",2.5,10.0,figure,,true,case_um," in written(table, "csv", Plane.UM)
    assert json.loads(written(table, "coco"))["annotations"][0]["bbox"] == [-15, -5, 50, 50]
    assert json.loads(written(table, "midog"))["annotations"][0]["bbox"] == [-15, -5, 35, 45]
    with pytest.raises(InputError, match=r"marks of a cannot be given in .* its place in its slide is not known"):
        formats.write(table.with_geometry([Geometry()]), "asap")


@pytest.mark.parametrize("format", sorted(set(formats.WRITABLE) - {"xlsx"}))
def test_batches_give_the_same_file_and_are_taken_one_at_a_time(format):
    whole, taken = study(0), []
    whole = replace(whole, points=whole.points.take(np.argsort(whole.points.read)))

    def batches():
        for start in (0, 25, 25, 50):
            taken.append(start)
            yield whole.points.take(slice(start, start + 25 * (taken.count(start) == 1)))

    pieces = formats.write(replace(whole, points=Points.none(scored=True)), format, batches=batches())
    first = next(pieces)
    assert taken == [] or format == "imrmc"
    assert first + b"".join(pieces) == written(whole, format)


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_a_phase_without_a_mark_keeps_its_place_for_the_analysis(format, tmp_path):
    phases = ["plain", "overlay", "again", "aided", "last"]
    reads = [Read(0, rater, phase) for phase in phases for rater in "AB"]
    points = Points(np.array([3, 6]), np.ones((2, 2)), np.array([0, 0]))
    table = Annotations(Plane.CASE, [Image("a", Geometry((0.25, 0.25)))], reads, [Label("figure")])
    for content in (written(replace(table, points=points), format), written(table, format, batches=[points])):
        (tmp_path / "marks").write_bytes(content)
        marks = read_marks(tmp_path / "marks")
        assert (list(marks.phases), marks.finished.sum(), marks.phase.tolist()) == (phases, 10, [1, 3])


def test_the_consensus_of_two_phases_is_no_reference_since_each_figure_would_be_in_it_twice(tmp_path):
    (tmp_path / "consensus.csv").write_text("phase,rater,case,x,y\nH&E,,A,10,10\nPHH3,,A,11,10")
    with pytest.raises(InputError, match="several raters or phases"):
        read_label_set(tmp_path / "consensus.csv")


def test_further_columns_survive_and_never_take_the_heading_of_another(read):
    table = study(1)
    columns = {"x": ["line\r\nbreak", *["a"] * 59], "raters": list(range(60))}
    images = [replace(image, columns={"mpp": "high", "plane": image.name}) for image in table.images]
    table = replace(table, images=images, points=replace(table.points, columns=columns))
    back = read(written(table, "csv"))
    assert back.points.columns == {"x of mark": columns["x"], "raters": list(map(str, range(60)))}
    assert back.images[0].columns == {"mpp of case": "high", "plane of case": back.images[0].name}
    assert read(written(table, "json")).points.columns["raters"] == columns["raters"]


def test_analysis_is_the_same_in_every_plane_and_leaves_unfinished_reads_out(tmp_path):
    table = study(2)
    results = []
    for plane in PLANES:
        (tmp_path / "marks.csv").write_bytes(written(table, "csv", plane))
        (tmp_path / "one.csv").write_bytes(written(table.of_reads(np.arange(len(table.reads)) < 3), "csv", plane))
        results.append((read_marks(tmp_path / "marks.csv"), read_label_set(tmp_path / "one.csv")))
    first, first_set = results[0]
    assert first.finished.sum() == len(table.reads) - 1
    assert [list(info.columns) for info in first.case_info] == [["tumour type"]] * 3
    for marks, label_set in results[1:]:
        assert marks.case_xy == pytest.approx(first.case_xy, abs=1e-4)
        for case, points in label_set.points.items():
            assert points == pytest.approx(first_set.points[case], abs=1e-4)


def test_imrmc_has_the_count_of_each_finished_read():
    reads = [Read(0, "R1", "HE"), Read(0, "R2", "HE"), Read(0, "R3", "HE", finished=False)]
    points = Points(np.array([0, 0, 0, 2]), np.zeros((4, 2)), np.array([0, 0, 1, 0]))
    table = Annotations(Plane.CASE, [Image("c")], reads, [Label("H&E only"), Label("PHH3 only")], points)
    assert list(csv.reader(io.StringIO(written(table, "imrmc").decode()))) == [
        ["readerID", "caseID", "modalityID", "score"],
        ["R1", "c", "HE", "2"],
        ["R2", "c", "HE", "0"],
    ]


def test_pycocotools_loads_our_coco_without_the_unlabelled_image(tmp_path):
    table = study(3)
    (tmp_path / "coco.json").write_bytes(written(table, "coco"))
    coco = COCO(tmp_path / "coco.json")
    assert [(image["width"], image["height"]) for image in coco.imgs.values()] == [(7100, 5300)] * 3
    assert (len(coco.anns), len(coco.cats)) == (60, 3)
    assert len(coco.getAnnIds(imgIds=[1], areaRng=[2499, 2501], iscrowd=False)) == (table.point_image == 0).sum()
    assert len(coco.loadRes([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 50], "score": 1}]).anns) == 1


def test_a_file_that_qupath_saved_again_keeps_its_plane_and_takes_in_new_marks(read, rows):
    table = study(4).of_images([0])
    features = json.loads(written(table, "geojson", Plane.CASE))["features"]
    back = read([{"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}}, *features])
    assert (back.plane, back.plane_is_stated) == (Plane.CASE, True)
    assert rows(back) == [(table.images[0].name, "", "", 1, 2), *rows(table)]


@pytest.mark.parametrize("format", ["coco", "midog"])
def test_what_a_script_changed_in_our_boxes_wins_over_the_header(read, rows, format):
    reads, labels = [Read(0), Read(1)], [Label("figure", True), Label("other", False)]
    points = Points(np.array([0, 1]), np.array([[1.0, 2], [3, 4]]), np.array([0, 1]))
    document = json.loads(written(Annotations(Plane.CASE, [Image("a"), Image("b")], reads, labels, points), format))
    del document["images"][1], document["annotations"][1]
    document["annotations"][0]["category_id"] = 2
    back = read(document)
    assert (rows(back), len(back.reads)) == ([("a", "", document["categories"][1]["name"], 1, 2)], 1)
