import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from sqlalchemy import event, select
from sqlalchemy.exc import OperationalError

from mitostudy.core import files
from mitostudy.core.database import SQLITE_FILE, engine, transaction
from mitostudy.core.migrate import migrate
from mitostudy.errors import InputError
from mitostudy.operations.backup import take
from mitostudy.slides import store
from mitostudy.slides.tables import Slide
from slides.helpers import begin, send, speck
from support.cases import add_image, make_cases, section
from support.configuration import configured
from support.outage import away

NEW_STUDY = ("/api/v1/studies", {"title": "A study", "template": "paper"})


@pytest.fixture
def database_kind():
    return "sqlite"


@contextmanager
def no_file_beyond(size):
    """As good as a full disk, for this process."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_is_named_stores_nothing_and_passes(organiser, tmp_path):
    image, path, body = speck(1), *NEW_STUDY
    upload = begin(organiser, "a.tif", len(image)).headers["location"]
    with no_file_beyond(2000):
        sent, made = send(organiser, upload, 0, image), organiser.post(path, json=body)
        with pytest.raises(InputError, match=r"No backup was made.*backup.zip"):
            take(tmp_path / "backup.zip")
    assert (sent.status_code, sent.json()["error"]["code"]) == (507, "disk_full")
    assert made.status_code == 503 and "may be full" in made.json()["error"]["message"]
    assert not list(tmp_path.glob("*backup*")) and not organiser.ok("GET", path)["items"]
    assert send(organiser, upload, 2000, image[2000:]).status_code == 204
    organiser.ok("POST", path, body)


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_a_database_that_is_away_is_named_and_comes_back(organiser, postgres, tmp_path):
    path, body = NEW_STUDY
    with away(postgres, "test"):
        made, page = organiser.post(path, json=body), organiser.get("/", headers={"Accept": "text/html"})
        for command in (migrate, lambda: take(tmp_path / "backup.zip")):
            with pytest.raises(InputError, match="The database cannot be used"):
                command()
    assert (made.status_code, made.json()["error"]["code"]) == (503, "unavailable")
    assert page.status_code == 503 and "The database is not answering" in page.text and "<h1>" in page.text
    organiser.ok("POST", path, body)


def test_images_are_not_served_from_an_empty_database(site, organiser):
    make_cases(organiser.person, 1, phh3=False, size=(96, 64))
    engine().dispose()
    (site / SQLITE_FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="file is not a database"):
        migrate()
    (site / SQLITE_FILE).unlink()
    with pytest.raises(InputError, match="holds images, but the database is empty"):
        migrate()


def test_files_are_durable_before_their_commit_and_stay_if_its_answer_is_lost(site, organiser, monkeypatch):
    synced, commit = [], engine().dialect.do_commit

    def lose_the_answer(connection):
        commit(connection)
        raise OperationalError("COMMIT", None, ConnectionResetError())

    monkeypatch.setattr(files, "sync", synced.append)
    with monkeypatch.context() as patch, pytest.raises(OperationalError), transaction() as db:
        patch.setattr(engine().dialect, "do_commit", lose_the_answer)
        path = store.slide_path(add_image(db, organiser.person, "a.tif", section(96, 64).he))
        assert {path, path.parent, path.parent.parent} <= set(synced)
    with transaction() as db:
        assert store.slide_path(db.scalars(select(Slide)).one()).exists()
    make_cases(organiser.person, 1, size=(96, 64))
    assert {file.parent for name in ("previews", "pyramids") for file in files.below(site / name)} <= set(synced)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_programs_that_start_together_migrate_once(kind, postgres, tmp_path):
    postgres.create_database(f"together_{kind}")
    made, together = [], threading.Barrier(3)

    def start(_):
        together.wait()
        migrate()

    with configured(tmp_path, postgres.url(f"together_{kind}") if kind == "postgresql" else ""):
        event.listen(engine(), "before_cursor_execute", lambda _, __, statement, *___: made.append(statement))
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(start, range(3)))
    assert sum("CREATE TABLE mark (" in statement for statement in made) == 1
