"""Studies and raters, driven through the routes as their users drive them."""

import json
import re
import uuid
from dataclasses import dataclass, field

from support.cases import make_cases
from support.clients import Client, make_person
from support.models import label_set

REASON = {"reason": "As the test says"}


def add(x, y, label=0, mark_id=None):
    return {
        "id": str(uuid.uuid4()),
        "op": "add",
        "mark_id": mark_id or str(uuid.uuid4()),
        "x": x,
        "y": y,
        "label": label,
    }


def verdict(candidate, accepts):
    return add(candidate["x"], candidate["y"], 0 if accepts else 1, candidate["id"])


def relabel(mark_id, label):
    return {"id": str(uuid.uuid4()), "op": "relabel", "mark_id": mark_id, "label": label}


def remove(mark_id):
    return {"id": str(uuid.uuid4()), "op": "remove", "mark_id": mark_id}


class Rater(Client):
    """A read is named by its address, "/read/TOKEN"."""

    def __init__(self, person, study, member):
        super().__init__(person)
        self.study = study
        self.code = member["code"]
        self.list_url = f"{study.url}/reading"
        self.api = f"{study.api}/members/{member['id']}"

    def to_do(self):
        """The reads that the list offers, in its order."""
        return re.findall(r'<th scope="row"><a href="(/read/\w+)"', self.html(self.list_url))

    def to_practise(self):
        return re.findall(r'<td><a href="(/read/\w+)"', self.html(self.list_url))

    def to_judge(self):
        """The reads of a review that are left, as its page is given them."""
        first = re.search(r'href="(/read/\w+)"', self.html(self.list_url))
        return self.open(first[1])["reads"] if first else []

    def candidates(self, read):
        return self.ok("POST", f"{read}/candidates")["candidates"]

    def judge_all(self, accepts, finish=True):
        """Gives each candidate's (x, y). `accepts` is given that too."""
        seen = []
        for read in self.to_judge():
            offered = self.candidates(read)
            self.save(read, *(verdict(one, accepts((one["x"], one["y"]))) for one in offered))
            seen += [(one["x"], one["y"]) for one in offered]
            if finish:
                self.finish(read)
        return seen

    def open(self, read):
        """The viewer's configuration."""
        return json.loads(re.search(r"<script[^>]*application/json[^>]*>(.*?)</script>", self.html(read), re.S)[1])

    def save(self, read, *events):
        return self.ok("POST", f"{read}/events", {"events": events})

    def marks(self, read):
        return self.ok("GET", f"{read}/state")["marks"]

    def finish(self, read, unreadable=False):
        return self.ok("POST", f"{read}/finish", {"marks": self.marks(read), "unreadable": unreadable})

    def finish_phase(self):
        self.ok("POST", f"{self.list_url}/finish")

    def read_all(self, points=lambda case: [(100, 100)], finish_phase=True):
        """Finish every read with the marks (x, y) or (x, y, label) that `points` gives for a case's name."""
        reads = self.to_do()
        for read in reads:
            alias = self.open(read)["alias"]
            case = next(record["case"] for record in self.records() if record["alias"] == alias)
            self.save(read, *(add(*point) for point in points(case)))
            self.finish(read)
        if finish_phase:
            self.finish_phase()
        return reads

    def records(self):
        """This rater's reads as the organiser sees them."""
        return self.study.organiser.ok("GET", f"{self.api}/reads?limit=1000")["items"]


@dataclass
class Study:
    organiser: Client
    id: int
    cases: list
    raters: list = field(default_factory=list)

    @property
    def url(self):
        return f"/studies/{self.id}"

    @property
    def api(self):
        return f"/api/v1{self.url}"

    def add_rater(self, person, consent=True):
        [member] = self.organiser.ok("POST", f"{self.api}/members", {"emails": [person.email]} | REASON)["items"]
        rater = Rater(person, self, member)
        # Where mail is set up, a link is shown only when it is asked for.
        link = member["link"] or self.organiser.ok("POST", f"{rater.api}/invitation")["link"]
        assert rater.post(link).status_code == 303
        if consent:
            rater.ok("POST", f"{rater.list_url}/consent", {"experience": "5 to 15 years", "agrees": True})
        self.raters.append(rater)
        return rater

    def protocol(self):
        return self.organiser.ok("GET", f"{self.api}/protocol")

    def change_protocol(self, each_phase=None, **changes):
        protocol = self.protocol() | changes
        protocol["phases"] = [phase | (each_phase or {}) for phase in protocol["phases"]]
        return self.organiser.ok("PUT", f"{self.api}/protocol", protocol | REASON)

    def add_practice(self, case, marks, position=1):
        """`marks` are the reference's (x, y, label's name)."""
        self.organiser.ok("POST", f"{self.api}/phases/{position}/practice/cases", {"case_ids": [case.id]} | REASON)
        reference = {"marks": [{"x": x, "y": y, "label": label} for x, y, label in marks]}
        self.organiser.ok("PUT", f"{self.api}/practice-cases/{case.id}/reference", reference)

    def review_api(self, position=0):
        return f"{self.api}/phases/{position}/review"

    def launch(self):
        self.organiser.ok("POST", f"{self.api}/launch")

    def wait(self, time, **span):
        """Move the clock, and sign everyone in again."""
        time.advance(**span)
        for client in (self.organiser, *self.raters):
            client.sign_in()


def make_study(
    organiser, cases=2, raters=1, *, template="paper", launch=True, each_phase=None, password=False, **protocol
):
    """`cases` is a number or a list from `make_cases`. `each_phase` and `protocol` change the template."""
    cases = make_cases(organiser.person, cases) if isinstance(cases, int) else cases
    made = organiser.ok("POST", "/api/v1/studies", {"title": "A study", "template": template})
    study = Study(organiser, made["id"], cases)
    if cases:
        organiser.ok("POST", f"{study.api}/cases", {"case_ids": [case.id for case in cases]})
    if each_phase or protocol:
        study.change_protocol(each_phase, **protocol)
    for number in range(1, raters + 1):
        study.add_rater(make_person(f"rater{number}.study{study.id}@example.org", password=password))
    if launch:
        study.launch()
    return study


def make_review(organiser, cases, points, raters=3, **phase):
    """A launched review. `points` holds the candidates' (x, y) for each of the cases."""
    study = make_study(organiser, cases, raters, template="review", launch=False, each_phase=phase)
    source = label_set(
        organiser.person, f"Candidates {study.id}", {case.id: own for case, own in zip(cases, points, strict=False)}
    )
    organiser.ok("PUT", f"{study.review_api()}/candidates", {"label_set_id": source})
    study.launch()
    return study
