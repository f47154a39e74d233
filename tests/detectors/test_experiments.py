import csv
import io
import statistics

import pytest
from sqlalchemy import select

from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job
from mitostudy.core.settings import settings
from mitostudy.detection.experiment import RunResult, Score
from mitostudy.detectors import attempts
from support.cases import make_cases
from support.clients import run_jobs
from support.models import BRIEF, dotted_cases, label_set
from support.studies import make_study

EXPERIMENTS = "/api/v1/experiments"


def rows_of(organiser, address):
    return list(csv.DictReader(io.StringIO(organiser.get(address).content.decode("utf-8-sig"))))


def test_an_experiment_trains_and_is_scored_on_a_separate_study(organiser, weights):
    cases, dots = dotted_cases(organiser.person, 4)
    study = make_study(organiser, cases[3:], raters=2, template="paper")
    for rater in study.raters:
        rater.read_all(lambda case: dots[cases[3].id])
    labels = label_set(organiser.person, "=Dots", {case.id: dots[case.id] for case in cases[:3]})
    new = {"name": "Small", "label_set_ids": [labels], "architectures": ["fcos"], "repeats": 1, "study_id": study.id}
    experiment = f"{EXPERIMENTS}/{organiser.ok('POST', EXPERIMENTS, new | {'settings': BRIEF})['id']}"
    run_jobs()

    assert organiser.ok("GET", experiment)["state"] == "done"
    results = organiser.ok("GET", f"{experiment}/results")
    cells = [(cell["scored_on"], cell["of_study"], cell["runs"], cell["seen"]) for cell in results["table"]]
    assert cells == [("=Dots", False, 1, False), ("H&E", True, 1, False)]
    assert [cell["min_raters"] for cell in results["sweep"]] == [2]
    assert organiser.get(f"{experiment}/files/sweep.png").content.startswith(b"\x89PNG")
    assert rows_of(organiser, f"{experiment}/files/table.csv")[0]["trained_on"] == "'=Dots"
    assert not list(settings().folder("experiments").glob("*/*"))

    for case in cases:
        organiser.ok("PUT", f"/api/v1/cases/{case.id}", {"name": case.name, "patient": "The same"})
    assert all(cell["seen"] for cell in organiser.ok("GET", f"{experiment}/results")["table"])
    assert "Too kind" in organiser.html(experiment.removeprefix("/api/v1"))


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_each_run_is_a_job_and_the_table_is_their_mean_and_sd(organiser, monkeypatch):
    cases = make_cases(organiser.person, 3, phh3=False, size=(128, 128))
    sets = [label_set(organiser.person, name, {case.id: [(50, 50)] for case in cases}) for name in "AB"]
    new = {"name": "Table 1", "label_set_ids": sets}
    assert "no registered PHH3" in organiser.refused("POST", EXPERIMENTS, new)["message"]
    asked = organiser.ok("POST", EXPERIMENTS, new | {"architectures": ["fcos-resnet18"]})
    experiment, failing = f"{EXPERIMENTS}/{asked['id']}", {("B", 4)}
    with transaction() as db:
        assert len(db.scalars(select(Job.id).where(Job.kind == attempts.RUN)).all()) == len(asked["runs"]) == 2 * 5

    def carry_out(plan, run, *_, **__):
        if (run.label_set, run.split) in failing:
            raise OSError(28, "No space left on device")
        return None, RunResult(run, (Score("A", run.split / 10), Score("B", 0.9 if run.label_set == "B" else 0.1)))

    monkeypatch.setattr("mitostudy.detection.runs.carry_out", carry_out)
    organiser.ok("POST", f"{experiment}/cancel")
    run_jobs()
    assert organiser.ok("GET", experiment)["state"] == "cancelled"
    organiser.ok("POST", f"{experiment}/resume")
    run_jobs()
    page = organiser.html(f"/experiments/{asked['id']}")
    assert "No space left" in page and "4 of 5 splits" in page and "0.20 ± 0.16" in page

    failing.clear()
    assert [run["state"] for run in organiser.ok("POST", f"{experiment}/resume")["runs"]] == ["done"] * 9 + ["queued"]
    run_jobs()
    table = rows_of(organiser, f"{experiment}/files/table.csv")
    assert [row["trained_on"] + row["scored_on"] for row in table] == ["AA", "AB", "BA", "BB"]
    assert [float(row["mean"]) for row in table] == pytest.approx([0.2, 0.1, 0.2, 0.9])
    assert float(table[0]["sd"]) == pytest.approx(statistics.stdev([0, 0.1, 0.2, 0.3, 0.4]))
    assert len(rows_of(organiser, f"{experiment}/files/runs.csv")) == 20
    assert organiser.refused("DELETE", f"/api/v1/label-sets/{sets[0]}")["status"] == 409
    organiser.ok("DELETE", experiment)
    organiser.ok("DELETE", f"/api/v1/label-sets/{sets[0]}")
