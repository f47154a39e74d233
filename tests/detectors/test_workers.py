import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from mitostudy.core.database import transaction
from mitostudy.core.job_runner import SILENT_AFTER, Heartbeat, take_over_from_the_silent
from mitostudy.core.settings import settings
from mitostudy.detectors import extra
from mitostudy.errors import InputError
from support.clients import run_jobs
from support.models import BRIEF, dotted_cases, label_set
from support.processes import Command, wait_until


def test_a_killed_workers_training_goes_on_from_its_checkpoint(organiser, weights, set_setting, tmp_path):
    labels = label_set(organiser.person, "Dots", dotted_cases(organiser.person, 2)[1])
    new = {"name": "Interrupted", "label_set_id": labels, "settings": BRIEF | {"validate_every": 4}}
    model = f"/api/v1/models/{organiser.ok('POST', '/api/v1/models', new)['id']}"
    worker = Command(tmp_path / "worker.log", module="support.hasty_worker").start()
    try:
        wait_until(lambda: list(settings().folder("models").glob("*/checkpoints/checkpoint.safetensors")), 120)
    finally:
        worker.kill()
    assert organiser.ok("GET", model)["state"] == "running"

    # Without ImageNet weights, a training that began anew would fail.
    set_setting("WEIGHTS_FOLDER", tmp_path)
    with transaction() as db:
        db.execute(update(Heartbeat).values(at=datetime.now(UTC) - 2 * SILENT_AFTER))
    take_over_from_the_silent()
    run_jobs()

    assert (organiser.ok("GET", model)["state"], organiser.ok("GET", model)["error"]) == ("done", None)
    assert [point["patches"] for point in organiser.ok("GET", f"{model}/curves")["losses"]] == [2, 4]


def test_the_page_says_when_no_worker_serves_the_gpu_queue(organiser):
    now = datetime.now(UTC)
    for name, queues, at, workers in [
        ("a", "cpu", now, 0),
        ("b", "gpu", now - timedelta(minutes=1), 0),
        ("c", "cpu gpu", now, 1),
    ]:
        with transaction() as db:
            db.add(Heartbeat(worker=name, queues=queues, at=at))
        assert organiser.ok("GET", "/api/v1/detectors")["workers"] == workers
        assert ("No worker serves the gpu queue" in organiser.html("/experiments")) == (not workers)


def test_a_worker_without_the_extra_leaves_the_gpu_queue_and_says_so(monkeypatch, capsys):
    assert list(extra.queues_to_serve()) == ["cpu", "gpu"]
    monkeypatch.setitem(sys.modules, "timm", None)
    assert extra.queues_to_serve() == ["cpu"]
    assert "pip install '.[detector]'" in capsys.readouterr().out
    with pytest.raises(InputError, match="not installed"):
        extra.queues_to_serve(["gpu"])


def test_no_process_imports_torch_before_a_job_that_needs_it():
    code = "import sys, mitostudy.server, mitostudy.worker; print({'torch', 'safetensors', 'timm'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
