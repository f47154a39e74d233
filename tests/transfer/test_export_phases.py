import pytest

from results.hand_worked import HE
from support.cases import make_cases
from support.studies import add, make_review, make_study
from transfer.exporting import rows_of


@pytest.fixture
def database_kind():
    return "sqlite"


def test_practice_marks_come_only_when_asked_for_and_reach_no_result(organiser):
    own, practised = make_cases(organiser.person, 2, size=(320, 320), names=["Own", "Practised"])
    study = make_study(organiser, [own], raters=1, launch=False, each_phase={"practice": "optional"})
    study.add_practice(practised, [(50, 50, "Mitotic figure")], position=0)
    study.launch()
    [rater] = study.raters
    [read] = rater.to_practise()
    rater.open(read), rater.save(read, add(55, 55)), rater.finish(read)

    assert "/analyses/" not in organiser.html(f"{study.url}/results")
    assert organiser.refused("POST", f"{study.api}/label-sets", {"name": "None yet", "phase": HE})["field"] == "phase"
    rater.read_all()
    for table in ("annotations", "consensus", "events"):
        assert rows_of(organiser, f"{study.api}/{table}", "case", "x") == [("Own", "100.0")]
    for table in ("annotations", "events"):
        assert rows_of(organiser, f"{study.api}/{table}", "case", "x", practice=True) == [("Practised", "55.0")]
    assert rows_of(organiser, f"{study.api}/reads", "phase_kind", practice=True) == [("practice",)]


def test_verdicts_are_a_table_of_their_own_and_no_marks(organiser):
    study = make_review(organiser, make_cases(organiser.person, 1, size=(320, 320)), [[(10.5, 10), (200, 200)]])
    first, second, unfinished = study.raters
    first.judge_all(lambda xy: True), second.judge_all(lambda xy: xy[0] < 100)
    unfinished.judge_all(lambda xy: True, finish=False)

    assert rows_of(organiser, f"{study.api}/verdicts", "rater", "x", "label", "accepts") == [
        ("R01", "10.5", "Mitotic figure", "true"),
        ("R01", "200.0", "Mitotic figure", "true"),
        ("R02", "10.5", "Mitotic figure", "true"),
        ("R02", "200.0", "Not a mitotic figure", "false"),
    ]
    for table in ("annotations", "consensus"):
        assert rows_of(organiser, f"{study.api}/{table}", "x") == []
    assert "/analyses/" not in organiser.html(f"{study.url}/results")
    assert 'value="verdicts"' in organiser.html(f"{study.url}/export")
