import asyncio
import os
import shutil
from types import SimpleNamespace

import pytest

from mitostudy.accounts import credentials
from mitostudy.accounts.tables import CredentialKind
from mitostudy.core.database import transaction
from mitostudy.slides import uploads
from slides.helpers import TUS, begin, he, send, settled, stored_files, upload
from support.clients import Client, make_person
from support.loops import run_async


def offset(client, url):
    return int(client.head(url, headers=TUS).headers["upload-offset"])


def test_an_upload_goes_on_where_it_stopped(organiser, site):
    data = he()
    url = begin(organiser, "folder/Präparat 1.tif", len(data)).headers["location"]
    upload_id = url.rpartition("/")[2]
    send(organiser, url, 0, data[:1000])
    [waiting] = organiser.ok("GET", "/api/v1/uploads")["items"]
    assert (waiting["name"], waiting["received"], waiting["size"]) == ("folder/Präparat 1.tif", 1000, len(data))
    assert "1,000 of" in organiser.refused("POST", "/api/v1/slides", {"uploads": [upload_id]})["message"]
    assert send(organiser, url, 0, data).status_code == 409

    send(organiser, url, offset(organiser, url), data[1000:])
    slide = settled(organiser, "slides", organiser.ok("POST", "/api/v1/slides", {"uploads": [upload_id]}))
    assert (slide["name"], slide["state"]) == ("folder/Präparat 1.tif", "ready")
    assert next((site / "slides").rglob("*.tif")).read_bytes() == data
    assert organiser.ok("GET", "/api/v1/uploads")["items"] == []
    assert organiser.refused("POST", "/api/v1/slides", {"uploads": [upload_id]})["status"] == 404


def test_bytes_written_just_before_the_server_was_killed_are_not_asked_for_again(organiser, site):
    url = begin(organiser, "a.tif", 10).headers["location"]
    file = site / "uploads" / url.rpartition("/")[2]
    file.write_bytes(b"0123")
    assert offset(organiser, url) == 4
    send(organiser, url, 4, b"456789")
    assert file.read_bytes() == b"0123456789"


def test_a_script_uploads_with_a_token_more_than_a_form_may_hold(organiser, site):
    script = Client()
    with transaction() as db:
        script.headers["Authorization"] = "Bearer " + credentials.issue(db, organiser.person, CredentialKind.API_TOKEN)
    data = os.urandom(9 * 2**20)
    assert (site / "uploads" / upload(script, "a.tif", data)).read_bytes() == data


def test_a_long_request_is_written_as_it_comes_and_an_aborted_one_leaves_nothing_for_the_next(organiser, site):
    upload_id = begin(organiser, "a.tif", 10 * 2**20).headers["location"].rpartition("/")[2]
    storage, file = uploads._Storage(), site / "uploads" / upload_id

    async def receive():
        for _ in range(9):
            await storage.append(upload_id, bytes(2**20))
        assert file.stat().st_size == 8 * 2**20
        await storage.discard(upload_id)
        await storage.append(upload_id, b"next")
        await storage.commit(upload_id, 8 * 2**20)

    run_async(receive())
    assert file.read_bytes() == bytes(8 * 2**20) + b"next"


def test_nobody_else_can_add_to_an_upload_or_see_end_or_use_it(organiser, site):
    url = begin(organiser, "a.tif", 4).headers["location"]
    other = Client(make_person("other@example.org", organiser=True))
    forger = Client(organiser.person)
    del forger.headers["X-CSRF-Token"]
    for client, status in (
        (Client(), 401),
        (Client(make_person("rater@example.org")), 403),
        (other, 404),
        (forger, 403),
    ):
        assert send(client, url, 0, b"data").status_code == status
        assert client.delete(url, headers=TUS).status_code == status
    assert other.head(url, headers=TUS).status_code == 404
    assert offset(organiser, url) == 0
    send(organiser, url, 0, b"data")
    assert other.ok("GET", "/api/v1/uploads")["items"] == []
    assert other.refused("POST", "/api/v1/slides", {"uploads": [url.rpartition("/")[2]]})["status"] == 404


def test_only_organisers_upload(site):
    assert begin(Client(), "a.tif", 4).status_code == 401
    assert begin(Client(make_person("admin@example.org", admin=True)), "a.tif", 4).status_code == 403
    assert stored_files(site) == []


def test_an_upload_that_cannot_be_kept_is_refused_before_it_begins(organiser, site, monkeypatch):
    assert "the limit is 50 GB" in begin(organiser, "a.tif", uploads.MAX_BYTES + 1).text
    for name in ("", "../a.tif", "/a.tif", "a\\..\\..\\b.tif", "a\0.tif", "a" * 300):
        assert begin(organiser, name, 4).status_code == 422, name
    assert begin(organiser, "a.tif", -1).status_code == 422
    for header in ({"Upload-Defer-Length": "1"}, {"Upload-Concat": "partial"}):
        assert begin(organiser, "a.tif", 4, **header).status_code == 422
    assert organiser.post("/api/v1/uploads", headers=TUS | {"Upload-Length": "1"}, content=b"long").status_code == 422
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=uploads.SPARE_BYTES + 3))
    assert "no room" in begin(organiser, "a.tif", 4).text
    assert stored_files(site) == []


def test_more_bytes_than_were_declared_are_not_stored(organiser, site):
    url = begin(organiser, "a.tif", 4).headers["location"]
    assert send(organiser, url, 0, b"too long").status_code == 400
    send(organiser, url, 0, b"data")
    assert (site / "uploads" / url.rpartition("/")[2]).read_bytes() == b"data"


def test_a_silent_connection_is_ended_so_that_its_sender_can_resume(monkeypatch):
    monkeypatch.setattr(uploads, "SILENCE_S", 0.01)
    request = SimpleNamespace(receive=lambda: asyncio.sleep(60))
    uploads._end_on_silence(request)
    assert run_async(request._receive()) == {"type": "http.disconnect"}


def test_discarded_and_abandoned_uploads_free_their_room(organiser, site):
    discarded, abandoned = (upload(organiser, name, b"data") for name in "ab")
    assert organiser.delete(f"/api/v1/uploads/{discarded}", headers=TUS).status_code == 204
    os.utime(site / "uploads" / f"{abandoned}.info", (0, 0))
    assert organiser.ok("GET", "/api/v1/uploads")["items"] == []
    assert stored_files(site) == []


@pytest.mark.parametrize("names", [("a.tif", "a.tif"), ("a", "a/b.tif")])
def test_files_that_cannot_lie_together_stay_uploads(organiser, names):
    ids = [upload(organiser, name, b"data") for name in names]
    assert organiser.refused("POST", "/api/v1/slides", {"uploads": ids})["status"] == 422
    assert len(organiser.ok("GET", "/api/v1/uploads")["items"]) == 2


def test_a_refused_slide_gives_its_file_back_to_the_upload(organiser, site):
    upload_id = upload(organiser, "a.tif", he())
    assert organiser.refused("POST", "/api/v1/slides", {"uploads": [upload_id], "mpp": 352.8})["field"] == "mpp"
    assert list((site / "slides").iterdir()) == []
    slide = organiser.ok("POST", "/api/v1/slides", {"uploads": [upload_id], "mpp": 0.5})
    assert settled(organiser, "slides", slide)["mpp_x"] == 0.5
