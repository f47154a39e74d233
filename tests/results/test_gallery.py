import pytest

from mitostudy.results import pages
from results.hand_worked import HE, PHH3, analysed, both_phases
from support.cases import make_cases


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_the_gallery_finds_the_disputed_gained_and_lost_cells(organiser, time, monkeypatch):
    study = both_phases(organiser, time)
    url = analysed(study)

    def cells(query):
        items = organiser.ok("GET", f"{url}/clusters?{query}")["items"]
        return [(round(one["x"], -1), round(one["y"], -1), [p["votes"] for p in one["phases"]]) for one in items]

    gained, lost, stray = (500, 300, [1, 3]), (300, 100, [2, 0]), (50, 60, [1, 0])
    assert (cells("show=gained"), cells("show=lost")) == ([gained], [lost])
    assert cells("phases=1-2&show=disputed") == [lost, gained, stray]
    assert cells(f"phases=1-2&case_id={study.cases[1].id}") == [stray]
    assert cells("phases=2") == [(100, 100, [3]), (500, 300, [3])]

    monkeypatch.setattr(pages, "CROPS_ON_A_PAGE", 2)
    gallery = f"{study.url}/results/{url.split('/')[-1]}/gallery"
    queries = ("", "page=2", "page=99", "show=lost", "phases=2", "phases=2&show=all", "phases=7-9&case_id=999")
    assert [organiser.html(f"{gallery}?{query}").count("data-case=") for query in queries] == [2, 1, 1, 1, 0, 2, 0]


def test_a_case_comes_with_every_raters_marks_and_the_consensus(organiser, time):
    study = both_phases(organiser, time)
    url = analysed(study, labels=["Mitotic figure", "PHH3 only"])
    alpha, beta = (organiser.ok("GET", f"{url}/cases/{case.id}")["phases"] for case in study.cases)

    assert [phase["name"] for phase in alpha] == [HE, PHH3]
    assert alpha[0]["consensus"] == [{"x": 100, "y": 100, "votes": 3}, {"x": 301.5, "y": 100, "votes": 2}]
    assert alpha[1]["consensus"] == [{"x": 200, "y": 400, "votes": 2}]
    assert [label["counts"] for label in alpha[1]["labels"]] == [False, False, True]
    assert beta[0]["marks"] == {"R01": [], "R02": [], "R03": [{"x": 50.25, "y": 60.5, "label": 0}]}
    [outside] = make_cases(organiser.person, 1)
    assert organiser.refused("GET", f"{url}/cases/{outside.id}")["status"] == 404
