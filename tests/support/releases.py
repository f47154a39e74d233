"""The data folders of the releases, and what each showed when scripts/make_release_fixture.py made it."""

import csv
import hashlib
import io
from pathlib import Path

from sqlalchemy import func, select, table

from mitostudy.core.database import transaction

FOLDER = Path(__file__).parents[1] / "fixtures" / "releases"


def row_counts(names):
    with transaction(writes=False) as db:
        return {name: db.scalar(select(func.count()).select_from(table(name))) for name in names}


def shown(organiser, address):
    """A CSV file by its columns, so that a later release may add some. Anything else by its checksum."""
    response = organiser.get(address)
    assert response.status_code == 200, f"{address}: {response.status_code} {response.text}"
    if not response.headers["content-type"].startswith("text/csv"):
        return {"sha256": hashlib.sha256(response.content).hexdigest()}
    header, *rows = csv.reader(io.StringIO(response.content.decode("utf-8-sig")))
    return {name: [row[place] for row in rows] for place, name in enumerate(header)}
