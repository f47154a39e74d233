import json
import zipfile
from datetime import datetime

import pytest
from sqlalchemy import select

from mitostudy.accounts.tables import Person
from mitostudy.core import clock
from mitostudy.core.database import transaction
from mitostudy.core.jobs import UNFINISHED, Job, JobState
from mitostudy.core.migrate import migrate
from mitostudy.operations.backup import take
from mitostudy.operations.restore import restore
from support import releases
from support.clients import Client, run_jobs
from support.configuration import configured


def assert_whole(recorded):
    assert releases.row_counts(recorded["rows"]) == recorded["rows"]
    with transaction() as db:
        person = db.scalar(select(Person).where(Person.email == recorded["organiser"]))
        [waiting] = db.scalars(select(Job.id).where(Job.state.in_(UNFINISHED)))
    organiser = Client(person)
    for address, expected in recorded["shown"].items():
        shown = releases.shown(organiser, address)
        assert {name: shown.get(name) for name in expected} == expected, address
    run_jobs()
    with transaction() as db:
        assert db.get_one(Job, waiting).state is JobState.DONE


@pytest.mark.parametrize("release", sorted(releases.FOLDER.iterdir()), ids=lambda folder: folder.name)
def test_the_data_of_every_release_opens_whole_on_both_databases(release, postgres, tmp_path):
    recorded = json.loads((release / "recorded.json").read_text())
    with zipfile.ZipFile(release / "data.zip") as zipped:
        zipped.extractall(tmp_path / "data")
    with clock.driven_by(lambda: datetime.fromisoformat(recorded["at"])):
        with configured(tmp_path / "data", ""):
            # Before the migrations, so that they run on PostgreSQL too, over the release's own rows.
            take(tmp_path / "backup.zip")
            migrate()
            assert_whole(recorded)
        postgres.create_database(f"release_{release.name}")
        with configured(tmp_path / "moved", postgres.url(f"release_{release.name}")):
            restore(tmp_path / "backup.zip")
            assert_whole(recorded)
