import pytest

from mitostudy import agreement
from mitostudy.errors import InputError
from results.hand_worked import HE, analysed, first_phase
from support.clients import run_jobs
from support.studies import make_study


def share(study, shared=True):
    study.organiser.ok("PUT", f"{study.api}/sharing", {"shared": shared})


def close_and_share(study):
    study.organiser.ok("POST", f"{study.api}/close")
    share(study)
    run_jobs()


def test_a_rater_gets_their_own_results_only_once_the_study_is_closed_and_they_are_shared(organiser):
    study = first_phase(organiser)
    rater, url = study.raters[2], analysed(study)

    def answers():
        return {rater.get(f"{where}/my-results").status_code for where in (study.url, study.api)}

    assert organiser.refused("PUT", f"{study.api}/sharing", {"shared": True})["status"] == 409
    assert answers() == {404}
    organiser.ok("POST", f"{study.api}/close")
    assert answers() == {404}
    share(study)
    run_jobs()

    [phase] = rater.ok("GET", f"{study.api}/my-results")["phases"]
    assert phase == {
        "name": HE,
        "own": pytest.approx(
            {"cases": 2, "marks": 3, "figures": 2, "hits": 1, "f1": 0.4, "precision": 1 / 3, "recall": 0.5}
        ),
        "group": pytest.approx({"f1": 26 / 45, "precision": 4 / 9, "recall": 5 / 6}),
    }
    page = rater.html(f"{study.url}/my-results")
    assert "0.40" in page and not any(word in page for word in ("Alpha", "Beta", "R01", "R02"))
    for other in (f"{study.api}/analysis", f"{study.api}/annotations", f"{url}/files/report.html", f"{url}/clusters"):
        assert rater.refused("GET", other)["status"] == 404

    share(study, False)
    assert answers() == {404}


def test_a_mean_of_two_is_withheld_and_a_rater_without_reads_has_no_figures(organiser):
    study = make_study(organiser, cases=1, raters=3)
    for rater in study.raters[:2]:
        rater.read_all()
    close_and_share(study)

    [read], [unread] = (study.raters[place].ok("GET", f"{study.api}/my-results")["phases"] for place in (0, 2))
    assert (read["own"]["f1"], read["group"]["f1"], unread["own"]) == (1, None, None)
    assert "You have no figures here" in study.raters[2].html(f"{study.url}/my-results")


def test_a_rater_is_not_told_why_the_analysis_failed(organiser, monkeypatch):
    def refuse(*_):
        raise InputError("Case Alpha is odd.")

    monkeypatch.setattr(agreement, "analyze", refuse)
    study = first_phase(organiser)
    close_and_share(study)
    assert "Alpha" not in study.raters[0].refused("GET", f"{study.api}/my-results")["message"]
