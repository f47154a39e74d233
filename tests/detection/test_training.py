import importlib
import sys
from dataclasses import replace
from functools import cache
from unittest.mock import Mock

import pytest
import torch

from detection.dots import BRIEF, ENOUGH, dotted_cases, trained, weights_folder
from mitostudy.detection import training
from mitostudy.detection.cases import Detections
from mitostudy.detection.splits import Split
from mitostudy.detection.training import learning_rate_factor, train
from mitostudy.errors import InputError

CASES, LABELS = dotted_cases(2, side=64)
TWO_STEPS = replace(BRIEF, validate_every=2)
SERVERS_LIBRARIES = ("openslide", "fastapi", "tifffile", "imagecodecs", "pydantic", "sqlalchemy", "python_calamine")


def briefly(settings=BRIEF, cases=CASES, labels=LABELS, architecture="fcos", **options):
    return train(
        cases, labels, architecture, settings, **{"weights_folder": weights_folder(), "device": "cpu"} | options
    )


def taken_out_of_the_imported(*packages):
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}


@cache
def undisturbed():
    """On a machine that has torch, but none of what the server and the readers of files need."""
    imported = taken_out_of_the_imported("mitostudy", *SERVERS_LIBRARIES)
    sys.modules.update(dict.fromkeys(SERVERS_LIBRARIES))
    try:
        afresh = importlib.import_module("mitostudy.detection.runs")
        return afresh.train(CASES, LABELS, "fcos", TWO_STEPS, weights_folder=weights_folder(), device="cpu")
    finally:
        taken_out_of_the_imported("mitostudy", *SERVERS_LIBRARIES)
        sys.modules.update(imported)


def test_training_learns_and_records_how():
    record = trained().record
    assert record.validation.ap == record.test.ap == 1
    assert record.threshold == record.validation.threshold
    assert [measured.patches for measured in record.validation_aps] == [20, 40]
    assert record.losses[-1].value < record.losses[0].value * 0.7
    assert (record.settings, record.started_from) == (ENOUGH, "ImageNet (resnet18.safetensors)")
    assert {seen.name for seen in record.seen} == {*record.split.training, *record.split.validation}


def test_an_interrupted_run_resumes_and_ends_as_if_undisturbed(tmp_path):
    def interrupt(status):
        if status.validation_aps:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        briefly(TWO_STEPS, checkpoint_folder=tmp_path, checkpoint_seconds=0, report=interrupt)
    (tmp_path / ".checkpoint.safetensors.killed.partial").write_bytes(b"half")

    with pytest.raises(InputError, match="other cases, labels or settings"):
        briefly(TWO_STEPS, labels={name: xy + 1 for name, xy in LABELS.items()}, checkpoint_folder=tmp_path)
    statuses = []
    resumed = briefly(TWO_STEPS, checkpoint_folder=tmp_path, report=statuses.append, weights_folder=tmp_path)
    assert (statuses[0].patches, statuses[0].budget, len(statuses[0].losses)) == (2, 4, 1)
    assert statuses[-1].validation_aps == resumed.record.validation_aps
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.safetensors"]
    assert resumed.record.to_data() == undisturbed().record.to_data()
    expected = undisturbed().network.state_dict()
    assert all(value.equal(expected[name]) for name, value in resumed.network.state_dict().items())


def test_training_stops_early_and_keeps_the_weights_of_the_best_validation(monkeypatch):
    misses, weights = iter([1, 0, 2, 3]), []

    class Scripted:
        """Finds the one figure after so many false alarms."""

        def __init__(self, network, *_):
            weights.append(network.head.classification_head.cls_logits.weight.detach().clone())

        def run(self, case, _):
            xy = torch.tensor([[500.0, 500.0]] * next(misses) + LABELS[case.name].tolist()).numpy()
            scores = torch.linspace(0.9, 0.5, len(xy)).numpy()
            return Detections(xy, scores), scores

    monkeypatch.setattr(training, "Search", Scripted)
    model = briefly(replace(BRIEF, patches=100, validate_every=2, patience=2))
    assert [measured.value for measured in model.record.validation_aps] == pytest.approx([1 / 2, 1, 1 / 3, 1 / 4])
    assert model.record.patches == 4
    assert [model.network.head.classification_head.cls_logits.weight.equal(one) for one in weights] == [0, 1, 0, 0]


def test_the_batch_shrinks_when_memory_runs_out(monkeypatch):
    compute_losses, sizes, room = training.compute_losses, [], 1

    def cramped(network, images, *rest):
        sizes.append(len(images))
        if len(images) > room:
            torch.empty(2**60, dtype=torch.uint8)
        return compute_losses(network, images, *rest)

    expected = undisturbed().record.losses[0].value
    monkeypatch.setattr(training, "compute_losses", cramped)
    model = briefly()
    assert sizes == [2, 1, 1, 1, 1]
    assert model.record.losses[0].value == pytest.approx(expected, rel=0.15)
    room = 0
    with pytest.raises(InputError, match="smaller patch size"):
        briefly()
    monkeypatch.setattr(training, "Network", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(InputError, match="too little free memory"):
        briefly()


def test_a_model_can_start_from_another_and_inherits_what_that_has_seen(tmp_path):
    earlier = trained().record
    cases, labels = dotted_cases(8, side=64)
    cases[6] = replace(cases[6], patient="P 6")
    split = Split(("c6",), ("c7", earlier.split.training[1], *earlier.split.validation), earlier.split.training[:1])
    gentle = replace(BRIEF, patches=2, learning_rate=1e-6)
    record = briefly(
        gentle, cases, labels, "di-fcos", split=split, start_from=trained(), weights_folder=tmp_path
    ).record
    assert record.validation.ap == 1
    assert {case.name for case in record.learnt_from} == {"c6", *earlier.split.training}
    assert (record.split.test, record.test) == ((), None)
    assert record.has_seen(earlier.split.training[0], None) == record.has_seen("c7", None) == "case"
    assert record.has_seen("another", "p6") == "patient"
    assert record.has_seen(earlier.split.test[0], "P7") is None
    with pytest.raises(InputError, match="cannot start from a model of DI-FCOS"):
        briefly(start_from=trained())


def test_what_cannot_be_trained_on_is_refused():
    with pytest.raises(InputError, match="case c0 has no PHH3"):
        briefly(cases=[replace(CASES[0], phh3=None), CASES[1]], architecture="di-fcos")
    with pytest.raises(InputError, match="64 × 64 px, but has a mark at"):
        briefly(labels={name: xy + 5000 for name, xy in LABELS.items()})
    with pytest.raises(InputError, match="same name"):
        briefly(cases=[*CASES, CASES[0]])


def test_the_learning_rate_is_fixed_unless_it_is_to_decay():
    fixed = replace(BRIEF, patches=200)
    assert {learning_rate_factor(fixed, step) for step in range(100)} == {1}
    decaying = [learning_rate_factor(replace(fixed, decay=0.5), step) for step in (0, 30, 74, 99)]
    assert decaying == pytest.approx([0.1, 1, 0.51, 0.01])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_a_run_on_a_gpu_learns_also_across_a_resume(tmp_path):
    def cancel(status):
        if status.patches == 2:
            raise KeyboardInterrupt

    options = {"architecture": "di-fcos", "device": "cuda", "checkpoint_folder": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        briefly(ENOUGH, *dotted_cases(6), checkpoint_seconds=0, report=cancel, **options)
    assert briefly(ENOUGH, *dotted_cases(6), **options).record.test.ap > 0.9
