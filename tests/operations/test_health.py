import json
import logging
import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text
from typer.testing import CliRunner

from mitostudy.cli import app
from mitostudy.core import jobs
from mitostudy.core.database import engine, transaction
from mitostudy.core.job_runner import JobRunner
from mitostudy.operations import request_counts
from support.cases import make_cases
from support.clients import Client
from support.outage import away
from support.processes import free_port

only_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"])


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_a_process_is_alive_but_not_ready_without_its_database_schema_or_data_folder(organiser, site, postgres):
    def failing():
        assert organiser.get("/healthz").status_code == 200
        answer = organiser.get("/readyz")
        return answer.status_code, [part for part, state in answer.json().items() if state == "failed"]

    with away(postgres, "test"):
        assert failing() == (503, ["status", "database"])
    assert failing() == (200, [])
    shutil.rmtree(site)
    with transaction() as db:
        db.execute(text("UPDATE alembic_version SET version_num = 'later'"))
    assert failing() == (503, ["status", "schema", "data_folder"])


def test_metrics_need_their_token_and_name_routes_but_no_address(organiser, set_setting, caplog):
    assert organiser.get("/metrics").status_code == 404
    set_setting("METRICS_TOKEN", "for-prometheus")
    own_token = organiser.ok("POST", "/account/tokens", {})["token"]
    for headers in ({}, {"Authorization": f"Bearer {own_token}"}, {"Authorization": "Bearer é".encode()}):
        assert organiser.get("/metrics", headers=headers).status_code == 401
    with transaction() as db:
        jobs.enqueue(db, "any", 1, "gpu")
    with caplog.at_level(logging.INFO, "mitostudy.requests"):
        for _ in range(3):
            organiser.get("/join/secretlink?code=secretcode")
            request_counts.save()
        organiser.get("/secretpath")

    answer = Client().get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).text
    samples = {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(answer)
        for sample in family.samples
    }
    assert samples["mitostudy_request_seconds_count", "GET", "/join/{secret}", "404"] == 3
    assert (samples["mitostudy_jobs", "gpu", "queued"], samples["mitostudy_workers", "gpu"]) == (1, 0)
    logged = [record.fields for record in caplog.records if record.name == "mitostudy.requests"]
    assert (logged[0]["route"], logged[0]["person"]) == ("/join/{secret}", organiser.person.id)
    assert not any(word in f"{answer} {logged}" for word in ("secretlink", "secretcode", "secretpath"))


def doctor():
    result = CliRunner().invoke(app, ["doctor", "--json"])
    report = json.loads(result.stdout)
    assert result.exit_code == (not report["ok"])
    return {check["check"]: check["message"] for check in report["checks"] if check["verdict"] == "failed"}


@only_sqlite
def test_the_doctor_names_what_is_wrong_and_changes_nothing(organiser, site, set_setting):
    make_cases(organiser.person, 1, phh3=False, size=(64, 64))
    assert list(doctor()) == ["workers"]
    runner = JobRunner({})
    runner._queues = ["cpu"]
    runner._beat()
    assert doctor() == {}

    shutil.rmtree(site / "pyramids")
    set_setting("SMTP_URL", f"smtp://me:hidden@127.0.0.1:{free_port()}")
    set_setting("PUBLIC_UR", "https://misspelt.example.org")
    assert list(doctor()) == ["mail server", "files"]
    assert (
        "warning Settings: There is no setting called MITOSTUDY_PUBLIC_UR." in CliRunner().invoke(app, "doctor").stdout
    )

    engine().dispose()
    set_setting("DATA", site / "elsewhere")
    assert list(doctor()) == ["data folder", "mail server", "database"]
    assert not (site / "elsewhere").exists()
    set_setting("DATABASE_URL", f"postgresql://me:hidden@127.0.0.1:{free_port()}/name")
    assert "cannot be used" in doctor()["database"] and "hidden" not in str(doctor())
    set_setting("LOG_FORMAT", "xml")
    assert "MITOSTUDY_LOG_FORMAT" in doctor()["settings"]
    set_setting("LOG_FORMAT", "text")
