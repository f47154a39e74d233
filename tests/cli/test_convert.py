import json
import sys

import numpy as np
import pytest
import tifffile

from mitostudy.cli import main
from support.realdata import DATA, needs_real_data

POINT = '{"type": "Feature", "geometry": {"type": "Point", "coordinates": [100, 200]}}'
PIN = """<annotations><ndpviewstate>
<annotation type="pin"><x>50000</x><y>-230000</y></annotation>
</ndpviewstate></annotations>"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *arguments, command="convert"):
        (tmp_path / "file").write_text(content)
        monkeypatch.setattr(sys, "argv", ["mitostudy", command, "file", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_csv_is_empty_where_the_file_does_not_say_and_with_names_it_feeds_analyze(run):
    code, output, errors = run(POINT, "--to", "csv")
    assert (code, errors) == (0, "")
    assert output.splitlines()[1] == ",,,100.0,200.0,,,true,qupath_px (assumed),,,"
    both = "".join(run(POINT, "--to", "csv", "--case", "c", "--mpp", "0.25", "--rater", name)[1] for name in "abc")
    phase = json.loads(run(both, "--json", command="analyze")[1])["phases"]["1"]
    assert (phase["consensus_count"], phase["f1"]["mean"]) == (1, 1)
    assert run(both, "--to", "imrmc", "--rater", "B")[1].splitlines()[1:] == ["b,c,1,1"]
    assert run(both, "--to", "csv", "--case", "d")[0] == "file has no case “d”. It has: c"


def test_a_question_names_the_option_that_answers_it(run):
    boxes = '{"annotations": [{"image_id": 1, "bbox": [10, 10, 30, 30]}]}'
    message, output, _ = run(boxes, "--to", "csv")
    assert ("--from 'coco'" in message, "--from 'midog'" in message, output) == (True, True, "")
    assert ",20.0,20.0," in run(boxes, "--to", "csv", "--from", "MIDOG")[1]
    assert run(boxes, "--to", "ndpa")[0].startswith("--to ndpa: choose from csv,")


def test_pixels_that_cannot_be_moved_stay_with_a_note_unless_that_is_known_to_be_wrong(run):
    _, output, errors = run(POINT, "--to", "asap")
    assert 'X="100.0" Y="200.0"' in output
    assert "give --slide" in errors
    assert run(POINT, "--to", "asap", "--case", "a.mrxs")[0].endswith("bounds are not known. Give --slide.")
    assert run("x,y\n5,6\n", "--to", "csv", "--plane", "case_um")[0].endswith("Give --mpp.")
    assert 'X="1005.0" Y="2006.0"' in run("x,y\n5,6\n", "--to", "asap", "--region", "1000,2000,50,50")[1]
    assert "give four whole numbers" in run(POINT, "--to", "asap", "--region", "1,2,3")[0]


def test_ndpa_needs_its_slide(run):
    assert run(PIN, "--to", "csv")[0].endswith("Give it with --slide.")
    pixels, per_cm = np.zeros((100, 400, 3), np.uint8), {"resolution": (20_000, 10_000), "resolutionunit": "centimeter"}
    tifffile.imwrite("plain.tif", pixels, **per_cm)
    assert "where its scan lies on the glass" in run(PIN, "--to", "csv", "--slide", "plain.tif")[0]
    offsets = [(65422, "i", 1, 100_000, True), (65423, "i", 1, -200_000, True)]
    tifffile.imwrite("scan.tif", pixels, extratags=offsets, **per_cm)
    assert ",,scan,100.0,20.0,,,true,slide_px,0.5,1.0," in run(PIN, "--to", "csv", "--slide", "scan.tif")[1]


@needs_real_data
def test_qupaths_marks_move_by_the_bounds_of_a_real_mrxs(run):
    assert 'X="9253.0" Y="102864.0"' in run(POINT, "--to", "asap", "--slide", DATA / "slides" / "mrxs-partial")[1]
