import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from sqlalchemy import func, select, text, update

from mitostudy.core import job_runner, jobs
from mitostudy.core.database import transaction
from mitostudy.core.job_runner import Heartbeat
from mitostudy.core.jobs import Job
from support import odd_jobs
from support.odd_jobs import note, notes
from support.outage import away
from support.processes import Command, wait_until


@pytest.fixture
def odd_worker(site, tmp_path):
    worker = Command(tmp_path / "worker.log", module="support.odd_jobs")
    yield worker
    worker.kill()


def enqueue(kind, subject_id):
    with transaction() as db:
        return jobs.enqueue(db, kind, subject_id)


def column(which):
    with transaction(writes=False) as db:
        return list(db.scalars(select(which).order_by(*which.class_.__table__.primary_key)))


def states():
    return column(Job.state)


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


def test_a_run_that_another_worker_has_taken_over_stores_nothing_and_cannot_fail_the_job(site):
    old_run = enqueue("succeed", 1)
    with transaction() as db:
        jobs.dispatch(db, db.get_one(Job, old_run.id))
    jobs.perform(odd_jobs.KINDS["succeed"], old_run)
    jobs.perform(odd_jobs.KINDS["refuse"], old_run)
    assert states() == ["queued"]


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_a_job_ends_although_its_subject_is_gone_or_cannot_be_told(site):
    def cannot_be_told(db, subject_id, reason):
        raise LookupError

    enqueue("lose_the_subject", 1), enqueue("refuse", 1)
    jobs.perform_queued(odd_jobs.KINDS | {"refuse": jobs.JobKind(odd_jobs.refuse, cannot_be_told)})
    assert states() == ["cancelled", "failed"]


def test_a_workers_death_counts_against_its_jobs_unless_idle_workers_die_too(site):
    def dies(worker, *running):
        with transaction() as db:
            db.add(Heartbeat(worker=worker, queues="cpu", at=datetime.now(UTC) - timedelta(minutes=1)))
            db.execute(update(Job).where(Job.id.in_(running)).values(state="running", worker=worker))
        job_runner.take_over_from_the_silent()
        return column(Job.losses)

    first, _ = enqueue("succeed", 1), enqueue("succeed", 2)
    assert (dies("a", first.id), dies("b", first.id), states()) == ([1, 0], [2, 0], ["queued", "queued"])
    assert dies("idle") == [0, 0]


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_a_lock_that_a_lost_machine_still_holds_does_not_hold_up_the_other_workers(site):
    held, _ = enqueue("succeed", 1), enqueue("succeed", 2)
    with transaction() as db:
        db.add(Heartbeat(worker="lost", queues="cpu", at=datetime.now(UTC) - timedelta(minutes=1)))
        db.execute(update(Job).values(state="running", worker="lost"))
    with ThreadPoolExecutor(1) as pool, transaction() as db:
        db.get_one(Job, held.id, with_for_update=True)
        pool.submit(job_runner.take_over_from_the_silent).result(30)
    assert states() == ["running", "queued"]


def test_a_worker_ends_each_job_as_it_deserves_and_hands_back_the_rest_when_stopped(odd_worker, database_kind):
    for subject_id, kind in enumerate(["wait_for_leave", "crash", "refuse", "succeed", "of_a_later_release"]):
        enqueue(kind, subject_id)
    # As after a restore, or an upgrade of DBOS that strands its workflows.
    with transaction() as db:
        db.execute(text(f"DELETE FROM {'dbos.' * (database_kind == 'postgresql')}workflow_status"))
    odd_worker.start()
    wait_until(lambda: states() == ["running", "failed", "failed", "done", "failed"])
    assert [line[:21] for line in sorted(notes("failed"))] == ["1 The work crashed. T", "2 The file is wrong."]
    [child] = wait_until(lambda: notes("started"))
    with transaction() as db:
        jobs.cancel(db, "wait_for_leave", 0)
    wait_until(lambda: has_ended(child))
    assert (notes("done"), states()[0]) == (["3"], "cancelled")

    enqueue("wait_for_leave", 5)
    wait_until(lambda: len(notes("started")) == 2)
    odd_worker.process.terminate()
    assert odd_worker.process.wait(30) == 0
    assert (states()[-1], column(Job.losses)[-1], column(Heartbeat.worker)) == ("queued", 0, [])
    wait_until(lambda: has_ended(notes("started")[1]))


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_a_dead_workers_job_is_taken_over_and_one_that_keeps_killing_workers_fails(odd_worker):
    enqueue("wait_for_leave", 7)
    odd_worker.start()
    [child] = wait_until(lambda: notes("started"))
    with transaction() as db:
        jobs.enqueue(db, "kill_the_worker", 8).losses = job_runner.MOST_LOSSES - 1
    assert odd_worker.process.wait(60) == -signal.SIGKILL
    wait_until(lambda: has_ended(child))
    note("leave", "")
    odd_worker.start()
    wait_until(lambda: states() == ["done", "failed"])
    assert (len(notes("started")), notes("done")) == (2, ["7"])
    assert notes("failed") == ["8 The worker died 5 times while doing this, so it was given up."]


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_a_job_whose_database_goes_away_as_it_ends_is_done_later_at_no_loss(odd_worker, postgres):
    enqueue("wait_for_leave", 7)
    odd_worker.start()
    [child] = wait_until(lambda: notes("started"))
    with away(postgres, "test"):
        note("leave", "")
        wait_until(lambda: has_ended(child))
    wait_until(lambda: states() == ["done"])
    assert (len(notes("started")), notes("failed"), column(Job.losses)) == (2, [], [0])


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_jobs_that_have_lost_workers_take_turns_so_that_only_the_killer_is_blamed(site):
    runner, seen = job_runner.JobRunner(odd_jobs.KINDS), []

    def run(kind, job):
        time.sleep(0.1)
        seen.append(states().count("running"))
        jobs.perform(kind, job)

    runner._run_in_child = run
    suspects = [enqueue("succeed", number) for number in (1, 2)]
    with transaction() as db:
        db.execute(update(Job).values(losses=job_runner.SUSPECT_AFTER))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda job: runner._supervise(job.id, job.workflow_id), suspects))
    assert (seen, states()) == ([1, 1], ["done", "done"])


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_a_job_that_hangs_is_given_up(site, monkeypatch):
    hanging = SimpleNamespace(exitcode=None, start=Mock(), join=Mock(), kill=Mock())
    monkeypatch.setattr(job_runner._children, "Process", lambda **_: hanging)
    monkeypatch.setitem(job_runner.MOST_HOURS, "cpu", 0)
    job = enqueue("wait_for_leave", 1)
    job_runner.JobRunner(odd_jobs.KINDS)._supervise(job.id, job.workflow_id)
    assert (hanging.kill.called, states()) == (True, ["failed"])
    assert notes("failed") == ["1 This had not ended after 0 hours, so it was given up."]
