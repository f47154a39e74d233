"""The state machine of `machine`, on studies of marking alone, with practice, and with a candidate review."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule, run_state_machine_as_test
from sqlalchemy import select

from mitostudy.core.database import transaction
from mitostudy.reading.tables import Read
from reading.machine import DAYS, PICK, WASHOUT_DAYS, StudyMachine, pick
from support.cases import make_cases
from support.models import label_set
from support.studies import make_study, remove, verdict

# The first example takes the first value.
EITHER = st.sampled_from([True, False])


class PracticeMachine(StudyMachine):
    def __init__(self, organiser, cases, time):
        super().__init__(organiser, cases[:3], time)
        self.practice_case, self.attending, self.past_the_gate = cases[3], set(), set()

    @initialize(gate=st.sampled_from(["required", "attendance"]), days=DAYS)
    def launch(self, gate, days):
        self.gate, self.study = gate, make_study(self.organiser, self.cases[:2], raters=2, launch=False)
        first, second = self.study.protocol()["phases"]
        self.study.change_protocol(phases=[first, second | {"practice": gate}])
        self.study.add_practice(self.practice_case, [(123.456, 50, "H&E only")])
        self.study.launch()
        self.begin(days)
        self.try_the_newest_read(0)

    def served(self, read):
        own = [one for one in self.reads.values() if one.rater is read.rater]
        if read.kind == "practice":
            assert self.may_read(read)
            assert not any(self.stains(one, one.rater) for one in own if one.place < read.place)
            return
        if read.place == 2 and read.rater.code not in self.past_the_gate:
            has_practised = any(one.kind == "practice" and one.is_finished for one in own)
            assert has_practised if self.gate == "required" else read.rater.code in self.attending
            self.past_the_gate.add(read.rater.code)
        super().served(read)

    @rule(who=PICK, attended=st.booleans())
    def tick_attendance(self, who, attended):
        rater = pick(self.study.raters, who)
        url = f"{self.study.api}/phases/1/practice/attendance/{rater.api.split('/')[-1]}"
        if self.organiser.put(url, json={"attended": attended}).is_success:
            (self.attending.add if attended else self.attending.discard)(rater.code)
        self.try_the_newest_read(who)

    @invariant()
    def a_reference_follows_only_a_finished_read(self):
        for read in self.reads.values():
            if read.kind == "practice" and "123.456" in read.rater.get(f"{read.url}/feedback").text:
                assert read.is_finished
                self.served(read)


class ReviewMachine(StudyMachine):
    """A review, then marking. Each case has two candidates, whose x tells them from all others."""

    @initialize(tie_break=EITHER, two_are_through=EITHER, days=DAYS)
    def launch(self, tie_break, two_are_through, days):
        self.tie_break, self.offers, self.verdicts = tie_break, {}, {}
        study = self.study = make_study(self.organiser, self.cases[:2], raters=3, template="review", launch=False)
        [review] = study.protocol()["phases"]
        marking = review | {"name": "Marking", "kind": "marking", "washout_days": WASHOUT_DAYS}
        study.change_protocol(phases=[review | {"tie_break": tie_break}, marking])
        self.xs = {case.name: (10 + number, 20 + number) for number, case in enumerate(study.cases)}
        points = {case.id: [(x, 10) for x in self.xs[case.name]] for case in study.cases}
        source = label_set(self.organiser.person, f"Candidates {study.id}", points)
        self.organiser.ok("PUT", f"{study.review_api()}/candidates", {"label_set_id": source})
        study.launch()
        self.begin(days)
        self.look_at_the_list(2)
        if two_are_through:
            self.read_all_that_is_offered(1, closes=True, then_days=0)
            self.look_at_the_list(2)

    def votes(self, x, before="S"):
        """Of the raters whose codes sort before `before`."""
        reads = [read for read in self.counted("review") if read.rater.code < before]
        return Counter(self.verdicts[read.url, x] for read in reads if (read.url, x) in self.verdicts)

    def check_the_list(self, rater, page):
        super().check_the_list(rater, page)
        if "judged" not in page:
            return
        urls, records = rater.to_judge(), {record["id"]: record for record in rater.records()}
        for url in [url for url in urls if url not in self.reads]:
            with transaction(writes=False) as db:
                self.learn_of(rater, url, records[db.scalar(select(Read.id).where(Read.token == url.split("/")[-1]))])
            self.offers[url] = rater.candidates(url)
            self.check_the_offers(self.reads[url])

    def check_the_offers(self, read):
        owed = self.xs[read.case]
        if self.tie_break and read.rater.code > "R02":
            owed = [x for x in owed if max(self.votes(x, read.rater.code).values(), default=0) < 2]
            earlier = [
                one for one in self.study.raters if one.code < read.rater.code and one.code not in self.withdrawn
            ]
            assert all(self.board_row(one)["phases"][0]["stage"] == "closed" for one in earlier)
        assert sorted(offer["x"] for offer in self.offers[read.url]) == sorted(owed)

    def unjudged(self, read):
        return [offer for offer in self.offers.get(read.url, ()) if offer["id"] not in read.marks]

    def new_mark(self, read):
        if read.kind != "review":
            return super().new_mark(read)
        if not self.unjudged(read):
            return remove(max(read.marks))
        offer = self.unjudged(read)[0]
        # All accept the candidates from 20 on. On the others, every second rater disagrees.
        self.verdicts[read.url, offer["x"]] = offer["x"] >= 20 or int(read.rater.code[1:]) % 2 == 1
        return verdict(offer, self.verdicts[read.url, offer["x"]])

    def send(self, read, event):
        super().send(read, event)
        if read.kind == "review" and read.sent[-1][1] == "saved":
            read.is_as_it_was_finished = not self.unjudged(read)

    def finish(self, read):
        if self.unjudged(read):
            assert not read.rater.post(f"{read.url}/finish", json={"marks": []}).is_success
        for _ in self.unjudged(read) if self.stains(read, read.rater) else ():
            self.send(read, self.new_mark(read))
        super().finish(read)

    def teardown(self):
        super().teardown()
        for candidate in (
            self.organiser.ok("GET", f"{self.study.review_api()}/candidates")["items"] if self.reads else ()
        ):
            votes = self.votes(candidate["x"])
            assert Counter(label == "Mitotic figure" for label in candidate["verdicts"].values()) == votes
            # A fourth rater has no more than an empty seat.
            seated = Counter(label == "Mitotic figure" for label in list(candidate["verdicts"].values())[:3])
            majority = "accepted" if seated[True] >= 2 else "rejected" if seated[False] >= 2 else "undecided"
            assert candidate["decision"] in (majority, "undecided" if "R04" in candidate["verdicts"] else majority)


@pytest.mark.parametrize("database_kind", ["sqlite"])
@pytest.mark.parametrize(
    ("machine", "cases", "examples", "steps"),
    [(StudyMachine, 3, 12, 25), (PracticeMachine, 4, 4, 14), (ReviewMachine, 3, 4, 14)],
)
def test_no_order_of_events_breaks_a_rule(organiser, time, machine, cases, examples, steps):
    cases = make_cases(organiser.person, cases)
    limits = settings(
        max_examples=examples,
        stateful_step_count=steps,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: machine(organiser, cases, time), settings=limits)
