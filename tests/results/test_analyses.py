import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from mitostudy import agreement
from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job, JobState
from mitostudy.errors import InputError
from mitostudy.results import analyses
from results.hand_worked import HE, PHH3, analysed, both_phases, first_phase, result_of
from support.clients import run_jobs
from support.processes import wait_until
from support.studies import REASON, add, make_study, remove


def queued():
    with transaction(writes=False) as db:
        return db.scalar(select(func.count()).where(Job.kind == analyses.ANALYSE, Job.state == JobState.QUEUED))


def test_the_scores_are_those_worked_by_hand(organiser, time):
    study = both_phases(organiser, time)
    phases = result_of(study)["phases"]

    # R01 and R02 meet the one figure of the others with two marks; R03 meets one of two with three.
    assert [own["f1"] for own in phases[HE]["raters"].values()] == pytest.approx([2 / 3, 2 / 3, 2 / 5])
    assert (phases[PHH3]["f1"]["mean"], phases[PHH3]["consensus_count"]) == (1, 2)
    assert phases[PHH3]["n_marks_not_counted"] == 2


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_a_script_gets_current_figures_or_is_told_to_ask_again(organiser):
    study = first_phase(organiser)
    url = f"{study.api}/analysis"

    for _ in range(2):
        answer = organiser.get(f"{url}?wait=0")
        assert (answer.status_code, answer.headers["retry-after"], queued()) == (202, "2", 1)
    run_jobs()
    assert organiser.ok("GET", url)["phases"][HE]["n_reads"] == 6
    assert not queued()

    organiser.ok("POST", f"{study.api}/cases/{study.cases[1].id}/exclude", REASON)
    with ThreadPoolExecutor(1) as script:
        waiting = script.submit(organiser.ok, "GET", url)
        wait_until(queued)
        run_jobs()
        assert waiting.result()["phases"][HE]["n_reads"] == 3


def test_a_result_says_what_has_made_it_stale(organiser, time):
    study = make_study(organiser, raters=2)
    first, second = study.raters
    read = first.read_all(finish_phase=False)[0]
    url = analysed(study)

    def changes():
        shown = organiser.ok("GET", url)
        assert shown["is_current"] == (not shown["changed"])
        assert ("out of date" in organiser.html(f"{study.url}/results")) == (not shown["is_current"])
        organiser.ok("POST", f"{url}/update")
        run_jobs()
        return shown["changed"]

    assert changes() == []
    unfinished = second.to_do()[0]
    second.open(unfinished)
    assert changes() == ["raters"]
    second.save(unfinished, add(5, 5))
    assert changes() == []
    second.finish(unfinished)
    assert changes() == ["marks"]

    # One mark is moved, so that every count stays as it was.
    first.ok("POST", f"{read}/revise")
    first.open(read)
    first.save(read, remove(first.marks(read)[0]["id"]), add(400, 400))
    first.finish(read)
    assert changes() == ["marks"]

    study.change_protocol(radius_um=6)
    assert changes() == ["protocol", "deviations"]
    assert organiser.ok("GET", f"{study.api}/analysis")["settings"]["radius_um"] == 6
    organiser.ok("POST", f"{study.api}/cases/{study.cases[0].id}/exclude", REASON)
    assert changes() == ["marks", "cases", "deviations"]


def test_marks_that_come_during_the_work_leave_its_result_stale(organiser, monkeypatch):
    study = make_study(organiser, cases=1, raters=2)
    study.raters[0].read_all()
    analyze = agreement.analyze

    def analyze_while_a_rater_finishes(*arguments):
        study.raters[1].read_all()
        return analyze(*arguments)

    monkeypatch.setattr(agreement, "analyze", analyze_while_a_rater_finishes)
    assert "marks" in organiser.ok("GET", analysed(study))["changed"]
    assert organiser.get(f"{study.api}/analysis?wait=0").status_code == 202


def test_the_report_tells_how_the_study_was_really_run(organiser, time):
    study = first_phase(organiser)
    early, leaver, exposed = study.raters
    organiser.ok("POST", f"{early.api}/shorten-washout", {"days": 10, "reason": "Leaves for <b>Oslo</b>"})
    organiser.ok("PUT", f"{exposed.api}/exposure", {"statement": "Signed out Alpha"})
    organiser.ok("POST", f"{leaver.api}/withdraw", REASON)
    study.wait(time, days=12)
    early.read_all()
    study.wait(time, days=20)
    exposed.read_all()

    context = result_of(study)["study"]
    washouts = [(own["rater"], round(own["days"]), own["planned_days"]) for own in context["washouts"]]
    assert washouts == [("R01", 12, 28), ("R03", 32, 28)]
    assert [own["reason"] for own in context["deviations"]] == ["Leaves for <b>Oslo</b>", REASON["reason"]]
    assert context["exposures"] == {"R03": "Signed out Alpha"}
    flow = dict(context["flow"])
    assert [flow[f"Raters with a finished read in {phase}"] for phase in (HE, PHH3)] == [3, 2]
    assert len(context["efforts"]) == 10
    assert "PHH3 overlay" in context["viewer_aids"][PHH3] and "PHH3 overlay" not in context["viewer_aids"][HE]
    page = organiser.html(f"{study.url}/results")
    assert "Leaves for &lt;b&gt;Oslo" in page and "cannot be told apart from practice" in page
    assert early.person.email not in page


def test_any_setting_but_the_protocols_is_exploratory(organiser):
    study = first_phase(organiser, min_raters=1)
    primary = analysed(study)
    as_in_protocol = {"radius_um": 7.5, "min_raters": 1, "labels": ["h&e only", "Mitotic figure", "H&E and PHH3"]}
    assert analysed(study, **as_in_protocol) == primary
    assert result_of(study)["role"] == "primary"

    for options in ({"radius_um": 5}, {"min_raters": "half"}, {"labels": ["Mitotic figure"]}, {"cutoff": 4}):
        url = analysed(study, **options)
        assert organiser.ok("GET", url)["role"] == result_of(study, **options)["role"] == "exploratory"
        assert "Exploratory analysis" in organiser.get(f"{url}/files/report.html").text
    assert result_of(study, min_raters="half")["phases"][HE]["cases"]["Alpha"]["k"] == 2

    organiser.ok("DELETE", url)
    assert len(organiser.ok("GET", f"{study.api}/analyses")["items"]) == 4
    assert organiser.refused("DELETE", primary)["status"] == 409
    for wrong in ({"labels": []}, {"labels": ["Apoptosis"]}, {"radius_um": 0}, {"cutoff": -1}, {"min_raters": 0}):
        assert organiser.refused("POST", f"{study.api}/analyses", wrong)["field"] == next(iter(wrong))


def test_an_analysis_whose_label_was_renamed_fails_and_does_not_count_nothing(organiser):
    study = first_phase(organiser)
    url = analysed(study, labels=["Mitotic figure"])
    protocol = study.protocol()
    protocol["phases"][0]["labels"][0]["name"] = "Mitosis"
    organiser.ok("PUT", f"{study.api}/protocol", protocol | REASON)
    organiser.ok("POST", f"{url}/update")
    run_jobs()
    shown = organiser.ok("GET", url)
    assert not shown["is_current"] and "no label “Mitotic figure”" in shown["error"]


def test_every_file_of_the_report_can_be_downloaded(organiser):
    url = analysed(first_phase(organiser)) + "/files"
    names = organiser.ok("GET", url)["items"]
    assert {"report.html", "tables.xlsx", "tables/summary.csv", "figures/scores.png"} <= set(names)
    for name in names:
        response = organiser.get(f"{url}/{name}")
        assert response.content and response.headers["content-disposition"].startswith("attachment")
    assert organiser.get(f"{url}/figures/scores.svg").headers["content-type"] == "image/svg+xml"
    assert [organiser.get(f"{url}/{name}").status_code for name in ("nothing.csv", "a%00b")] == [404, 404]


def test_a_failure_is_told_and_can_be_tried_again(organiser, monkeypatch):
    study = first_phase(organiser)

    def refuse(*_):
        raise InputError("There are too many raters.")

    with monkeypatch.context() as patch:
        patch.setattr(agreement, "analyze", refuse)
        url = analysed(study)
    assert "too many raters" in organiser.refused("GET", f"{study.api}/analysis")["message"]
    assert "too many raters" in organiser.html(f"{study.url}/results")
    organiser.ok("POST", f"{url}/update")
    run_jobs()
    assert organiser.ok("GET", f"{study.api}/analysis")["raters"] == ["R01", "R02", "R03"]


def test_the_first_visit_starts_the_analysis_and_it_can_be_cancelled(organiser):
    study = first_phase(organiser)
    assert "Waiting for a worker" in organiser.html(f"{study.url}/results")
    [analysis] = organiser.ok("GET", f"{study.api}/analyses")["items"]
    organiser.ok("POST", f"{study.api}/analyses/{analysis['id']}/cancel")
    assert "was cancelled" in organiser.html(f"{study.url}/results")
    assert "once the analysis is done" in organiser.html(f"{study.url}/results/{analysis['id']}/gallery")
    assert not queued()


def test_a_draft_an_unread_study_and_a_lone_rater_get_a_sensible_page(organiser):
    draft = make_study(organiser, cases=0, raters=0, launch=False)
    assert "once the study is launched" in organiser.html(f"{draft.url}/results")
    assert result_of(draft)["phases"] == {}
    organiser.ok("DELETE", draft.api)

    study = make_study(organiser, raters=1)
    assert "No rater has finished a case" in organiser.html(f"{study.url}/results")
    assert not queued()
    study.raters[0].read_all()
    analysed(study)
    assert "not defined, because no case was finished by two raters" in organiser.html(f"{study.url}/results")


def test_the_web_process_starts_without_what_computes_or_is_seldom_needed():
    heavy = {"scipy", "matplotlib", "cv2", "PIL", "tifffile", "xlsxwriter", "icalendar"}
    script = f"import sys, mitostudy.server, mitostudy.demo.visitors; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
