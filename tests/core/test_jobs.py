import os

import pytest
from sqlalchemy import func, select

from mitostudy.core import jobs
from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job
from support import odd_jobs
from support.odd_jobs import note, notes
from support.processes import Command, wait_until


@pytest.fixture
def odd_worker(site, tmp_path):
    worker = Command(tmp_path / "worker.log", module="support.odd_jobs").start()
    yield worker
    worker.kill()


def enqueue(kind, subject_id):
    with transaction() as db:
        return jobs.enqueue(db, kind, subject_id)


def states():
    with transaction(writes=False) as db:
        return list(db.scalars(select(Job.state).order_by(Job.id)))


def has_ended(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    return False


def test_a_job_is_dropped_when_its_request_rolls_back(site):
    with pytest.raises(RuntimeError), transaction() as db:
        jobs.enqueue(db, "succeed", 1)
        raise RuntimeError
    with transaction() as db:
        assert db.scalar(select(func.count(Job.id))) == 0


def test_a_job_that_was_replaced_stores_nothing(site):
    first, _ = enqueue("refuse", 1), enqueue("refuse", 1)
    with pytest.raises(jobs.Superseded), jobs.Running(first).ending() as db:
        db.add(Job(kind="stored by the first", subject_id=1))
    jobs.perform_queued(odd_jobs.KINDS)
    assert states() == ["cancelled", "failed"]


def test_a_crash_or_a_refusal_fails_one_job_and_a_cancelled_one_is_stopped(odd_worker):
    for subject_id, kind in enumerate(["wait_for_leave", "crash", "refuse", "succeed"]):
        enqueue(kind, subject_id)
    wait_until(lambda: states() == ["running", "failed", "failed", "done"])
    assert [line[:21] for line in sorted(notes("failed"))] == ["1 The work crashed. T", "2 The file is wrong."]
    with transaction() as db:
        jobs.cancel(db, "wait_for_leave", 0)
    wait_until(lambda: has_ended(notes("started")[0]))
    assert (notes("done"), states()[0]) == (["3"], "cancelled")


def test_the_job_of_a_killed_worker_is_taken_up_by_the_next(odd_worker):
    enqueue("wait_for_leave", 7)
    [child] = wait_until(lambda: notes("started"))
    odd_worker.kill()
    wait_until(lambda: has_ended(child))
    note("leave", "")
    odd_worker.start()
    wait_until(lambda: states() == ["done"])
    assert (len(notes("started")), notes("done")) == (2, ["7"])
