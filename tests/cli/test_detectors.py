import csv
import json
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from detection.dots import MPP, dotted_cases, paint, scattered, trained, trained_file, weights_folder
from mitostudy.cli import detectors, main
from mitostudy.demo.tissue import generate
from mitostudy.detection import runs
from mitostudy.detection.files import CaseFiles
from mitostudy.detection.record import read_record
from mitostudy.imaging.region import Region
from support.cases import make_cases
from support.models import label_set

BRIEFLY = ["--patches", 2, "--patch-size", 64, "--set", "batch_size=2", "--set", f"mpp={MPP}", "--device", "cpu"]


@pytest.fixture
def mitostudy(monkeypatch, capsys, tmp_path):
    """Runs the command in a folder with three small cases, and gives what it printed and what it exited with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MITOSTUDY_WEIGHTS_FOLDER", str(weights_folder()))
    cases, labels = dotted_cases(3, side=64)
    for case in cases:
        save(case.name, case.he.pixels, case.phh3.pixels)
    write("cases.csv", "Case;H&E;PHH3;µm/px", *(f"{name};{name}_he.png;{name}_phh3.png;0,5" for name in labels))
    write("marks.csv", "case,x,y", *(f"{name.upper()},{x},{y}" for name in labels for x, y in labels[name]))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mitostudy", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return capsys.readouterr(), stop.value.code

    return run


def save(name, he, phh3):
    Image.fromarray(he).save(f"{name}_he.png")
    Image.fromarray(phh3).save(f"{name}_phh3.png")


def write(name, *lines):
    Path(name).write_text("\n".join(lines), encoding="utf-8")


def points(printed):
    return np.array([(found["x"], found["y"]) for found in json.loads(printed.out)["detections"]])


def assert_near(found, expected):
    assert len(found) == len(expected)
    assert np.linalg.norm(found[:, None] - expected, axis=2).min(axis=0).max() < 6


def test_train_keeps_to_the_tables_split_and_says_what_it_left_out(mitostudy, tmp_path):
    parts = {"c0": "Test", "c1": "train", "c2": "val", "unmarked": "train"}
    write(
        "split.csv", "case,he,patient,split", *(f"{name},{name}_he.png,P{name},{part}" for name, part in parts.items())
    )
    printed, code = mitostudy(
        "train", "split.csv", "--marks", "marks.csv", "--mpp", MPP, "--out", "new/m", "--json", *BRIEFLY
    )
    assert code == 0
    assert json.loads(printed.out)["split"] == {"training": ["c1"], "validation": ["c2"], "test": ["c0"]}
    assert "has no row for them: unmarked" in printed.err
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["m"]
    record = read_record(tmp_path / "new/m")
    assert (record.architecture, record.patches, record.has_seen("other", "Pc1")) == ("fcos-resnet18", 2, "patient")


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_train_and_experiment_take_a_dataset_bundle_as_it_is(organiser, mitostudy):
    cases = make_cases(organiser.person, 3, size=(128, 128))
    for name, point in (("one", (40, 40)), ("other", (80, 80))):
        made = label_set(organiser.person, name, {case.id: [point] for case in cases})
        Path(f"{name}.zip").write_bytes(organiser.get(f"/api/v1/label-sets/{made}/bundle").content)

    printed, code = mitostudy("train", "one.zip", "--arch", "di-fcos", "--out", "model", "--json", *BRIEFLY)
    assert not code, code
    in_split = sorted(name for part in json.loads(printed.out)["split"].values() for name in part)
    assert in_split == [f"case-{case.id:04}" for case in cases]

    shutil.unpack_archive("one.zip", "unpacked")
    command = ["experiment", "unpacked", "--study-cases", "other.zip", "--arch", "fcos-resnet18", "--splits", 1]
    printed, code = mitostudy(*command, "--out", "results", "--json", *BRIEFLY)
    assert not code, code
    assert [cell["scored_on"] for cell in json.loads(printed.out)["table"]] == ["unpacked", "other"]
    assert "--marks" in mitostudy("train", "cases.csv", "--out", "model")[1]


def test_detect_gives_points_in_the_image_above_the_threshold(mitostudy):
    expected = scattered(192, 64, seed=5)
    save("new", *paint(192, 64, expected))
    command = ["detect", trained_file(), "new_he.png", "new_phh3.png", "--mpp", MPP, "--aligned"]
    printed, code = mitostudy(*command, "--json", "--region", 64, 0, 128, 64)
    assert (code, json.loads(printed.out)["min_score"]) == (0, trained().record.threshold)
    assert_near(points(printed), expected[1:])
    assert mitostudy(*command, "--min-score", 1)[0].out == "x,y,score\n"


def test_a_phh3_that_is_not_aligned_is_registered_first(tmp_path, monkeypatch):
    section, middle = generate(640, 640, seed=1), Region(200, 200, 200, 200)
    monkeypatch.chdir(tmp_path)
    save("turned", section.he, np.rot90(section.phh3))
    with ExitStack() as closing:
        files = CaseFiles("turned", tmp_path / "turned_he.png", tmp_path / "turned_phh3.png", (0.25, 0.25))
        read = files.open(closing, with_phh3=True).phh3.read(middle)
    assert np.abs(read.astype(int) - section.phh3[200:400, 200:400]).mean() < 4


def test_an_experiment_writes_its_tables_and_does_not_repeat_a_finished_run(mitostudy, tmp_path, monkeypatch):
    labels = dotted_cases(3, side=64)[1]
    write(
        "study.csv",
        "phase,rater,case,x,y",
        *(f"$1_,{rater},{name},{x},{y}" for rater in "ab" for name in labels for x, y in labels[name]),
    )
    (tmp_path / "other.csv").write_bytes((tmp_path / "marks.csv").read_bytes())
    command = [
        "experiment",
        "cases.csv",
        "--marks",
        "marks.csv",
        "--marks",
        "other.csv",
        "--arch",
        "di-fcos",
        "--aligned",
    ]
    command += ["--splits", 1, "--study-cases", "cases.csv", "--study-marks", "study.csv", "--out", "results", *BRIEFLY]
    calls = []

    def already_trained(cases, labels, architecture, settings, *, split, **_):
        calls.append(split)
        return trained()

    monkeypatch.setattr(runs, "train", already_trained)
    printed, code = mitostudy(*command, "--json")
    assert code == 0
    cells = [(cell["trained_on"], cell["scored_on"], cell["mean"]) for cell in json.loads(printed.out)["table"]]
    assert cells == [
        (trained_on, scored_on, 1) for trained_on in ("marks", "other") for scored_on in ("marks", "other", "$1_")
    ]
    with (tmp_path / "results/sweep.csv").open(encoding="utf-8-sig") as file:
        assert [(row["min_raters"], row["mean"]) for row in csv.DictReader(file)] == [("2", "1.0")] * 2
    assert Image.open(tmp_path / "results/sweep.png").width > 1000

    printed, code = mitostudy(*command)
    assert "too kind on c0, c1, c2" not in printed.err and "the same slide is trained on" in printed.err
    assert len((tmp_path / "results/runs.csv").read_text().splitlines()) == 1 + 2 * 4
    assert "1.00*" in printed.out and "were trained on" in printed.out
    assert len(calls) == 2 and calls[0] == calls[1]
    assert "holds an experiment with other" in mitostudy(*command, "--seed", 1)[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["c0_he.png", "--mpp", MPP], "has no PHH3"),
        (["c0_he.png", "c0_phh3.png"], "does not say its resolution"),
        (["c0_he.png", "c1_phh3.png", "--mpp", MPP], "could not be registered"),
        (["c0_he.png", "--min-score", 50], "Scores lie from"),
    ],
)
def test_detect_names_what_is_wrong(mitostudy, arguments, words):
    printed, code = mitostudy("detect", trained_file(), *arguments, "--json")
    assert words in code and not printed.out


@pytest.mark.parametrize(
    ("name", "lines", "options", "words"),
    [
        ("cases.csv", ["case,he", "a,a.png", "A,b.png"], [], "row 3: case A is in an earlier row"),
        ("cases.csv", ["case,he,split", "c0,a.png,train", "c1,b.png,"], [], "write training, validation or test"),
        ("cases.csv", ["case,he,x,y", "c0,a.png,1,2"], [], "a region needs"),
        ("cases.csv", ["case,he", "c0,gone.png", "c1,c1_he.png"], [], "gone.png: There is no such file"),
        ("marks.csv", ["case,x,y", "z,1,1"], [], "names none of the cases"),
        ("marks.csv", ["rater,case,x,y", "a,c0,9,9", "b,c0,9,8"], [], "several raters"),
        ("unused", [], ["--set", "speed=3"], "no setting “speed”"),
        ("unused", [], ["--set", "mosaic=two"], "not a whole number"),
        ("unused", [], ["--recipe", "quick"], "no recipe"),
    ],
)
def test_train_names_what_is_wrong_and_leaves_nothing_behind(mitostudy, tmp_path, name, lines, options, words):
    write(name, *lines)
    assert words in mitostudy("train", "cases.csv", "--marks", "marks.csv", "--out", "model", *options)[1]
    assert not list(tmp_path.glob("model*"))


def test_without_the_extra_the_commands_say_how_to_install_it(mitostudy, monkeypatch):
    monkeypatch.setattr(detectors, "is_installed", lambda: False)
    assert "pip install '.[detector]'" in mitostudy("detect", "model", "c0_he.png")[1]
