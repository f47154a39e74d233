import re

import numpy as np
import pytest
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa, to_table

from mitostudy.reading import candidates
from mitostudy.reading.verdicts import decide
from support.cases import make_cases
from support.clients import make_person
from support.models import detected, stand_in_model
from support.studies import REASON, add, make_review, make_study, remove, verdict
from transfer.importing import Draft

# Each candidate's x says who accepts it: the first rater where x // 50 has its bit 0, and so on.
POINTS = [[(50 * bits + 10, 100) for bits in range(8)], [(50 * bits + 10, 200) for bits in (0, 0.2, 1, 3, 7, 7.2)], []]
EVERY = [point for own in POINTS for point in own]


def accepts(number):
    return lambda point: bool(int(point[0] // 50) >> number & 1)


MAJORITY = sorted(point for point in EVERY if sum(accepts(number)(point) for number in range(3)) >= 2)
TABLE = np.array([[accepts(number)(point) for number in range(3)] for point in EVERY], int)


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def cases(organiser):
    return make_cases(organiser.person, 3, phh3=False, size=(420, 300))


def outcome(study, position=0):
    return study.organiser.ok("GET", study.review_api(position))


def frozen(study, name="Accepted"):
    """The label set, and its points."""
    made = study.organiser.ok("POST", f"{study.review_api()}/label-set", {"name": name})
    points = study.organiser.ok("GET", f"/api/v1/label-sets/{made['id']}/points")["items"]
    return made, sorted((point["x"], point["y"]) for point in points)


@pytest.mark.parametrize(
    ("panel", "accepted", "rejected", "undecided"),
    [
        (2, [(2, 0)], [(1, 1), (0, 1)], [(1, 0), (0, 0)]),
        (3, [(2, 0), (2, 1)], [(0, 2), (1, 2)], [(1, 1), (1, 0), (0, 1)]),
        (4, [(3, 1)], [(2, 2), (0, 2)], [(2, 1)]),
        (5, [(3, 0), (3, 2)], [(2, 3)], [(2, 2), (2, 0)]),
    ],
)
def test_a_majority_accepts_and_a_missing_verdict_is_no_rejection(panel, accepted, rejected, undecided):
    for decision, votes in (("accepted", accepted), ("rejected", rejected), ("undecided", undecided)):
        assert {decide(*each, panel) for each in votes} == {decision}


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_two_of_three_make_the_label_set_and_the_kappas_match_statsmodels(organiser, cases):
    study = make_review(organiser, cases, POINTS)
    assert organiser.refused("POST", f"{study.review_api()}/label-set", {"name": "Early"})["status"] == 409
    orders = [rater.judge_all(accepts(number), finish=number < 2) for number, rater in enumerate(study.raters)]
    assert [sorted(order) for order in orders] == [sorted(EVERY)] * 3
    assert len({tuple(order) for order in [*orders, EVERY]}) > 2
    assert "only once you finish" in study.raters[2].html(study.raters[2].list_url)
    assert outcome(study)["undecided"] == 5, "verdicts count once their read is finished"
    # Every candidate has its verdict, so closing the phase loses none.
    organiser.ok("POST", f"{study.raters[2].api}/close-phase", REASON)

    result = outcome(study)
    assert (result["accepted"], result["rejected"], result["undecided"]) == (7, 7, 0)
    assert [(one["statistic"], one["value"]) for one in result["kappas"]] == [
        ("fleiss", pytest.approx(fleiss_kappa(aggregate_raters(TABLE)[0]))),
        *(
            ("cohen", pytest.approx(cohens_kappa(to_table(TABLE[:, pair])[0]).kappa))
            for pair in ([0, 1], [0, 2], [1, 2])
        ),
    ]
    made, points = frozen(study)
    assert (made["origin"], made["n_cases"], points) == ("review", 3, MAJORITY)
    listed = organiser.ok("GET", f"{study.review_api()}/candidates?limit=2")["items"]
    rejection = "Not a mitotic figure"
    assert listed[1]["verdicts"] == {"R01": "Mitotic figure", "R02": rejection, "R03": rejection}
    assert "Fleiss" in organiser.html(f"{study.url}/phases/0/review")
    assert "14 of 14 candidates" in organiser.html(study.url)
    assert "Verdicts" in organiser.html(study.raters[0].api.removeprefix("/api/v1"))
    results = organiser.html(f"{study.url}/results")
    assert "/phases/0/review" in results and "No results" not in results
    assert "Mitotic figure" not in organiser.get(f"{study.api}/annotations?format=csv").text


def test_the_third_rater_gets_only_the_disagreements_and_cannot_tell(organiser, cases):
    study = make_review(organiser, cases, POINTS, tie_break=True)
    first, second, third = study.raters
    waiting = third.html(third.list_url)
    assert "once its candidates are ready" in waiting
    first.judge_all(accepts(0))
    assert third.html(third.list_url) == waiting
    assert third.get(f"{third.list_url}/phase.ics").status_code == 404, "its date would be the first rater's end"
    page = second.open(second.to_judge()[0])
    second.judge_all(accepts(1))

    own_page = third.open(third.to_judge()[0])
    assert {key for key in page if own_page[key] != page[key]} == {"person", "csrf", "reads", "total"}
    ids = [[one["id"] for one in third.candidates(read)] for read in third.to_judge()]
    assert all(own == [f"{place:06}" for place in range(len(own))] for own in ids), "gaps would tell what is left out"
    assert sorted(third.judge_all(accepts(2))) == sorted(
        point for point in EVERY if accepts(0)(point) != accepts(1)(point)
    )
    assert frozen(study)[1] == MAJORITY
    [kappa] = outcome(study)["kappas"]
    assert (kappa["raters"], kappa["items"]) == (["R01", "R02"], len(EVERY))
    assert kappa["value"] == pytest.approx(cohens_kappa(to_table(TABLE[:, :2])[0]).kappa)


@pytest.mark.parametrize("tie_break", [False, True])
def test_what_a_rater_leaves_undone_is_undecided_until_another_takes_their_place(organiser, cases, tie_break):
    study = make_review(organiser, cases, [POINTS[0], [(10, 200), (370, 200)]], tie_break=tie_break)
    first, second, third = study.raters
    first.judge_all(accepts(0))
    begun = second.to_judge()[0]
    second.save(begun, verdict(second.candidates(begun)[0], True))
    organiser.ok("POST", f"{second.api}/close-phase", REASON)
    assert len(third.judge_all(accepts(2))) == 10
    reopening = {"read_ids": [second.records()[0]["id"]]} | REASON
    assert organiser.post(f"{second.api}/reopen", json=reopening).is_success != tie_break
    organiser.ok("POST", f"{second.api}/withdraw", REASON)

    assert outcome(study)["undecided"] == 4
    made, points = frozen(study, "Partial")
    assert (made["n_cases"], points) == (1, [(370, 200)])
    assert cases[0].name in made["description"] and cases[2].name in made["description"]
    fourth = study.add_rater(make_person("fourth@example.org"))
    assert len(fourth.judge_all(accepts(1))) == (4 if tie_break else 10)
    assert frozen(study)[1] == sorted([(370, 200), *(point for point in MAJORITY if point[1] == 100)])


def test_the_panel_keeps_its_size_so_a_later_rater_only_fills_an_empty_seat(organiser, cases):
    study = make_review(organiser, cases, [[(10, 10)], [(20, 20)]])
    first, second, third = study.raters
    first.judge_all(lambda _: True)
    second.judge_all(lambda _: False)
    read = third.to_judge()[0]
    [own] = third.candidates(read)
    third.save(read, verdict(own, True))
    organiser.ok("POST", f"{third.api}/close-phase", REASON)
    assert "No rater is left" in organiser.html(f"{study.url}/phases/0/review")

    study.add_rater(make_person("fourth@example.org")).judge_all(lambda _: False)
    result = outcome(study)
    assert (result["accepted"], result["rejected"], result["undecided"]) == (1, 1, 0)
    made, points = frozen(study)
    assert points == [(own["x"], own["y"])] and "panel of 3" in made["description"]


def test_an_import_that_pools_people_gives_one_candidate_a_cell(organiser, cases, monkeypatch):
    study = make_study(organiser, cases[:2], 2, template="review", launch=False)
    marks = [("A", 100, 100, 0.5), ("B", 106, 104, 0.75), ("B", 200, 100, 0.25)]
    rows = "".join(f"{cases[0].name},{rater},{x},{y},{score}\n" for rater, x, y, score in marks)
    made = Draft(organiser, {"marks.csv": "case,rater,x,y,score\n" + rows}).choose(kind="candidates").accept()
    url, source = f"{study.review_api()}/candidates", {"label_set_id": int(made.split("/")[-1])}
    organiser.ok("PUT", url, source)
    listed = [(one["x"], one["y"], one["score"]) for one in organiser.ok("GET", url)["items"]]
    assert listed == [(103, 102, 0.75), (200, 100, 0.25)]

    monkeypatch.setattr(candidates, "MOST_IN_A_CASE", 2)
    assert f"3 points on {cases[0].name}" in organiser.refused("PUT", url, source)["message"]
    organiser.ok("DELETE", f"{study.api}/cases/{cases[0].id}")
    assert "has a candidate" in organiser.refused("POST", f"{study.api}/launch")["message"]


def test_a_rater_learns_only_where_a_candidate_is_and_judges_only_those(organiser, time):
    [case] = make_cases(organiser.person, 1)
    study = make_study(organiser, [case], 2, template="review", launch=False)
    assert "Draw the candidates" in organiser.refused("POST", f"{study.api}/launch")["message"]
    found = [(100.375, 50.625, 0.987), (200.5, 60.5, 0.654), (300, 70, 0.2)]
    detection = organiser.ok("GET", detected(organiser, stand_in_model(organiser.person), {case.id: found}))
    source = {"label_set_id": detection["id"]}
    organiser.ok("PUT", f"{study.review_api()}/candidates", source)
    assert "review.js" in organiser.html(f"{study.url}/preview/0")
    study.launch()
    rater, other = study.raters
    [read] = rater.to_judge()
    assert organiser.refused("PUT", f"{study.review_api()}/candidates", source | REASON)["status"] == 409

    sent = rater.html(rater.list_url) + rater.html(read) + rater.post(f"{read}/candidates").text
    assert not re.search(r"Secret|Stand-in|\.987|\.375|score", sent)
    one, two = sorted(rater.candidates(read), key=lambda candidate: candidate["x"])
    assert (one["x"], one["y"], two["x"]) == (100, 50, 200)
    tiles = [
        (client, f"{read}/tiles/{stain}/0/0_0.jpg") for client, stain in ((rater, "he"), (rater, "phh3"), (other, "he"))
    ]
    assert [client.get(url).status_code for client, url in tiles] == [200, 404, 404]

    events = [
        add(100, 50),
        add(101, 50, 0, one["id"]),
        add(100, 50, 2, one["id"]),
        verdict(one, True),
        remove(one["id"]),
    ]
    assert list(rater.save(read, *events)["outcomes"].values()) == ["refused"] * 3 + ["saved"] * 2
    rater.save(read, verdict(two, False))
    assert rater.refused("POST", f"{read}/finish", {"marks": rater.marks(read)})["code"] == "unjudged"
    rater.save(read, verdict(one, False))
    rater.finish(read)
    time.advance(seconds=3)
    assert (rater.post(f"{read}/candidates").status_code, rater.get(tiles[0][1]).status_code) == (409, 404)
    assert rater.refused("POST", f"{read}/revise")["status"] == 409


def test_earlier_marks_give_one_candidate_a_cell_and_crops_count_for_the_washout(organiser, cases, time):
    study = make_study(organiser, cases[:1], 2, launch=False)
    marking = study.protocol()["phases"][0] | {"washout_days": 10}
    review = organiser.ok("GET", "/api/v1/templates")["review"]["protocol"]["phases"][0] | {"washout_days": 10}
    study.change_protocol(phases=[marking, review, marking | {"name": "Again"}])
    study.launch()
    first, second = study.raters
    first.read_all(lambda _: [(100, 100), (110, 100), (300, 200)])
    second.read_all(lambda _: [(98, 104), (200, 200)])
    study.wait(time, days=9)
    assert "Draw the candidates" in organiser.html(study.url)
    assert organiser.refused("PUT", f"{study.review_api(1)}/candidates", {"phases": ["Again"]})["field"] == "phases"
    organiser.ok("PUT", f"{study.review_api(1)}/candidates", {"phases": ["H&E"]})
    assert not first.to_judge()
    study.wait(time, days=5)
    assert sorted(first.judge_all(lambda _: True)) == [(99, 102), (110, 100), (200, 200), (300, 200)]
    study.wait(time, days=9.9)
    assert not first.to_do()
    study.wait(time, days=0.1)
    assert first.to_do()


def test_a_protocol_with_a_review_is_checked_and_travels_as_a_file(organiser, cases):
    study = make_review(organiser, cases[:1], POINTS, tie_break=True)
    [review] = study.protocol()["phases"]
    file = {"file": organiser.get(f"{study.api}/protocol/file").content}
    copy = organiser.ok("POST", "/api/v1/studies/from-file", data={"title": "Copy"}, files=file)
    draft = f"/api/v1/studies/{copy['id']}/protocol"
    assert organiser.ok("GET", draft) == study.protocol()
    for change, field in [
        ({"labels": review["labels"][:1]}, "labels.0.counts"),
        ({"practice": "optional"}, "practice"),
        ({"kind": "marking"}, "tie_break"),
        ({"kind": "practice"}, "kind"),
    ]:
        assert organiser.refused("PUT", draft, {"phases": [review | change]})["field"] == f"phases.0.{field}"
    both = {"phases": [review, review | {"name": "Second"}], "crossover": True}
    assert "crossover" in organiser.refused("PUT", draft, both)["message"]
    swapped = [label | {"counts": not label["counts"]} for label in review["labels"]]
    for change in ({"tie_break": False}, {"labels": swapped}):
        assert (
            organiser.refused("PUT", f"{study.api}/protocol", {"phases": [review | change]} | REASON)["status"] == 409
        )
