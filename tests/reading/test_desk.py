"""Requests that share a transaction get what each would have got alone."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import event, select

from mitostudy.accounts.gate import COOKIE, with_holder
from mitostudy.accounts.tables import CredentialKind
from mitostudy.core.database import engine, transaction
from mitostudy.core.errors import Conflict, NotFound
from mitostudy.reading import events, reads, syncing
from mitostudy.reading.coverage import Progress
from mitostudy.reading.tables import MarkEvent
from mitostudy.reading.tiles import permitted_pyramids
from mitostudy.slides.tables import PastAccess, Slide
from support.processes import wait_until
from support.studies import add, make_study, remove


@pytest.fixture
def raters(organiser):
    """Each has an open read, in `read` and `token`."""
    raters = make_study(organiser, raters=3).raters
    for rater in raters:
        rater.open(read := rater.to_do()[0])
        rater.read, rater.token = read, read.removeprefix("/read/")
    return raters


def at_once(client, *requests):
    async def gathered():
        return await asyncio.gather(*requests, return_exceptions=True)

    return client.portal.call(gathered)


def saving(rater, *sent, token=None):
    return syncing.save_events(rater.person, token or rater.token, syncing.Batch(events=sent))


def test_saves_share_one_commit_and_keep_to_their_own_reads(raters):
    first, second, late = raters
    late.finish(late.read)
    mark, other = add(1, 1), add(2, 2)
    commits = []
    event.listen(engine(), "commit", note := commits.append)
    try:
        answers = at_once(
            first,
            saving(first, mark),
            saving(second, mark, other),
            saving(first, mark, remove(other["mark_id"])),
            saving(late, mark),
            saving(second, add(3, 3), token=first.token),
        )
    finally:
        event.remove(engine(), "commit", note)
    assert len(commits) == 1
    assert [set(answer["outcomes"].values()) for answer in answers[:4]] == [{"saved"}] * 3 + [{"late"}]
    assert [answer["seq"] for answer in answers[:4]] == [2, 2, 2, None]
    assert isinstance(answers[4], NotFound)
    assert [[mark["x"] for mark in rater.marks(rater.read)] for rater in (first, second)] == [[1], [1, 2]]
    with transaction() as db:
        assert len(db.scalars(select(MarkEvent)).all()) == 5


def test_states_and_tiles_go_only_to_the_owners_of_open_reads(raters):
    first, second, done = raters
    for x, rater in enumerate(raters):
        rater.save(rater.read, add(x, 1))
    done.finish(done.read)
    asked = [(first, first), (second, second), (second, first), (done, done)]
    states = at_once(first, *(syncing.read_state(who.person, owner.token) for who, owner in asked))
    assert [[mark["x"] for mark in state["marks"]] for state in states[:2]] == [[0], [1]]
    assert isinstance(states[2], NotFound) and states[3] == {"open": False}
    tiles = at_once(
        first, *(permitted_pyramids(f"{COOKIE}={who.cookies[COOKIE]}".encode(), owner.token) for who, owner in asked)
    )
    assert [type(answer) for answer in tiles] == [dict, dict, NotFound, NotFound]


def test_each_rater_of_a_batch_gets_their_own_case_and_stains_or_none(organiser, time):
    study = make_study(organiser, raters=4, template="crossover")
    asked = []
    for rater in study.raters:
        for read in rater.to_do():
            rater.open(read)
            asked.append((f"{COOKIE}={rater.cookies[COOKIE]}".encode(), read.removeprefix("/read/")))
    with transaction() as db:
        owner = select(Slide).limit(1)
        db.add(PastAccess(person_id=study.raters[-1].person.id, fingerprint=db.scalar(owner).fingerprint))
    alone = [at_once(organiser, permitted_pyramids(*one))[0] for one in asked[:-2]]
    assert {tuple(stains) for stains in alone} == {("he",), ("he", "phh3")} and alone[0] != alone[1]
    together = at_once(organiser, *(permitted_pyramids(*one) for one in asked))
    assert together[:-2] == alone
    assert [type(answer) for answer in together[-2:]] == [NotFound, NotFound]


def test_a_screening_raters_tiles_do_not_wait_for_the_next_check(raters, time, monkeypatch):
    rater = raters[0]
    url = f"{rater.read}/tiles/he/0/0_0.jpg"
    checked = []

    async def once_only(*asked):
        assert not checked
        checked.append(await permitted_pyramids(*asked))
        return checked[0]

    assert rater.get(url).is_success
    monkeypatch.setattr("mitostudy.reading.tiles.permitted_pyramids", once_only)
    monkeypatch.setattr("mitostudy.reading.tiles.ANSWER_HOLDS_FOR", timedelta(seconds=1000))
    monkeypatch.setattr("mitostudy.reading.tiles.TENDED_EVERY", timedelta(seconds=100))
    time.advance(seconds=900)
    assert rater.get(url).is_success
    wait_until(lambda: checked)
    time.advance(seconds=200)
    assert rater.get(url).is_success


def test_reports_of_one_visit_add_up_once(raters):
    first, second, done = raters
    done.finish(done.read)

    def reporting(rater, seconds):
        screen = {"width": 800, "height": 600, "pixel_ratio": 1}
        progress = Progress(seen={}, visit="same", active_seconds=seconds, screen=screen)
        return syncing.save_progress(rater.person, rater.token, progress)

    answers = at_once(first, reporting(first, 5), reporting(done, 9), reporting(second, 3), reporting(first, 7))
    assert [type(answer) for answer in answers] == [dict, Conflict, dict, dict]
    assert [sum(read["active_seconds"] for read in rater.records()) for rater in raters] == [7, 3, 0]


def test_each_secret_finds_its_own_holder(raters):
    secrets = [rater.cookies[COOKIE] for rater in raters]
    shown = [(secret, CredentialKind.SESSION) for secret in (secrets[1], "wrong", secrets[0])]
    held = at_once(raters[0], *map(with_holder, [*shown, (secrets[0], CredentialKind.API_TOKEN)]))
    assert [person and person.id for _, person in held] == [raters[1].person.id, None, raters[0].person.id, None]


def test_a_request_that_fails_takes_no_other_with_it(raters, monkeypatch):
    save = events.save

    def failing(db, sent):
        outcomes = save(db, sent)
        if any(read.token == raters[1].token for read, _ in sent):
            raise ZeroDivisionError
        return outcomes

    monkeypatch.setattr(events, "save", failing)
    answers = at_once(raters[0], *(saving(rater, add(1, 1)) for rater in raters))
    assert [type(answer) for answer in answers] == [dict, ZeroDivisionError, dict]
    assert [len(rater.marks(rater.read)) for rater in raters] == [1, 0, 1]


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_a_rater_whose_row_is_in_use_waits_for_it_and_holds_up_nobody(raters):
    busy, free, _ = raters
    with ThreadPoolExecutor(2) as pool:
        with transaction() as db:
            read = reads.own_read(db, busy.person, busy.token, locked=True)
            # More than there are connections.
            waiting = pool.submit(at_once, busy, *(saving(busy, add(1, 1)) for _ in range(25)))
            saved = pool.submit(lambda: [free.save(free.read, add(x, 1))["seq"] for x in range(20)])
            assert saved.result(timeout=20) == list(range(1, 21))
            assert not waiting.done()
            reads.finish(db, read, [], unreadable=False)
        assert [list(answer["outcomes"].values()) for answer in waiting.result()] == [["late"]] * 25
