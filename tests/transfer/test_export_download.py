import asyncio
import threading

import pytest
from sqlalchemy import func, select

from mitostudy.accounts.tables import Person
from mitostudy.core.database import engine
from mitostudy.errors import InputError
from mitostudy.exchange.tables import csv_chunks, parse_table
from mitostudy.transfer.exports import archive, download
from mitostudy.transfer.exports.choices import Asked
from support.clients import make_person
from support.loops import run_async

on_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"])


@pytest.fixture
def start(site, monkeypatch):
    """Begins an export of the pieces that a function of the session gives. There is one turn."""
    person = make_person("first@example.org")
    monkeypatch.setattr(download, "_turns", threading.BoundedSemaphore(1))
    monkeypatch.setattr(download, "WAIT_FOR_TURN_SECONDS", 0)
    return lambda pieces: download.send(
        person, Asked(), lambda db: download.Export("a.csv", "text/csv", pieces(db), "exported", "", None)
    )


def receive_all(response, messages, stall=False):
    async def send(message):
        messages.append(message)
        await asyncio.sleep(60 if stall else 0)

    run_async(response({"type": "http", "asgi": {"spec_version": "2.4"}}, None, send))
    return body_of(messages)


def body_of(messages):
    return b"".join(message.get("body", b"") for message in messages)


def test_an_export_is_of_one_moment(start):
    def people(db):
        for _ in range(2):
            yield b"%d" % db.scalar(select(func.count()).select_from(Person))

    response = start(people)
    make_person("second@example.org")
    assert receive_all(response, []) == b"11"
    assert receive_all(start(people), []) == b"22"


@on_sqlite
def test_an_export_that_breaks_off_is_no_file_and_has_no_end(start):
    def breaking(pieces):
        yield from pieces
        raise OSError("The disk is gone")

    def received(pieces):
        with pytest.raises(RuntimeError, match="broke off"):
            receive_all(start(lambda db: pieces), messages := [])
        assert messages[-1]["more_body"]
        return body_of(messages)

    with pytest.raises(InputError, match="a quote is left open"):
        parse_table(received(breaking(csv_chunks(["x"], [[1], [2]]))), "a.csv", {"x": ()})
    end_of_directory = b"PK\x05\x06"
    assert end_of_directory not in received(archive.zipped([("a", [b"whole"]), ("b", breaking([b"half"]))]))


@on_sqlite
def test_a_reader_who_stalls_gives_back_their_turn_and_their_connection(start, monkeypatch):
    def pieces(db):
        yield b"%d" % db.scalar(select(1))

    monkeypatch.setattr(download, "STALLED_SECONDS", 0.01)
    response = start(pieces)
    with pytest.raises(download.Busy):
        start(pieces)
    assert engine().pool.checkedout() == 1
    with pytest.raises(Exception) as stalled:
        receive_all(response, [], stall=True)
    assert isinstance(stalled.value.__context__, TimeoutError)
    assert engine().pool.checkedout() == 0
    assert receive_all(start(pieces), []) == b"1"
