import pytest

from mitostudy import worker
from mitostudy.operations.job_subjects import KINDS
from slides.helpers import add_case, add_slide, speck
from support.cases import make_cases
from support.clients import Client, make_person, run_jobs
from support.models import BRIEF, label_set, stand_in_model
from support.studies import make_study

only_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"])


def listed(client, query=""):
    return client.ok("GET", f"/api/v1/jobs{query}")["items"]


def newest(client):
    return listed(client)[-1]


def act(client, job, action):
    return client.ok("POST", f"/api/v1/jobs/{job['id']}/{action}")


def test_every_kind_of_job_has_its_subjects():
    assert set(KINDS) == set(worker.JOB_KINDS)


def test_an_organiser_sees_their_own_jobs_and_an_administrator_nothing_of_their_subjects(organiser):
    admin = Client(make_person("admin@example.org", admin=True))
    other = Client(make_person("other@example.org", organiser=True))
    slide = add_slide(organiser, "secret.tif", b"no image")
    [failed] = listed(organiser, "?state=failed")
    assert (failed["subject"]["name"], failed["error"], failed["can_retry"]) == ("secret.tif", slide["error"], True)
    assert "secret.tif" in organiser.html("/jobs?show=failed")
    assert (listed(other), other.refused("POST", f"/api/v1/jobs/{failed['id']}/retry")["status"]) == ([], 404)

    [seen] = listed(admin)
    assert (seen["title"], seen["subject"], seen["error"] != slide["error"]) == ("Opening a slide", None, True)
    assert "secret" not in admin.html("/jobs")
    again = act(admin, failed, "retry")
    assert [job["id"] for job in listed(organiser)] == [again["id"]]
    assert "No worker serves the cpu queue" in organiser.html("/jobs")
    assert organiser.refused("POST", f"/api/v1/jobs/{failed['id']}/retry")["status"] == 409

    # The next slide does not inherit the jobs of a deleted one.
    run_jobs()
    organiser.ok("DELETE", f"/api/v1/slides/{slide['id']}")
    add_slide(other, "theirs.tif", speck(1), opened=False)
    assert other.refused("GET", f"/api/v1/jobs/{again['id']}")["status"] == 404


@only_sqlite
def test_a_cancelled_slide_case_label_set_or_import_says_so_and_is_finished_by_a_retry(organiser):
    def cancelled_then_retried(url, field="state"):
        job = newest(organiser)
        assert act(organiser, job, "cancel")["state"] == "cancelled"
        assert organiser.refused("POST", f"/api/v1/jobs/{job['id']}/cancel")["status"] == 409
        stopped = organiser.ok("GET", url)[field]
        again = act(organiser, job, "retry")
        run_jobs()
        assert organiser.ok("GET", f"/api/v1/jobs/{again['id']}")["state"] == "done"
        organiser.html(job["subject"]["url"])
        return stopped, organiser.ok("GET", url)[field]

    slide = add_slide(organiser, "one.tif", speck(1), opened=False)
    assert cancelled_then_retried(f"/api/v1/slides/{slide['id']}") == ("failed", "ready")
    case = add_case(organiser, slide, prepared=False)
    assert cancelled_then_retried(f"/api/v1/cases/{case['id']}", "he_state") == ("failed", "ready")

    study = make_study(organiser, make_cases(organiser.person, 1, size=(128, 128)))
    study.raters[0].read_all()
    phase = study.protocol()["phases"][0]["name"]
    made = organiser.ok("POST", f"{study.api}/label-sets", {"name": "Set", "phase": phase})
    assert cancelled_then_retried(f"/api/v1/label-sets/{made['id']}") == ("failed", "frozen")

    table = f"case,x,y\n{case['name']},10,10\n"
    made = organiser.ok("POST", "/api/v1/imports", files={"files": ("marks.csv", table)})
    url = f"/api/v1/imports/{made['id']}"
    assert cancelled_then_retried(url) == ("failed", "draft")
    organiser.ok("PATCH", url, {"kind": "label_set", "name": "Imported"})
    organiser.ok("POST", f"{url}/accept")
    assert cancelled_then_retried(url) == ("draft", "done")

    organiser.ok("POST", f"{study.api}/analyses", {})
    job = act(organiser, newest(organiser), "cancel")
    assert (job["title"], act(organiser, job, "retry")["state"]) == ("Analysis", "queued")
    organiser.html(job["subject"]["url"])


@only_sqlite
def test_a_training_a_detection_and_one_run_of_an_experiment_are_cancelled_and_resumed(organiser):
    cases = make_cases(organiser.person, 3, phh3=False, size=(128, 128))
    labels = label_set(organiser.person, "Dots", {case.id: [(50, 50)] for case in cases})
    plan = {"label_set_ids": [labels], "architectures": ["fcos-resnet18"], "repeats": 2}
    requests = {
        "models": {"name": "Model", "label_set_id": labels, "settings": BRIEF},
        "detections": {"model_id": stand_in_model(organiser.person), "case_ids": [cases[0].id]},
        "experiments": {"name": "Experiment", "settings": BRIEF} | plan,
    }
    for kind, request in requests.items():
        url = f"/api/v1/{kind}/{organiser.ok('POST', f'/api/v1/{kind}', request)['id']}"
        job = act(organiser, newest(organiser), "cancel")
        # The experiment's other run goes on.
        assert organiser.ok("GET", url)["state"] == ("queued" if kind == "experiments" else "cancelled")
        assert (act(organiser, job, "retry")["queue"], organiser.ok("GET", url)["state"]) == ("gpu", "queued")
        organiser.html(job["subject"]["url"])
    assert len(listed(organiser, "?state=queued")) == 4
