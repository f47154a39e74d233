import hashlib
import json
import math
import shutil
import stat
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from sqlalchemy import func, inspect, select, text

from mitostudy.accounts.tables import Person
from mitostudy.core import files, migrate
from mitostudy.core.database import Table, engine, transaction
from mitostudy.core.jobs import Job
from mitostudy.errors import InputError
from mitostudy.imaging.region import Region
from mitostudy.operations import backup, restore
from mitostudy.slides import cases, importing, slides, store
from mitostudy.slides.pyramids import pyramid_path
from mitostudy.slides.tables import Case, Slide
from mitostudy.studies.tables import Picture, Study
from support.cases import make_cases
from support.clients import make_person, run_jobs
from support.configuration import configured


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def owner(site):
    return make_person("organiser@example.org", organiser=True)


@pytest.fixture
def case(owner):
    return make_cases(owner, 1, phh3=False, size=(96, 64))[0]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.zip"


@contextmanager
def restored(file, data, url=""):
    with configured(data, url):
        restore.restore(file)
        yield


def every_row():
    with transaction(writes=False) as db:
        return {name: set(map(repr, db.execute(select(table)))) for name, table in Table.metadata.tables.items()}


def every_file(data):
    return {name: (data / name).read_bytes() for name in files.held_names() if backup.belongs(name)}


def rewritten(file, change):
    """A copy whose members and manifest have been through `change`."""
    with zipfile.ZipFile(file) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    change(members, manifest)
    with zipfile.ZipFile(copy := file.with_name("changed.zip"), "w") as zipped:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            zipped.writestr(name, content)
    return copy


def with_member(name, content=b"text"):
    def change(members, manifest):
        members[name] = content
        manifest["members"][name] = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}

    return change


def test_values_files_and_ids_come_through_from_sqlite_to_postgresql_and_back(site, case, postgres, file, tmp_path):
    with transaction() as db:
        odd = db.get_one(Case, case.id)
        odd.name, odd.patient = 'Tab\t, line\n, \\N, "µ" 🔬', ""
        odd.columns = {"z": "last", "a": [0.1 + 0.2, 1e-320, 2**60, None, "\\u0000"]}
        odd.mpp_x, odd.mpp_y, odd.error_um = math.nextafter(0.25, 1), 5e-324, math.inf
        odd.accepted_at = datetime(2026, 3, 29, 1, 30, tzinfo=UTC)
        db.add_all(studies := [Study(title="Kept", consent=""), Study(title="Deleted", consent="")])
        db.flush()
        db.add(Picture(digest="all bytes", study_id=studies[0].id, webp=bytes(range(256))))
        db.delete(studies[1])
    (site / "a new folder").mkdir()
    (site / "a new folder" / "µ").write_bytes(b"of a later feature")
    rows, stored = every_row(), every_file(site)
    backup.take(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    def assert_same(data, next_id):
        assert (every_row(), every_file(data)) == (rows, stored)
        with transaction() as db:
            db.add(study := Study(title="New", consent=""))
            db.flush()
            db.delete(study)
        assert study.id == next_id

    postgres.create_database("moved")
    with restored(file, tmp_path / "server", postgres.url("moved")):
        assert_same(tmp_path / "server", studies[1].id + 1)
        assert inspect(engine()).get_foreign_keys("mark")
        backup.take(tmp_path / "back.zip")
    with restored(tmp_path / "back.zip", tmp_path / "laptop"):
        assert_same(tmp_path / "laptop", studies[1].id + 2)
    with (
        pytest.raises(InputError, match="database is not empty"),
        restored(file, tmp_path / "other", postgres.url("moved")),
    ):
        pass
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_what_changes_during_a_backup_is_not_held_up_and_is_not_in_it(site, owner, case, file, tmp_path, monkeypatch):
    rows, stored, held_names = every_row(), every_file(site), files.held_names

    def after_changes():
        with transaction() as db:
            cases.delete(db, owner, [db.get_one(Case, case.id)])
        names = held_names()
        with transaction() as db:
            slides.delete(db, owner, [db.get_one(Slide, case.he_slide_id)])
        assert not file.exists()
        return names

    with monkeypatch.context() as patch:
        patch.setattr(files, "held_names", after_changes)
        backup.take(file)
    assert not every_file(site) and not (site / files.SET_ASIDE).exists()
    with restored(file, tmp_path / "new"):
        assert (every_row(), every_file(tmp_path / "new")) == (rows, stored)


def test_slides_of_the_import_folder_and_unfinished_jobs_come_along(owner, case, set_setting, file, tmp_path):
    (scans := tmp_path / "scans" / "a").mkdir(parents=True)
    set_setting("IMPORT_FOLDER", scans.parent)
    with transaction() as db:
        for name in ("kept.tif", "gone.tif", "never added.tif"):
            shutil.copy(store.slide_path(db.get_one(Slide, case.he_slide_id)), scans / name)
        kept, _ = (importing.add(db, owner, f"a/{name}", 0.25) for name in ("kept.tif", "gone.tif"))
    run_jobs()
    (scans / "gone.tif").unlink()
    with transaction() as db:
        new = cases.make_case(db, owner, "New", db.get_one(Slide, kept.id), region=Region(0, 0, 64, 64))
    taken = backup.take(file)
    assert len(taken.warnings) == 1 and "a/gone.tif" in taken.warnings[0]
    smaller = backup.take(tmp_path / "smaller.zip", with_import_folder=False).manifest
    assert [name.split("/", 2)[2] for name in taken.manifest.files.keys() - smaller.files.keys()] == ["a/kept.tif"]

    with restored(file, tmp_path / "new"):
        with transaction() as db:
            queued = db.scalars(text("SELECT workflow_uuid FROM workflow_status WHERE status = 'ENQUEUED'")).all()
            assert queued == [db.scalar(select(Job.workflow_id).order_by(Job.id.desc()).limit(1))]
        run_jobs()
        with transaction() as db:
            assert pyramid_path(db.get_one(Case, new.id).he_pyramid).exists()


def test_a_bad_backup_is_refused_and_leaves_nothing(site, case, file, tmp_path):
    tiles = f"files/pyramids/{case.he_pyramid}"
    backup.take(file)
    outside = ("../escaped", f"{tmp_path}/escaped", "slides/../../escaped", "mitostudy.sqlite-wal", "")
    changes = [
        (lambda members, _: members.update({tiles: members[tiles][:-1] + b"!"}), "does not match its checksum"),
        (lambda members, _: members.pop(tiles), "is missing"),
        (lambda _, manifest: manifest.update(revision="9999"), "newer Mitostudy"),
        (lambda _, manifest: manifest.update(format=2), "newer Mitostudy"),
        (lambda _, manifest: manifest.clear(), "not a backup"),
        (with_member("tables/person.jsonl", b""), "refers to one of person that is missing"),
        *((with_member(f"files/{name}"), "which no backup has") for name in outside),
    ]
    with configured(new := tmp_path / "new", ""):
        for change, message in changes:
            with pytest.raises(InputError, match=message):
                restore.restore(rewritten(file, change))
            assert [path.name for path in files.below(new)] in ([], [files.LOCK])
        with pytest.raises(InputError, match="checksum"):
            restore.check(rewritten(file, changes[0][0]))
        (short := tmp_path / "short.zip").write_bytes(file.read_bytes()[:-100])
        with pytest.raises(InputError, match="cut short"):
            restore.restore(short)
    assert not (tmp_path / "escaped").exists()


def test_nothing_is_overwritten_and_a_restore_that_was_killed_can_be_repeated(site, case, file, tmp_path, monkeypatch):
    backup.take(file)
    for path, message in ((file, "exists already"), (site / "backup.zip", "outside the data folder")):
        with pytest.raises(InputError, match=message):
            backup.take(path)
    with pytest.raises(InputError, match="is not empty"):
        restore.restore(file)
    stored = every_file(site)

    with configured(new := tmp_path / "new", ""):
        with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
            killed.setattr(restore, "_load", lambda *_: 1 / 0)
            killed.setattr(restore, "_clear_away", lambda _: None)
            restore.restore(file)
        with pytest.raises(InputError, match="was cut short"):
            migrate.migrate()
        restore.restore(file)
        assert every_file(new) == stored


LATER = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "later", {head!r}


def upgrade():
    with op.batch_alter_table("person", recreate="always") as table:
        table.add_column(sa.Column("domain", sa.Text()))
    op.execute("UPDATE person SET domain = substr(email, 11)")
"""


def test_a_later_program_migrates_a_backup_and_an_earlier_one_refuses_its_database(case, file, tmp_path, monkeypatch):
    head = backup.take(file).manifest.revision
    later = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    (later / "versions" / "later.py").write_text(LATER.format(head=head))
    with configured(tmp_path / "new", ""):
        with monkeypatch.context() as patch:
            patch.setattr(migrate, "MIGRATIONS", later)
            restore.restore(file)
        with transaction() as db:
            assert db.scalar(select(text("domain")).select_from(Person)) == "example.org"
            assert db.scalar(select(func.count()).select_from(Case)) == 1
        for refused in (migrate.migrate, lambda: backup.take(tmp_path / "second.zip")):
            with pytest.raises(InputError, match="newer Mitostudy"):
                refused()
    assert not list(tmp_path.glob("*second*"))
