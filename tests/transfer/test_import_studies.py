"""Outside studies, and what holds for every import: all or nothing, and nothing twice."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from mitostudy import worker
from mitostudy.agreement.report import drawing
from mitostudy.core import jobs
from mitostudy.core.database import transaction
from mitostudy.core.mail import Mail
from mitostudy.labelsets.tables import LabelSet
from mitostudy.reading import notices
from mitostudy.reading.tables import Mark, MarkEvent, Read
from mitostudy.slides.tables import Case
from mitostudy.studies.tables import Study
from mitostudy.transfer.imports import outside_study
from support.clients import Client, make_person, run_jobs
from transfer.exporting import rows_of
from transfer.importing import Draft, exported, slide_with, whole_cases

on_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"])
MARKS = "phase,rater,case,x,y\nFirst,Ann,A,10,10\nFirst,Ann,B,20,20\nFirst,organiser@example.org,A,12,10\n"
READS = ("phase", "rater", "case", "x")


def count(table):
    with transaction(writes=False) as db:
        return db.scalar(select(func.count()).select_from(table))


@on_sqlite
def test_a_read_without_marks_is_a_zero_only_if_the_file_or_the_organiser_says_so(organiser):
    whole_cases(organiser.person, "A", "B")
    marked = [("First", "R01", "A", 10), ("First", "R01", "B", 20), ("First", "R02", "A", 12)]
    for answer, more in {"missing": [], "empty": [("First", "R02", "B", -1)]}.items():
        draft = Draft(organiser, {"marks.csv": MARKS}, kind="study")
        assert draft.asked == ["unmarked"]
        assert exported(organiser, draft.choose(unmarked=answer).accept(), *READS) == marked + more

    rows = "Ann,A,,,yes\nAnn,B,5,5,no\nBob,B,6,6,yes\n"
    draft = Draft(organiser, {"marks.csv": "rater,case,x,y,finished\n" + rows}, kind="study")
    assert exported(organiser, draft.accept(), *READS) == [("Phase 1", "R01", "A", -1), ("Phase 1", "R02", "B", 6)]
    assert (draft.plan["missing_reads"], draft.plan["left_out"]) == (2, {"of unfinished reads": 1})


def test_a_later_import_adds_a_phase_with_the_same_people_and_never_changes_a_read(organiser):
    whole_cases(organiser.person, "A", "B", "C")
    first = Draft(organiser, {"marks.csv": MARKS}, kind="study").choose(unmarked="missing")
    made, study_id = first.accept(), first.details["study_id"]
    assert [person["code"] for person in first.plan["people"]] == ["R01", "R02"]

    rows = "rater,case,x,y\nANN,A,30,30\nR02,C,40,40\nAnne,B,50,50\n"
    later = Draft(organiser, {"later.csv": rows}, kind="study").choose(study_id=study_id, unmarked="missing")
    assert later.asked == ["people", "phases"]
    later.choose(people=[{"name": "Anne", "to": "Ann"}], phases=[{"name": "", "to": "first"}])
    assert "2 of these reads already" in later.plan["questions"][0]["message"]
    assert later.choose(phases=[{"name": "", "to": "Second"}]).accept() == made
    filling = Draft(organiser, {"late.csv": "phase,rater,case,x,y,label\nFirst,R02,B,60,60,Atypical"}, kind="study")
    filling.choose(study_id=study_id, unmarked="missing").accept()

    assert exported(organiser, made, *READS)[3:] == [
        ("First", "R02", "B", 60),
        ("Second", "R01", "A", 30),
        ("Second", "R01", "B", 50),
        ("Second", "R02", "C", 40),
    ]
    assert count(Mark) == count(MarkEvent) == 7
    assert (
        Draft(organiser, {"marks.csv": MARKS}, kind="study")
        .choose(study_id=study_id, unmarked="missing")
        .plan["repeats"]
    )
    ordinary = organiser.ok("POST", "/api/v1/studies", {"title": "Blinded", "template": "paper"})
    assert "study_id" in Draft(organiser, {"marks.csv": MARKS}, kind="study").choose(study_id=ordinary["id"]).asked


@on_sqlite
def test_an_imported_study_keeps_which_phases_had_phh3_and_its_raters_names(organiser):
    whole_cases(organiser.person, "A")
    rows = "phase,rater,case,x,y,label\nPlain,Ann,A,1,1,Mitotic figure\nAided,Ann,A,2,2,H&E only\nAided,R07,A,,,"
    first = Draft(organiser, {"a.csv": rows}, kind="study")
    made = first.accept()
    for choice in ({"phh3": True, "to": "Third"}, {"phh3": True, "to": "Plain"}):
        later = Draft(organiser, {"b.csv": "rater,case,x,y\nR07,A,3,3"}, kind="study")
        later.choose(study_id=first.details["study_id"], phases=[{"name": ""} | choice]).accept()
    phases = organiser.ok("GET", f"{made}/protocol")["phases"]
    assert [(one["name"], one["phh3"]) for one in phases] == [("Plain", False), ("Aided", True), ("Third", True)]
    assert set(rows_of(organiser, f"{made}/annotations", "rater", names=True)) == {("Ann (R08)",), ("R07",)}

    unnamed = Draft(organiser, {"b.csv": "rater,case,x,y\nBo,A,3,3"}, kind="study")
    [phase] = unnamed.choose(phases=[{"name": "", "phh3": True}]).plan["phases"]
    assert (phase["to"], phase["phh3"]) == ("Phase 1", True)
    assert 'name="phh3" checked' in organiser.html(unnamed.url)


@on_sqlite
def test_a_zip_loses_no_file_to_a_look_alike_name_and_its_clutter_is_passed_over(organiser):
    def files_in(*names):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name in names:
                archive.writestr(name, "x,y\n1,1")
        return Draft(organiser, {"all.zip": content.getvalue()}).plan["files"]

    files = files_in("a.csv", "sub/Thumbs.db", ".git/HEAD", "__MACOSX/._a.csv")
    assert [file["name"] for file in files] == ["all.zip/a.csv"]
    assert "both called “all.zip/a b.csv”" in files_in("a b.csv", "a  b.csv")[0]["error"]


@on_sqlite
def test_an_imported_study_says_so_claims_no_conduct_and_mails_nobody(organiser, set_setting, monkeypatch):
    monkeypatch.setattr(drawing, "draw", lambda figure, analysis: (b"<svg/>", b"PNG"))
    set_setting("SMTP_URL", "smtp://localhost")
    cases = whole_cases(organiser.person, "A", "B")
    made = Draft(organiser, {"marks.csv": MARKS}, kind="study").choose(unmarked="empty").accept()
    analysis = organiser.ok("POST", f"{made}/analyses", {})
    run_jobs()

    report = organiser.get(f"{made}/analyses/{analysis['id']}/files/report.html").text
    assert outside_study.NOTICE in report
    for claim in (
        "no deviation",
        "No rater declared",
        "Viewer aids",
        "Median minutes",
        "protocol&#39;s own",
        "invited",
    ):
        assert claim not in report
    for tab in ("", "/cases", "/members", "/protocol", "/results", "/audit"):
        assert outside_study.NOTICE in organiser.html(made.removeprefix("/api/v1") + tab)
    assert "3 marks from 1 file (CSV)" in organiser.html(made.removeprefix("/api/v1") + "/audit")

    rater = next(one for one in organiser.ok("GET", f"{made}/members")["items"] if one["role"] == "rater")
    for action in ("invitation", "remind"):
        assert organiser.refused("POST", f"{made}/members/{rater['id']}/{action}")["status"] == 409
    notices.queue_due()
    assert count(Mail) == 0
    assert organiser.refused("DELETE", f"/api/v1/cases/{cases['A']}")["status"] == 409


def test_importing_twice_doubles_nothing(organiser, site):
    whole_cases(organiser.person, "A", "B")
    reordered = "\n".join(MARKS.splitlines()[place] for place in (0, 3, 2, 1))
    drafts = [
        Draft(organiser, files, kind="study").choose(unmarked="empty")
        for files in ([("a.csv", MARKS), ("a.csv", MARKS), ("copy.csv", MARKS)], {"b.csv": reordered})
    ]
    assert [file["name"] for file in drafts[0].plan["files"]] == ["a.csv", "copy.csv"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda draft: organiser.ok("POST", f"{draft.api}/accept"), drafts * 2))
        with transaction(writes=False) as db:
            queued = db.scalars(select(jobs.Job).where(jobs.Job.state == jobs.JobState.QUEUED)).all()
        assert len(queued) == 2
        list(pool.map(lambda job: jobs.perform(worker.JOB_KINDS[job.kind], job), queued * 2))
    assert drafts[0].accept() == drafts[1].accept()
    assert (count(Study), count(Read), count(Mark)) == (1, 4, 3)
    assert not list((site / "imports").iterdir())
    assert organiser.refused("DELETE", drafts[0].api)["status"] == 409


@on_sqlite
def test_an_import_that_fails_leaves_nothing_and_its_draft_can_be_accepted_again_or_discarded(organiser, site):
    cases = whole_cases(organiser.person, "A", "B")
    draft = Draft(organiser, {"marks.csv": MARKS}, kind="study").choose(unmarked="empty")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outside_study, "MarkEvent", None)
        organiser.ok("POST", f"{draft.api}/accept")
        assert organiser.refused("PATCH", draft.api, {"unmarked": "missing"})["status"] == 409
        assert (draft.settled().details["state"], count(Study), count(Mark)) == ("draft", 0, 0)
    assert "unexpected error" in organiser.html(draft.url)

    organiser.ok("POST", f"{draft.api}/accept")
    with transaction() as db:
        db.get_one(Case, cases["B"]).width = 15
    assert "have changed since you accepted" in draft.settled().details["error"]
    organiser.ok("POST", f"{draft.api}/accept")
    organiser.ok("DELETE", draft.api)
    run_jobs()
    assert (count(Study), list((site / "imports").iterdir())) == (0, [])


@on_sqlite
def test_marks_go_only_on_ones_own_cases(organiser):
    slide_id, cases = slide_with(make_person("other@example.org", organiser=True), "A.tif", {"A": (0, 0, 99, 99)})
    draft = Draft(organiser, {"a.csv": "case,x,y\nA,1,1"}, kind="label_set")
    for image in ({}, {"case_id": cases["A"]}, {"slide_id": slide_id}):
        assert draft.choose(images=[{"name": "A"} | image]).asked == ["images"]
    assert organiser.refused("GET", f"{draft.api}/cases/{cases['A']}")["status"] == 404
    assert Client(make_person("rater@example.org")).refused("GET", "/api/v1/imports")["status"] == 403


@on_sqlite
def test_our_own_exports_come_back_in_with_no_questions(organiser):
    regions = {"A": (1100, 600, 500, 400), "B": (1500, 600, 500, 400), "Unread": (3000, 2000, 100, 100)}
    _, cases = slide_with(organiser.person, "A.mrxs", regions, bounds=(1000, 500, 2500, 2000), mpp=(0.23, 0.26))
    # “A” could be the slide too, but for an export that says what it is of.
    by_hand = {"plane": "case_px", "images": [{"name": "A", "case_id": cases["A"]}]}
    rows = [
        "H&E,R03,A,0,0,Odd,yes",
        "H&E,R03,A,450.25,10.5,Odd,yes",
        "H&E,R03,A,450.25,10.5,Odd,yes",
        "H&E,R03,B,,,,",
        "H&E,R07,B,7,8,Odd,yes",
        "PHH3,R07,A,1,2,Odd,no",
        "PHH3,R07,A,3,4,=1+1,yes",
    ]
    header, columns = "phase,rater,case,x,y,label,counts", ("phase", "rater", "case", "x", "y", "label", "counts")
    first = Draft(organiser, {"a.csv": "\n".join([header, *rows])}, kind="study").choose(**by_hand)
    study = first.accept()
    assert len(exported(organiser, study, *columns)) == 7
    assert {row[0] for row in exported(organiser, study, "rater")} == {"R03", "R07"}
    in_set = "case,x,y,label,counts\nA,450.25,10.5,Figure,yes\nA,5,5,Alike,no\nB,,,,"
    second = Draft(organiser, {"b.csv": in_set}, kind="label_set").choose(**by_hand)
    label_set = second.accept()

    planes = {"csv": "slide", "xlsx": "um", "json": "case", "coco": "slide", "midog": "case"}
    asked = [f"format={name}&plane={plane}" for name, plane in planes.items()] + ["format=geojson", "format=asap"]
    downloads = [(first, "study", f"{study}/annotations?{query}") for query in asked]
    downloads += [(second, "label_set", f"{label_set}/annotations?{query}") for query in asked]
    for original, kind, url in downloads:
        response = organiser.get(url)
        assert response.is_success, (url, response.text)
        name = response.headers["content-disposition"].split('"')[1]
        draft = Draft(organiser, {name: response.content}, kind=kind)
        # It is taken for a repeat only if every read, mark and label is the same.
        assert (draft.asked, draft.plan["warnings"], draft.plan["repeats"]) == ([], [], original.id), url
    assert count(LabelSet) == 1
