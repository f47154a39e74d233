import pytest

from results.hand_worked import HE, PHH3, analysed, both_phases, first_phase, frozen, result_of
from support.clients import run_jobs
from support.studies import REASON, add, make_study


def points(study, label_set):
    items = study.organiser.ok("GET", f"/api/v1/label-sets/{label_set['id']}/points")["items"]
    return [(point["x"], point["y"], point["label"]) for point in items]


def test_a_label_set_is_a_consensus_at_some_k_or_one_raters_marks(organiser, time):
    study = both_phases(organiser, time)
    figure = "Mitotic figure"

    assert points(study, frozen(study, "Usual")) == [(100, 100, figure), (301.5, 100, figure)]
    assert points(study, frozen(study, "All three", min_raters=3)) == [(100, 100, figure)]
    assert points(study, frozen(study, "Brown", phase=PHH3, labels=["PHH3 only"])) == [(200, 400, figure)]
    own = frozen(study, "Second", phase=PHH3, rater="R02")
    assert points(study, own) == [(100, 103, "H&E only"), (500, 303, "H&E and PHH3")]
    assert (own["origin"], own["state"], own["n_cases"]) == ("rater", "frozen", 2)


def test_a_case_outside_a_label_set_is_not_a_negative_and_later_marks_do_not_enter_it(organiser):
    study = make_study(organiser, cases=2, raters=2)
    expert, rater = study.raters
    first, second = expert.to_do()
    expert.open(first), expert.save(first, add(100, 100)), expert.finish(first)
    label_set = frozen(study, "Expert", rater="R01")
    expert.open(second), expert.save(second, add(400, 400)), expert.finish(second)
    rater.read_all(lambda case: [(100, 100), (200, 200)])

    result = result_of(study, label_set_id=label_set["id"])
    [against] = result["phases"][HE]["references"]
    assert (against["raters"]["R02"]["precision"], against["raters"]["R02"]["recall"]) == (0.5, 1)
    assert (against["name"], against["points"], len(against["cases_outside"])) == ("Expert", 1, 1)
    assert label_set["digest"] in result["notes"][-1] and "own marks" in result["notes"][-1]


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_a_label_set_is_deleted_only_when_no_analysis_uses_it(organiser):
    study = first_phase(organiser)
    label_set = frozen(study, "Consensus")
    url, analysis = f"/api/v1/label-sets/{label_set['id']}", analysed(study, label_set_id=label_set["id"])

    assert organiser.refused("POST", f"{study.api}/label-sets", {"name": "Consensus", "phase": HE})["field"] == "name"
    assert organiser.refused("DELETE", url)["status"] == 409
    organiser.ok("DELETE", analysis)
    organiser.ok("DELETE", url)
    assert organiser.ok("GET", "/api/v1/label-sets")["items"] == []


def test_a_label_set_that_cannot_be_made_or_used_is_refused_with_the_reason(organiser):
    study = first_phase(organiser)
    for field, wrong in [
        ("phase", {"phase": "Third"}),
        ("phase", {"phase": PHH3}),
        ("rater", {"rater": "R09"}),
        ("min_raters", {"min_raters": 4}),
        ("min_raters", {"rater": "R01", "min_raters": 2}),
        ("labels", {"labels": ["PHH3 only"]}),
    ]:
        assert (
            organiser.refused("POST", f"{study.api}/label-sets", {"name": "A", "phase": HE} | wrong)["field"] == field
        )

    reference = {"label_set_id": organiser.ok("POST", f"{study.api}/label-sets", {"name": "A", "phase": HE})["id"]}
    assert "still being made" in organiser.refused("POST", f"{study.api}/analyses", reference)["message"]
    run_jobs()
    other = make_study(organiser, cases=1, raters=0, launch=False)
    assert "none of this study's cases" in organiser.refused("POST", f"{other.api}/analyses", reference)["message"]


def test_a_label_set_whose_reads_are_gone_before_the_worker_comes_fails_plainly(organiser):
    study = make_study(organiser, cases=1, raters=1)
    [rater] = study.raters
    rater.read_all()
    asked = organiser.ok("POST", f"{study.api}/label-sets", {"name": "Late", "phase": HE})
    organiser.ok("POST", f"{rater.api}/reopen", {"read_ids": [rater.records()[0]["id"]]} | REASON)
    run_jobs()
    assert "would have no case" in organiser.html(f"/label-sets/{asked['id']}")
