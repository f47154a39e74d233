import pickle

import pytest
from sqlalchemy import select

from mitostudy.core.database import transaction
from mitostudy.core.settings import settings
from mitostudy.detection import training
from mitostudy.detection.checkpoints import Checkpoint, State
from mitostudy.detectors.tables import Model
from mitostudy.imaging.region import Region
from mitostudy.slides.cases import make_case
from mitostudy.slides.tables import Slide
from support.cases import make_cases, prepared
from support.clients import Client, make_person, run_jobs
from support.models import BRIEF, dotted_cases, hollow_file, label_set, stand_in_model

MODELS = "/api/v1/models"


def new_model(label_set_id, **changes):
    return {"name": "First", "label_set_id": label_set_id, "settings": BRIEF} | changes


def marked(organiser, count=2, **options):
    cases = make_cases(organiser.person, count, size=(128, 128), **options)
    return cases, label_set(organiser.person, "Marks", {case.id: [(50, 50)] for case in cases})


def test_a_model_is_trained_passed_on_as_a_file_and_trained_further(organiser, weights):
    cases, dots = dotted_cases(organiser.person, 3)
    labels = label_set(organiser.person, "Dots", dots)
    first = f"{MODELS}/{organiser.ok('POST', MODELS, new_model(labels))['id']}"
    run_jobs()

    assert organiser.ok("GET", first)["state"] == "done"
    curves, evaluation = organiser.ok("GET", f"{first}/curves"), organiser.ok("GET", f"{first}/evaluation")
    assert [[point["patches"] for point in curves[name]] for name in ("losses", "validation_aps")] == [[2, 4], [2, 4]]
    assert sorted(case["part"] for case in evaluation["cases"]) == ["test", "training", "validation"]
    assert [path.name for path in settings().folder("models").glob("*/*")] == ["model.safetensors"]

    file = organiser.get(f"{first}/file").content
    assert b"Secretpatient" not in file[:100_000] and b"Dots" not in file[:100_000]
    copy = organiser.ok("POST", f"{MODELS}/from-file", data={"name": "Copy"}, files={"file": ("m", file)})
    assert (copy["state"], copy["threshold"]) == ("done", organiser.ok("GET", first)["threshold"])
    further = organiser.ok("POST", MODELS, new_model(labels, name="Further", start_from_id=copy["id"]))
    found = organiser.ok("POST", "/api/v1/detections", {"model_id": copy["id"], "case_ids": [c.id for c in cases]})
    assert "Further" in organiser.refused("DELETE", f"{MODELS}/{copy['id']}")["message"]
    run_jobs()

    assert organiser.ok("GET", f"{MODELS}/{further['id']}")["state"] == "done"
    organiser.ok("DELETE", f"{MODELS}/{copy['id']}")
    seen = {
        case["name"]: case["seen"] for case in organiser.ok("GET", f"/api/v1/detections/{found['id']}/cases")["items"]
    }
    assert seen == {case["name"]: None if case["part"] == "test" else "case" for case in evaluation["cases"]}
    assert len(list(settings().folder("models").iterdir())) == 2


def test_the_default_is_the_papers_recipe(organiser):
    asked = organiser.ok("POST", MODELS, {"name": "Default", "label_set_id": marked(organiser, phh3=False)[1]})
    recipe = [asked["settings"][name] for name in ("mpp", "patch_size", "learning_rate", "decay", "figure_share")]
    assert (recipe, asked["state"]) == ([0.25, 512, 1e-4, 0, 0.5], "queued")


def test_what_cannot_be_trained_is_refused_before_it_is_queued(organiser):
    cases, labels = marked(organiser, phh3=False, names=["Alpha", "Beta"])
    lonely = label_set(organiser.person, "One", {cases[0].id: [(50, 50)], cases[1].id: []})
    other_kind = stand_in_model(organiser.person, "Taken", architecture="di-fcos")
    foreign = make_cases(make_person("other@example.org", organiser=True), 1, phh3=False, size=(128, 128))
    borrowed = label_set(organiser.person, "Borrowed", {case.id: [(50, 50)] for case in cases + foreign})
    for changes, field, words in [
        ({"architecture": "di-fcos"}, "label_set_id", "no registered PHH3 for Alpha, Beta"),
        ({"architecture": "yolo"}, "architecture", "no architecture"),
        ({"label_set_id": lonely}, "label_set_id", "two patients"),
        ({"label_set_id": borrowed}, "label_set_id", "not yours"),
        ({"start_from_id": other_kind}, "start_from_id", "DI-FCOS"),
        ({"settings": {"patch_size": 100}}, "settings.patch_size", "multiple of 32"),
        ({"name": "Taken"}, "name", "already"),
    ]:
        error = organiser.refused("POST", MODELS, new_model(labels) | changes)
        assert error["field"] == field and words in error["message"], error
    assert len(organiser.ok("GET", MODELS)["items"]) == 1


def test_cases_of_one_patient_stay_on_one_side_of_the_split(organiser):
    cases, labels = marked(organiser, phh3=False)
    for case, patient in zip(cases, ("P 7", "p7"), strict=True):
        organiser.ok("PUT", f"/api/v1/cases/{case.id}", {"name": case.name, "patient": patient})
    assert "two patients" in organiser.refused("POST", MODELS, new_model(labels))["message"]


def test_regions_of_one_slide_stay_on_one_side_of_the_split(organiser):
    wholes = make_cases(organiser.person, 3, phh3=False, size=(128, 128))
    with transaction() as db:
        slide = db.get_one(Slide, wholes[0].he_slide_id)
        part = make_case(db, organiser.person, "Part", slide, region=Region(0, 0, 128, 96)).id
    cases = [*prepared(organiser.person, [part]), *wholes]
    labels = label_set(organiser.person, "Marks", {case.id: [(50, 50)] for case in cases})
    organiser.ok("POST", MODELS, new_model(labels))
    with transaction() as db:
        patients = {int(key.split("-")[-1]): patient for key, patient in db.scalar(select(Model.patients)).items()}
    assert patients[part] == patients[wholes[0].id] and len(set(patients.values())) == 3


def test_a_checkpoint_that_cannot_be_used_does_not_block_the_training_for_good(organiser, monkeypatch):
    def train(*_, checkpoint_folder, **__):
        (checkpoint_folder / "checkpoint.safetensors").write_bytes(b"damaged")
        Checkpoint(None, None, State("")).restore(checkpoint_folder)

    monkeypatch.setattr(training, "train", train)
    model = organiser.ok("POST", MODELS, new_model(marked(organiser, phh3=False)[1]))["id"]
    run_jobs()
    error = organiser.ok("GET", f"{MODELS}/{model}")["error"]
    assert "from the beginning" in error and "/" not in error
    assert not list(settings().folder("models").glob("*/*"))


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_a_training_is_cancelled_resumed_and_says_why_it_failed(organiser, set_setting, tmp_path):
    set_setting("WEIGHTS_FOLDER", tmp_path)
    cases, _ = marked(organiser, phh3=False, names=["Alpha", "Beta"])
    labels = label_set(organiser.person, "Astray", {cases[0].id: [(50, 50)], cases[1].id: [(500, 50)]})
    model = f"{MODELS}/{organiser.ok('POST', MODELS, new_model(labels))['id']}"
    assert organiser.refused("POST", f"{model}/resume")["status"] == 409
    assert organiser.refused("GET", f"{model}/file")["status"] == 409
    organiser.ok("POST", f"{model}/cancel")
    run_jobs()
    assert organiser.ok("GET", model)["state"] == "cancelled"

    organiser.ok("POST", f"{model}/resume")
    run_jobs()
    assert organiser.ok("GET", model)["error"].startswith("Case Beta is 128 × 128 px")
    assert "Case Beta is" in organiser.html(model.removeprefix("/api/v1"))
    assert organiser.refused("DELETE", f"/api/v1/label-sets/{labels}")["status"] == 409
    organiser.ok("DELETE", model)
    organiser.ok("DELETE", f"/api/v1/label-sets/{labels}")
    assert not list(settings().folder("models").iterdir())


def test_a_file_that_is_no_model_is_refused_and_not_kept(organiser):
    stand_in_model(organiser.person, "Taken")
    for name, content, words in [
        ("A", pickle.dumps({"weights": [1.0]}), "never opened"),
        ("B", b"", "not a safetensors file"),
        ("C", hollow_file().read(100_000), "cut short"),
        ("Taken", hollow_file(), "already"),
    ]:
        error = organiser.refused("POST", f"{MODELS}/from-file", data={"name": name}, files={"file": ("m", content)})
        assert words in error["message"]
    with transaction() as db:
        assert list(settings().folder("models").iterdir()) == [db.scalars(select(Model)).one().folder]


def test_a_model_is_its_owners_alone(organiser):
    model = stand_in_model(organiser.person)
    other = Client(make_person("other@example.org", organiser=True))
    cases, labels = marked(other, phh3=False)
    assert other.refused("POST", MODELS, new_model(labels, start_from_id=model))["status"] == 404
    assert other.refused("POST", "/api/v1/detections", {"model_id": model, "case_ids": [cases[0].id]})["status"] == 404
    assert (
        organiser.refused("POST", "/api/v1/detections", {"model_id": model, "case_ids": [cases[0].id]})["status"] == 404
    )
