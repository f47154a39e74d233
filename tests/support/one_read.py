"""One rater's read of a synthetic test card: browsers that show it, and what the server holds of it."""

from contextlib import contextmanager

import numpy as np
import pytest
from sqlalchemy import select, update

from mitostudy.accounts import credentials, people
from mitostudy.accounts.gate import COOKIE
from mitostudy.accounts.tables import Credential, Person
from mitostudy.core.database import transaction
from mitostudy.imaging.region import Region
from mitostudy.reading.coverage import Grid
from mitostudy.reading.tables import Mark, MarkEvent, Read, Visit
from mitostudy.slides import cases
from support.cases import MARGIN, add_image, prepared
from support.clients import PASSWORD, make_person, session_cookie
from support.studies import REASON
from support.viewer import ViewerPage

SIZE = (2100, 1250)
GROUND = {"he": (235, 170, 210), "phh3": (185, 205, 230)}
# The middles of dark discs, in case pixels. One lies across the corner of four tiles.
SPOTS = [(300.5, 400.25), (1024, 512), (1500.75, 800), (700, 1000.5)]


def spotted_case(owner, margin, mpp):
    border = MARGIN if margin else 0
    case_y, case_x = np.mgrid[-border : SIZE[1] + border, -border : SIZE[0] + border] + 0.5
    ink = sum(np.clip(16.5 - np.hypot(case_x - x, case_y - y), 0, 1) for x, y in SPOTS)
    with transaction() as db:
        he, phh3 = (
            add_image(db, owner, f"{stain}.tif", np.round((1 - ink[..., None]) * ground).astype(np.uint8), mpp)
            for stain, ground in GROUND.items()
        )
        region = Region(border, border, *SIZE) if margin else None
        case = cases.make_case(
            db, owner, f"Test card, margin {border}, {mpp} µm", he, phh3, region=region, aligned=True
        )
    return prepared(owner, [case.id])[0]


def near(*marks, within=0.51):
    """What equals `OneRead.marks()` when these (x, y, label) were clicked."""
    return [(pytest.approx(x, abs=within), pytest.approx(y, abs=within), label) for x, y, label in sorted(marks)]


class OneRead:
    def __init__(self, rater, server, page_of, turns=0):
        self.rater, self.server, self.page_of = rater, server, page_of
        [path] = rater.to_do()
        self.home_url, self.list_url, self.url = (server.url + each for each in ("/", rater.list_url, path))
        with transaction() as db:
            this = update(Read).where(Read.token == path.removeprefix("/read/"))
            self.id = db.scalar(this.values(quarter_turns=turns).returning(Read.id))

    def unopened(self, **context_options):
        """A browser of its own, as on another computer, with the rater signed in."""
        return ViewerPage(self.page_of(self.rater.person, **context_options))

    def open(self, before=None, **context_options):
        """`before` is a script to run ahead of the page's own."""
        viewer = self.unopened(**context_options)
        if before:
            viewer.page.add_init_script(before)
        return viewer.open(self.url)

    def of_another_rater(self):
        study = self.rater.study
        return OneRead(study.add_rater(make_person(f"other.study{study.id}@example.org")), self.server, self.page_of)

    def sign_in(self, context):
        context.add_cookies([{"name": COOKIE, "value": session_cookie(self.rater.person), "url": self.server.url}])

    def fill_in_sign_in(self, page):
        with transaction() as db:
            people.set_password(db, db.get_one(Person, self.rater.person.id), PASSWORD)
        page.get_by_label("Email address").fill(self.rater.person.email)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()

    def end_sign_ins(self):
        with transaction() as db:
            credentials.revoke(db, Credential.person_id == self.rater.person.id)

    def close_phase(self):
        self.rater.study.organiser.ok("POST", f"{self.rater.api}/close-phase", REASON)

    @contextmanager
    def server_down(self):
        self.server.kill()
        try:
            yield
        finally:
            self.server.start()

    def _rows(self, table, *where):
        with transaction(writes=False) as db:
            return db.scalars(select(table).where(table.read_id == self.id, *where)).all()

    def marks(self):
        return sorted((mark.x, mark.y, mark.label) for mark in self._rows(Mark))

    def events(self):
        return sorted(self._rows(MarkEvent, MarkEvent.seq.is_not(None)), key=lambda event: event.seq)

    def late_events(self):
        return self._rows(MarkEvent, MarkEvent.seq.is_(None))

    def visits(self):
        return self._rows(Visit)

    def row(self):
        with transaction(writes=False) as db:
            return db.get_one(Read, self.id)

    def has_seen_he(self, case_x, case_y):
        grid = Grid.over(self.rater.study.cases[0])
        with transaction(writes=False) as db:
            bits = int.from_bytes(db.get_one(Read, self.id).seen_he, "little")
        return bool(bits >> int(case_y // grid.cell_px * grid.columns + case_x // grid.cell_px) & 1)
