import csv
import io
import zipfile
from unittest.mock import Mock

import numpy as np
import pytest

from mitostudy.agreement.report import drawing
from mitostudy.core.database import transaction
from mitostudy.core.settings import settings
from mitostudy.detection.cases import Detections
from mitostudy.detectors.tables import Model
from mitostudy.imaging.region import Region
from mitostudy.slides import cases as slide_cases
from mitostudy.slides.tables import Slide
from results.hand_worked import HE, first_phase, result_of
from support.cases import make_cases, prepared
from support.clients import Client, make_person, run_jobs
from support.models import detected, hollow_file, label_set, stand_in_model
from support.studies import REASON, make_study

DETECTIONS = "/api/v1/detections"


def small_cases(organiser, *names):
    return make_cases(organiser.person, len(names), phh3=False, size=(256, 256), names=names)


def id_of(address):
    return int(address.split("/")[-1])


def test_scores_match_a_hand_worked_case_and_those_on_trained_cases_are_marked(organiser):
    old, new, unlabelled = small_cases(organiser, "Old", "New", "Unlabelled")
    reference = label_set(organiser.person, "Truth", {old.id: [(50, 50)], new.id: [(50, 50), (200, 200)]})
    found = {old.id: [(52, 50, 0.9)], new.id: [(120, 120, 0.8), (50, 55, 0.7), (200, 200, 0.4)], unlabelled.id: []}
    detection = detected(organiser, stand_in_model(organiser.person, trained_on=[old]), found)

    scores = organiser.ok("GET", f"{detection}/scores?label_set_id={reference}")
    names = ("cases", "seen_cases", "figures", "ap", "precision", "recall")
    # In order of score: hit, false, hit, hit. The last is under the threshold of 0.5.
    assert [scores["all"][name] for name in names] == pytest.approx([2, 1, 3, (1 + 3 / 4 + 3 / 4) / 3, 2 / 3, 2 / 3])
    assert [scores["unseen"][name] for name in names] == pytest.approx([1, 0, 2, 2 / 3, 1 / 2, 1 / 2])
    page = organiser.html(f"/detections/{id_of(detection)}?against={reference}")
    assert "Trained on this case" in page and "Unseen cases" in page and "Not in the label set" in page


def test_a_case_counts_as_seen_by_its_tissue_its_slide_or_its_patient_as_entered_now(organiser):
    whole, sibling, stranger = small_cases(organiser, "Whole", "Sibling", "Stranger")
    with transaction() as db:
        slide = db.get_one(Slide, whole.he_slide_id)
        parts = [
            slide_cases.make_case(db, organiser.person, name, slide, region=Region(x, 0, 128, 128)).id
            for name, x in (("Left", 0), ("Right", 128))
        ]
    left, right = prepared(organiser.person, parts)
    model = stand_in_model(organiser.person, trained_on=[left], tested_on=[sibling])
    detection = detected(organiser, model, {case.id: [] for case in (whole, sibling, stranger, right)})
    assert "Too kind" not in organiser.html(f"/models/{model}")
    for case, patient in ((left, "P 7"), (sibling, "p7")):
        organiser.ok("PUT", f"/api/v1/cases/{case.id}", {"name": f"{case.name}, renamed", "patient": patient})

    seen = {case["name"]: case["seen"] for case in organiser.ok("GET", f"{detection}/cases")["items"]}
    assert seen == {"Whole": "case", "Right": "patient", "Sibling, renamed": "patient", "Stranger": None}
    assert "Too kind" in organiser.html(f"/models/{model}")


def test_a_validation_ap_is_marked_once_a_patient_of_it_is_known_to_be_trained_on(organiser):
    learnt, validated = small_cases(organiser, "Learnt", "Validated")
    model = stand_in_model(organiser.person, trained_on=[learnt], validated_on=[validated])
    assert "Too kind" not in organiser.html(f"/models/{model}")
    organiser.ok("PUT", f"/api/v1/cases/{validated.id}", {"name": "Validated", "patient": learnt.patient})
    assert "Validation AP (trained on)" in organiser.html(f"/models/{model}")


def test_a_model_that_was_trained_elsewhere_on_a_bundle_has_seen_its_cases(organiser):
    bundled, other = small_cases(organiser, "Bundled", "Other")
    labels = label_set(organiser.person, "Truth", {bundled.id: [(50, 50)]})
    bundle = zipfile.ZipFile(io.BytesIO(organiser.get(f"/api/v1/label-sets/{labels}/bundle").content))
    [table] = [name for name in bundle.namelist() if name.endswith("cases.csv")]
    [row] = csv.DictReader(io.StringIO(bundle.read(table).decode("utf-8-sig")))
    model = stand_in_model(organiser.person)
    with transaction() as db:
        db.get_one(Model, model).record = db.get_one(Model, model).record | {
            "seen": [{"name": row["case"], "patient": None}]
        }
    detection = detected(organiser, model, {bundled.id: [], other.id: []})
    assert [case["seen"] for case in organiser.ok("GET", f"{detection}/cases")["items"]] == ["case", None]


def test_an_interrupted_detection_goes_on_with_the_cases_that_are_left(organiser, monkeypatch):
    cases = small_cases(organiser, "Alpha", "Beta")
    first, second = (Detections(np.array([[x, 9.0]]), np.array([0.9])) for x in (1.25, 2.5))
    detector = Mock(**{"detect.side_effect": [first, OSError(5, "Input/output error"), second]})
    monkeypatch.setattr("mitostudy.detection.model.load_model", Mock())
    monkeypatch.setattr("mitostudy.detection.inference.Detector", Mock(return_value=detector))
    new = {"model_id": stand_in_model(organiser.person), "case_ids": [case.id for case in cases]}
    made = organiser.ok("POST", DETECTIONS, new)["id"]
    run_jobs()
    organiser.ok("POST", f"{DETECTIONS}/{made}/resume")
    run_jobs()
    text = organiser.get(f"/api/v1/label-sets/{made}/annotations?format=csv&min_score=0").text
    assert [(row["case"], row["x"]) for row in csv.DictReader(io.StringIO(text))] == [
        ("Alpha", "1.25"),
        ("Beta", "2.5"),
    ]
    assert [path.name for path in settings().folder("models").glob("*/*")] == ["model.safetensors"]


def test_a_model_is_one_more_rater_and_never_a_voter(organiser, monkeypatch):
    draw = drawing.draw
    monkeypatch.setattr(drawing, "draw", lambda f, of: draw(f, of) if f.plot == "precision_recall" else (b"", b""))
    study = first_phase(organiser)
    alpha, beta = study.cases
    # The consensus is at (100, 100) and (301.5, 100) in Alpha. One rater marked (500, 300), and one (50.25, 60.5).
    found = {alpha.id: [(100, 100, 0.9), (500, 300, 0.9), (300, 100, 0.4)], beta.id: [(50, 60, 0.9)]}
    model = stand_in_model(organiser.person, trained_on=[beta])
    detection = id_of(detected(organiser, model, found, study_id=study.id))

    without, result = result_of(study)["phases"][HE], result_of(study, detection_id=detection)["phases"][HE]
    assert result | {"detector": []} == without
    rows = [(own["cases"], own["seen_cases"], own["precision"], own["recall"]) for own in result["detector"]]
    assert rows == [(2, ["Beta"], 1 / 3, 1 / 2), (1, [], 1 / 2, 1 / 2)]
    analysis = organiser.ok("GET", f"{study.api}/analyses")["items"][-1]["id"]
    assert (
        "Model (seen cases)"
        in organiser.get(f"{study.api}/analyses/{analysis}/files/figures/precision_recall.svg").text
    )
    assert organiser.refused("DELETE", f"{DETECTIONS}/{detection}")["status"] == 409

    marks = label_set(organiser.person, "Marks", {alpha.id: []})
    assert organiser.refused("POST", f"{study.api}/analyses", {"detection_id": marks})["field"] == "detection_id"
    [against] = result_of(study, label_set_id=detection)["phases"][HE]["references"]
    assert against["points"] == 3


def test_detections_under_the_threshold_are_exported_as_not_counting(organiser):
    [case] = small_cases(organiser, "Alpha")
    detection = detected(organiser, stand_in_model(organiser.person), {case.id: [(1, 1, 0.5), (99, 99, 0.49)]})
    text = organiser.get(f"/api/v1/label-sets/{id_of(detection)}/annotations?format=csv&min_score=0").text
    rows = [(row["score"], row["counts"].lower()) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("0.5", "true"), ("0.49", "false")]


def test_di_fcos_on_a_case_without_phh3_is_a_clear_error(organiser):
    [case] = small_cases(organiser, "Plain")
    model = stand_in_model(organiser.person, architecture="di-fcos")
    message = organiser.refused("POST", DETECTIONS, {"model_id": model, "case_ids": [case.id]})["message"]
    assert message.startswith("DI-FCOS reads both stains, but there is no registered PHH3 for Plain.")


def test_a_case_keeps_its_region_while_it_has_detections(organiser):
    [case] = small_cases(organiser, "Alpha")
    detection = detected(organiser, stand_in_model(organiser.person), {case.id: [(1, 1, 0.9)]})
    region = ("PUT", f"/api/v1/cases/{case.id}/region", {"region": {"x": 0, "y": 0, "width": 128, "height": 128}})
    assert "has detections" in organiser.refused(*region)["message"]
    assert "has detections" in organiser.refused("POST", "/api/v1/cases/delete", {"ids": [case.id]})["message"]
    organiser.ok("DELETE", detection)
    organiser.ok(*region)


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_a_detection_is_cancelled_started_again_and_says_why_it_failed(organiser):
    [case] = small_cases(organiser, "Alpha")
    upload = {"data": {"name": "Hollow"}, "files": {"file": ("m", hollow_file())}}
    model = organiser.ok("POST", "/api/v1/models/from-file", **upload)["id"]
    first, second = (organiser.ok("POST", DETECTIONS, {"model_id": model, "case_ids": [case.id]}) for _ in range(2))
    assert (first["name"], second["name"]) == ("Hollow on Alpha", "Hollow on Alpha (2)")
    assert organiser.refused("DELETE", f"/api/v1/models/{model}")["status"] == 409
    organiser.ok("DELETE", f"{DETECTIONS}/{second['id']}")
    detection = f"{DETECTIONS}/{first['id']}"
    organiser.ok("POST", f"{detection}/cancel")
    assert organiser.ok("GET", f"/api/v1/label-sets/{first['id']}")["state"] == "failed"

    organiser.ok("POST", f"{detection}/resume")
    run_jobs()
    assert "not those of FCOS" in organiser.ok("GET", detection)["error"]
    organiser.ok("DELETE", f"/api/v1/models/{model}")
    assert "deleted" in organiser.refused("POST", f"{detection}/resume")["message"]


def test_another_organiser_of_a_study_sees_its_cases_through_the_study(organiser):
    study = make_study(organiser, small_cases(organiser, "Alpha"), raters=0, launch=False)
    colleague = Client(make_person("colleague@example.org", organiser=True))
    invitation = {"emails": [colleague.person.email], "role": "organiser"} | REASON
    colleague.post(organiser.ok("POST", f"{study.api}/members", invitation)["items"][0]["link"])
    case = study.cases[0].id
    detection = detected(colleague, stand_in_model(colleague.person), {case: []}, study_id=study.id)
    assert f"{study.url}/cases/{case}/tiles" in colleague.html(f"/detections/{id_of(detection)}/cases/{case}")
    assert organiser.refused("GET", detection)["status"] == 404


def test_the_threshold_for_candidates_follows_the_recall_wanted_on_the_validation_cases(organiser):
    [case] = small_cases(organiser, "Case")
    model = stand_in_model(organiser.person)
    found = {case.id: [(50, 50, 0.9), (120, 120, 0.45), (200, 200, 0.35)]}
    for recall, threshold, count in ((0.5, 0.5, 1), (0.6, 0.4, 2)):
        detection = detected(organiser, model, found, case_ids=[case.id], recall=recall)
        assert organiser.ok("GET", detection)["threshold"] == threshold
        assert organiser.ok("GET", f"{detection}/cases")["items"][0]["count"] == count
    error = organiser.refused("POST", DETECTIONS, {"model_id": model, "case_ids": [case.id], "recall": 0.95})
    assert error["field"] == "recall" and "75% at most" in error["message"]
