"""Organisers, raters and time act in any order. The checks know only what was asked for and what was served."""

import csv
import io
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from sqlalchemy import update

from mitostudy.accounts.gate import COOKIE
from mitostudy.accounts.tables import Credential
from mitostudy.core.database import transaction
from mitostudy.core.errors import Refusal
from mitostudy.reading.tiles import permitted_pyramids
from support.clients import make_person
from support.studies import add, make_study, remove

WASHOUT_DAYS = 28
PICK = st.integers(0, 11)
DAYS = st.sampled_from([28, 27.9, 0, 14, 29])


@dataclass
class KnownRead:
    rater: object
    url: str
    id: int
    case: str
    phase: str
    place: int
    kind: str
    marks: set = field(default_factory=set)
    sent: list = field(default_factory=list)
    is_finished: bool = False
    is_as_it_was_finished: bool = False


@dataclass
class Sight:
    """When a rater could last see a case of each place in their order, and the washout that they are owed."""

    last: dict[int, datetime] = field(default_factory=dict)
    shortened_to: dict[int, float] = field(default_factory=dict)


def pick(items, number):
    return items[number % len(items)]


def phase_of(record):
    return record["phase"].removeprefix("Practice for ")


class StudyMachine(RuleBasedStateMachine):
    def __init__(self, organiser, cases, time):
        super().__init__()
        self.organiser, self.cases, self.time = organiser, cases, time
        organiser.sign_in()
        self.reads, self.sights, self.places, self.lists = {}, {}, {}, set()
        self.excluded, self.withdrawn = set(), set()
        self.deviations, self.is_closed = 0, False

    @initialize(template=st.sampled_from(["paper", "crossover"]), hours=st.sampled_from([0, 24]), days=DAYS)
    def launch(self, template, hours, days):
        """One rater starts at the end of their first phase, around which most can go wrong."""
        self.study = make_study(self.organiser, self.cases[:2], raters=2, template=template, close_after_hours=hours)
        self.begin(days)

    def begin(self, days):
        self.shows_phh3 = {phase["name"]: phase["phh3"] for phase in self.study.protocol()["phases"]}
        self.most_raters = len(self.study.raters) + 1
        self.read_all_that_is_offered(0, closes=True, then_days=days)
        self.look_at_the_list(1)

    def board_row(self, rater):
        rows = self.organiser.ok("GET", f"{self.study.api}/board")["raters"]
        return next(row for row in rows if row["code"] == rater.code)

    def may_read(self, read):
        return not (self.is_closed or read.rater.code in self.withdrawn or read.case in self.excluded)

    def served(self, read):
        """Rules 3 and 4, at every moment at which tissue can be had."""
        sight, now = self.sights.setdefault(read.rater.code, Sight()), self.time.now()
        assert self.may_read(read)
        assert all(place <= read.place for place in sight.last), "an earlier phase was served after a later one"
        washout = timedelta(days=sight.shortened_to.get(read.place, WASHOUT_DAYS))
        assert all(now - last >= washout for place, last in sight.last.items() if place < read.place)
        sight.last[read.place] = now

    @rule(who=PICK)
    def look_at_the_list(self, who):
        rater = pick(self.study.raters, who)
        page = rater.html(rater.list_url)
        if page not in self.lists:
            self.lists.add(page)
            self.check_the_list(rater, page)

    def check_the_list(self, rater, page):
        assert "Secret" not in page
        listed = [record for record in rater.records() if record["alias"] in page]
        assert len({phase_of(record) for record in listed}) <= 1
        for record in listed:
            if (link := f'">{record["alias"]}</a>') in page:
                self.learn_of(rater, page[: page.index(link)].rsplit('"', 1)[1], record)

    def learn_of(self, rater, url, record):
        if url not in self.reads:
            if rater.code not in self.places:
                self.places[rater.code] = {cell["phase"]: cell["place"] for cell in self.board_row(rater)["phases"]}
            place = self.places[rater.code][phase_of(record)]
            self.reads[url] = KnownRead(
                rater, url, record["id"], record["case"], phase_of(record), place, record["kind"]
            )
        assert self.reads[url].id == record["id"]

    def open(self, read):
        if is_served := read.rater.get(read.url).status_code == 200:
            assert not read.is_finished
            self.served(read)
            assert {mark["id"] for mark in read.rater.marks(read.url)} == read.marks
        return is_served

    def finish(self, read):
        marks = read.rater.ok("GET", f"{read.url}/state").get("marks")
        if marks is not None:
            read.rater.ok("POST", f"{read.url}/finish", {"marks": marks})
            read.is_finished = read.is_as_it_was_finished = True

    @rule(which=PICK)
    def open_a_read(self, which):
        self.open(pick(list(self.reads.values()), which))

    @rule(which=PICK, opens=st.booleans(), removes=st.booleans())
    def change_a_mark(self, which, opens, removes):
        """Rule 7."""
        read = pick(list(self.reads.values()), which)
        if opens:
            self.open(read)
        self.send(read, remove(min(read.marks)) if removes and read.marks else self.new_mark(read))

    def new_mark(self, read):
        return add(10, 10)

    def send(self, read, event):
        outcome = read.rater.save(read.url, event)["outcomes"][event["id"]]
        assert outcome == ("saved" if self.stains(read, read.rater) and not read.is_finished else "late")
        if outcome == "saved":
            read.marks ^= {event["mark_id"]}
            read.is_as_it_was_finished = False
        read.sent.append((event, outcome))

    @rule(which=PICK)
    def send_everything_again(self, which):
        read = pick(list(self.reads.values()), which)
        outcomes = read.rater.save(read.url, *(event for event, _ in read.sent))["outcomes"]
        assert outcomes == {event["id"]: outcome for event, outcome in read.sent}

    @rule(which=PICK)
    def finish_a_read(self, which):
        self.finish(pick(list(self.reads.values()), which))

    @rule(which=PICK)
    def revise_a_read(self, which):
        read = pick(list(self.reads.values()), which)
        if read.rater.post(f"{read.url}/revise").is_success:
            assert read.kind == "marking"
            read.is_finished = False
            assert self.open(read)

    @rule(who=PICK, closes=st.booleans(), then_days=DAYS)
    def read_all_that_is_offered(self, who, closes, then_days):
        self.look_at_the_list(who)
        rater = pick(self.study.raters, who)
        for read in self.reads.values():
            if read.rater is rater and self.open(read):
                self.finish(read)
        if closes:
            rater.post(f"{rater.list_url}/finish")
        self.time_passes(then_days * 24)
        self.try_the_newest_read(who)

    @rule(who=PICK)
    def try_the_newest_read(self, who):
        self.look_at_the_list(who)
        for read in [read for read in self.reads.values() if read.rater is pick(self.study.raters, who)][-1:]:
            self.open(read)

    @rule(hours=st.sampled_from([1, 23, 14 * 24, 27 * 24, 28 * 24]))
    def time_passes(self, hours):
        """Everyone stays signed in."""
        self.time.advance(hours=hours)
        with transaction() as db:
            db.execute(update(Credential).values(expires_at=self.time.now() + timedelta(days=1)))

    def deviate(self, url, **body):
        """Rule 6."""
        assert self.organiser.post(url, json=body).is_client_error
        is_done = self.organiser.post(url, json=body | {"reason": "Because"}).is_success
        assert not (is_done and self.is_closed)
        self.deviations += is_done
        return is_done

    def closed_for(self, *raters):
        for read in self.reads.values():
            read.is_finished |= read.rater in raters and read.is_as_it_was_finished

    @rule(who=PICK)
    def close_a_raters_phase(self, who):
        rater = pick(self.study.raters, who)
        if self.deviate(f"{rater.api}/close-phase"):
            self.closed_for(rater)

    @rule(who=PICK, days=st.sampled_from([0, 14]))
    def shorten_a_washout(self, who, days):
        rater = pick(self.study.raters, who)
        if self.deviate(f"{rater.api}/shorten-washout", days=days):
            awaited = min(cell["place"] for cell in self.board_row(rater)["phases"] if cell["stage"] != "closed")
            self.sights.setdefault(rater.code, Sight()).shortened_to[awaited] = days

    @rule(which=PICK)
    def reopen_a_read(self, which):
        read = pick(list(self.reads.values()), which)
        if self.deviate(f"{read.rater.api}/reopen", read_ids=[read.id]):
            assert read.kind == "marking" or not read.is_finished
            read.is_finished = False
            shortened_to = self.sights.setdefault(read.rater.code, Sight()).shortened_to
            shortened_to.pop(read.place + 1, None)
            assert self.open(read)

    @rule(change=st.sampled_from(["add case", "exclude case", "add rater", "withdraw", "close study"]), number=PICK)
    def change_the_study(self, change, number):
        study = self.study
        if change == "add case" and len(study.cases) < len(self.cases):
            if self.deviate(f"{study.api}/cases", case_ids=[self.cases[-1].id]):
                study.cases = self.cases
        elif change == "exclude case":
            case = pick(study.cases, number)
            if self.deviate(f"{study.api}/cases/{case.id}/exclude"):
                self.excluded.add(case.name)
        elif change == "add rater" and len(study.raters) < self.most_raters and not self.is_closed:
            study.add_rater(make_person(f"late.study{study.id}@example.org"))
            self.deviations += 1
        elif change == "withdraw":
            rater = pick(study.raters, number)
            if self.deviate(f"{rater.api}/withdraw"):
                self.withdrawn.add(rater.code)
                self.closed_for(rater)
        elif change == "close study" and number > 6:
            self.is_closed |= self.organiser.post(f"{study.api}/close").is_success
            self.closed_for(*study.raters)

    def stains(self, read, client):
        """What the tile route would serve, without its two seconds of grace."""
        cookies = f"{COOKIE}={client.cookies[COOKIE]}".encode()
        try:
            return set(client.portal.call(permitted_pyramids, cookies, read.url.split("/")[-1]))
        except Refusal:
            return set()

    @invariant()
    def tiles_go_only_where_the_rules_allow(self):
        for read in self.reads.values():
            if stains := self.stains(read, read.rater):
                self.served(read)
                assert not read.is_finished or read.kind == "practice"
                assert ("phh3" in stains) == self.shows_phh3[read.phase]
                assert not any(self.stains(read, other) for other in self.study.raters if other is not read.rater)

    def teardown(self):
        """Rules 2, 6 and 8, on what is left at the end."""
        if not self.reads:
            return
        audit = self.organiser.ok("GET", f"{self.study.api}/audit?deviations_only=true&limit=1000")["items"]
        assert len(audit) == self.deviations
        for rater in self.study.raters:
            records = {record["id"]: record for record in rater.records()}
            assert len({record["alias"] for record in records.values()}) == len(records)
            assert all(
                records[read.id]["marks"] == len(read.marks) for read in self.reads.values() if read.rater is rater
            )
        counts = {}
        export = self.organiser.get(f"{self.study.api}/annotations?format=csv").content.decode("utf-8-sig")
        for row in csv.DictReader(io.StringIO(export)):
            key = (row["rater"], row["phase"], row["case"])
            counts[key] = counts.get(key, 0) + bool(row["x"])
        assert counts == {(read.rater.code, read.phase, read.case): len(read.marks) for read in self.counted("marking")}

    def counted(self, kind):
        finished = [read for read in self.reads.values() if read.is_finished and read.kind == kind]
        return [read for read in finished if read.case not in self.excluded]
