"""Settings, splits and the experiment's plan: what the web process uses."""

import json
import subprocess
import sys

import numpy as np
import pytest

from mitostudy.detection.experiment import Plan, Run, RunResult, Score, plan_experiment, sweep, table
from mitostudy.detection.references import study_references
from mitostudy.detection.settings import TrainingSettings, find_architecture
from mitostudy.detection.splits import Split, check_split, patients_by_slide, split_cases
from mitostudy.errors import InputError
from mitostudy.exchange.marks import CaseInfo, MarkRow, Marks

ONE, NONE = np.ones((1, 2)), np.empty((0, 2))
CASES = {f"c{number}": None for number in range(20)}
LABELS = dict.fromkeys(CASES, ONE)


def test_planning_and_reading_records_load_no_heavy_library():
    script = (
        "import sys, mitostudy.detection.experiment, mitostudy.detection.record;"
        "print({'torch', 'cv2', 'scipy', 'safetensors'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_papers_recipe_is_the_default():
    paper = TrainingSettings()
    assert (paper.mpp, paper.patch_size, paper.learning_rate, paper.figure_share) == (0.25, 512, 1e-4, 0.5)
    assert (paper.decay, paper.mosaic, paper.hard_share) == (0, 1, 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [("patch_size", 100), ("patches", 0), ("batch_size", 1.5), ("mpp", float("nan")), ("mosaic", 3), ("seed", -1)],
)
def test_a_setting_past_its_limit_is_named(name, value):
    with pytest.raises(InputError) as refusal:
        TrainingSettings(**{name: value})
    assert refusal.value.field == name


def test_a_crop_must_hold_a_figure():
    with pytest.raises(InputError, match="too small for a mitotic figure"):
        TrainingSettings(patch_size=128, mosaic=4)


def test_architectures_are_found_as_people_spell_them():
    names = [find_architecture(name).name for name in ("FCOS", "FCOS ResNet-101", "DI_FCOS")]
    assert names == ["fcos-resnet18", "fcos-resnet101", "di-fcos"]
    with pytest.raises(InputError, match="Choose from: fcos-resnet18"):
        find_architecture("yolo")


def test_a_split_is_70_15_15_whatever_the_order_of_the_cases():
    split = split_cases(CASES, LABELS, seed=3)
    assert [len(part) for part in (split.training, split.validation, split.test)] == [14, 3, 3]
    assert {*split.training, *split.validation, *split.test} == set(CASES)
    assert split == split_cases(dict(reversed(CASES.items())), LABELS, seed=3) != split_cases(CASES, LABELS, seed=4)


@pytest.mark.parametrize("seed", range(10))
def test_no_patient_is_in_two_parts_and_each_part_has_figures(seed):
    patients = {case: f"{'P p'[number % 3]}{'P' * (number % 3 == 1)}{number // 3}" for number, case in enumerate(CASES)}
    labels = dict.fromkeys(CASES, NONE) | {"c0": ONE, "c4": ONE, "c11": ONE}
    split = split_cases(patients, labels, seed=seed)
    parts = (split.training, split.validation, split.test)
    assert sum(len({int(case[1:]) // 3 for case in part}) for part in parts) == 7
    assert all({"c0", "c4", "c11"} & set(part) for part in parts)


def test_regions_of_one_slide_are_one_patient_unless_the_slides_are_too_few():
    entered = {"c0": None, "c1": None, "c2": None, "c3": "P1", "c4": "P2", "c5": None}
    slides = dict(zip(entered, "aabbbc", strict=True))
    filled = list(patients_by_slide(entered, slides, LABELS).values())
    assert filled == ["the patient of c0", "the patient of c0", "P1", "P1", "P2", None]
    assert patients_by_slide(entered, slides, LABELS | {"c5": NONE}) == entered


def test_a_case_without_labels_is_in_no_part():
    split = split_cases(CASES, {"c1": ONE, "c2": ONE, "c3": NONE})
    assert (sorted(split.training + split.validation), split.test) == (["c1", "c2", "c3"], ())


@pytest.mark.parametrize("seed", range(10))
def test_a_patient_with_most_of_the_cases_is_not_held_out(seed):
    patients = CASES | {f"c{number}": "P1" for number in range(12)}
    assert "c0" in split_cases(patients, LABELS, seed=seed).training


def test_one_patient_cannot_be_split():
    with pytest.raises(InputError, match="two patients at least"):
        split_cases(dict.fromkeys(CASES, "P1"), LABELS)


@pytest.mark.parametrize(
    ("split", "words"),
    [
        (Split(("a",), ("c",), ("b",)), "Patient p1 is in both the training and the test"),
        (Split(("a", "c"), ("c",)), "Case c is in both"),
        (Split(("a",), ("d",)), "validation cases have no mitotic figure"),
        (Split(("a",), ("e",)), "has no image"),
    ],
)
def test_a_split_that_leaks_or_cannot_be_scored_is_refused(split, words):
    with pytest.raises(InputError, match=words):
        check_split(split, {"a": "P1", "b": "p1", "c": None, "d": None}, {"a": ONE, "b": ONE, "c": ONE, "d": NONE})


def test_all_runs_share_five_splits_of_the_cases_that_every_label_set_covers():
    fewer = {case: ONE for case in CASES if case != "c0"}
    plan = plan_experiment(CASES, {"A": LABELS, "B": fewer}, ["fcos", "di-fcos"], TrainingSettings())
    assert len(set(plan.splits)) == 5
    assert len(set(plan.runs)) == 2 * 2 * 5
    assert all({*split.training, *split.validation, *split.test} == set(fewer) for split in plan.splits)
    assert Plan.from_data(json.loads(json.dumps(plan.to_data()))) == plan


def test_a_split_is_never_repeated_to_fill_the_plan():
    with pytest.raises(InputError, match="only 6 ways"):
        plan_experiment(dict.fromkeys("abc"), {"A": dict.fromkeys("abc", ONE)}, ["fcos"], TrainingSettings(), 7)


def test_the_table_has_mean_and_sample_sd_of_the_finished_runs():
    plan = plan_experiment(CASES, {"A": LABELS}, ["fcos", "di-fcos"], TrainingSettings())
    results = [RunResult(Run("di-fcos", "A", 0), (Score("A", 0.9), Score("A", None, of_study=True)))]
    for split, ap in enumerate((0.5, 0.6, 0.7)):
        scores = (Score("A", ap), Score("A", 0.4, True, seen=split == 1), Score("A", ap / 2, True, min_raters=3))
        results.append(RunResult.from_data(RunResult(Run("fcos-resnet18", "A", split), scores).to_data()))
    assert [(cell.architecture, cell.of_study, cell.runs, cell.text, cell.seen) for cell in table(plan, results)] == [
        ("fcos-resnet18", False, 3, "0.60 ± 0.10", False),
        ("fcos-resnet18", True, 3, "0.40 ± 0.00", True),
        ("di-fcos", False, 1, "0.90", False),
        ("di-fcos", True, 0, "–", False),
    ]
    assert [(cell.min_raters, cell.text) for cell in sweep(plan, results)] == [(3, "0.30 ± 0.05")]


def test_a_study_gives_its_consensus_at_each_threshold_that_it_has_raters_for():
    votes = {100: "abc", 300: "ab", 500: "a"}
    rows = [MarkRow("1", rater, "case", x, 0) for x, raters in votes.items() for rater in raters]
    references = study_references(Marks.from_rows(rows, {"case": CaseInfo(0.25, 0.25)}))
    assert [(one.min_raters, len(one.labels["case"])) for one in references] == [(None, 2), (2, 2), (3, 1)]
