import io
import json
import zipfile

import numpy as np
import pytest
from sqlalchemy import select

from mitostudy.accounts.tables import Person
from mitostudy.core import clock
from mitostudy.core.database import transaction
from mitostudy.exchange import formats, tables
from mitostudy.exchange.geometry import Plane
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import UNCOUNTED, Origin
from mitostudy.slides.tables import Case, Slide
from mitostudy.studies.tables import Member
from results.hand_worked import HE, PHH3, both_phases, frozen
from support.cases import MARGIN, make_cases
from support.studies import REASON, add, make_study, relabel, remove
from transfer.exporting import download, last_audit, rows_of, unzipped

on_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"])


def test_each_state_of_a_read_is_exported_as_what_it_is(organiser):
    study = make_study(organiser, make_cases(organiser.person, 1, size=(320, 320)), raters=6)
    marking, empty, _unfinished, unreadable, withdrawn, absent = study.raters
    reads = [rater.to_do()[0] for rater in study.raters]
    for rater, read in zip(study.raters[:5], reads, strict=False):
        rater.open(read)
        rater.save(read, add(10.5, 20.25, mark_id="kept"), add(200, 200, mark_id="gone"), remove("gone"))
    empty.save(reads[1], remove("kept"))
    for client_id, seconds, width in (("phone", 5, 400), ("desk", 60, 1920)):
        screen = {"width": width, "height": 1080, "pixel_ratio": 2}
        progress = {"seen": {"he": "", "phh3": ""}, "visit": client_id, "active_seconds": seconds, "screen": screen}
        marking.ok("PUT", f"{reads[0]}/progress", progress)
    marking.finish(reads[0]), empty.finish(reads[1]), withdrawn.finish(reads[4])
    unreadable.finish(reads[3], unreadable=True)
    organiser.ok("POST", f"{withdrawn.api}/withdraw", REASON)
    marking.finish_phase()
    marking.post(f"{reads[0]}/events", json={"events": [add(300, 300), relabel("kept", 0)]})

    def table(name, *columns, **query):
        return rows_of(organiser, f"{study.api}/{name}", *columns, **query)

    mark = ("10.5", "20.25", "Mitotic figure", "true")
    finished = [("R01", *mark), ("R02", "", "", "", ""), ("R05", *mark)]
    assert sorted(table("annotations", "rater", "x", "y", "label", "counts")) == finished
    flagged = dict(table("annotations", "rater", "finished", unfinished=True))
    assert flagged == {"R01": "true", "R02": "true", "R03": "false", "R04": "false", "R05": "true"}
    assert last_audit(study) == ("annotations exported", "as CSV, with unfinished reads")
    counts = download(organiser, f"{study.api}/annotations", format="imrmc", unfinished=True).text.splitlines()
    assert [(line[:3], line[-1]) for line in counts[1:]] == [("R01", "1"), ("R02", "0"), ("R05", "1")]

    assert table("reads", "rater", "state", "marks", "screen_width", "visits", "coverage_phh3") == [
        ("R01", "finished", "1", "1920", "2", ""),
        ("R02", "finished", "0", "", "0", ""),
        ("R03", "open", "", "", "0", ""),
        ("R04", "unreadable", "", "", "0", ""),
        ("R05", "finished", "1", "", "0", ""),
        ("R06", "pending", "", "", "", ""),
    ]
    assert table("events", "seq", "op", "x", "late", rater="R01") == [
        ("1", "add", "10.5", "false"),
        ("2", "add", "200.0", "false"),
        ("3", "remove", "", "false"),
        ("", "add", "300.0", "true"),
        ("", "relabel", "", "true"),
    ]
    [key] = download(organiser, f"{study.api}/aliases", rater="R06").json()["items"]
    assert (key["alias"], key["case"]) == (absent.records()[0]["alias"], study.cases[0].name)
    assert last_audit(study) == ("alias key exported", "as JSON, R06")
    assert reads[5].split("/")[-1] not in json.dumps(key)


@pytest.fixture
def study(organiser, time):
    """Alpha is a region of a slide with bounds, as an MRXS has, and its pixels are not square."""
    study = both_phases(organiser, time, margin=True)
    with transaction() as db:
        case = db.get_one(Case, study.cases[0].id)
        slide = db.get_one(Slide, case.he_slide_id)
        slide.info = slide.info | {"bounds": {"x": 30, "y": 20, "width": 900, "height": 700}}
        case.mpp_y = 0.26
    return study


@on_sqlite
def test_a_study_in_every_format_plane_and_selection(organiser, study, tmp_path, monkeypatch):
    url, alpha, beta = f"{study.api}/annotations", *study.cases
    one_read = {"phase": HE, "rater": "r03", "case": "alpha"}
    case_xy = np.array([(97, 100), (500, 300)])
    in_plane = {
        Plane.CASE: case_xy,
        Plane.SLIDE: case_xy + MARGIN,
        Plane.QUPATH: case_xy + MARGIN - (30, 20),
        Plane.UM: case_xy * (0.25, 0.26),
    }
    for name in formats.WRITABLE.keys() - {"imrmc"}:
        of_slide = Plane.QUPATH if name == "geojson" else Plane.SLIDE
        default = of_slide if name in ("geojson", "asap") else Plane.CASE
        for asked, plane in {None: default, "case": Plane.CASE, "slide": of_slide, "um": Plane.UM}.items():
            response = download(organiser, url, format=name, **one_read, **({"plane": asked} if asked else {}))
            (tmp_path / "file").write_bytes(response.content)
            read_back = formats.read(tmp_path / "file")
            assert (read_back.plane, read_back.plane_is_stated) == (plane, True)
            assert plane.value in response.headers["content-disposition"]
            assert read_back.points.xy == pytest.approx(in_plane[plane], abs=0.001), (name, asked)

    files = unzipped(download(organiser, url, format="geojson", phase=HE))
    marked = {
        name: [one["properties"]["metadata"]["rater"] for one in json.loads(file)["features"]]
        for name, file in files.items()
    }
    assert marked == {
        f"{alpha.id}-Alpha.geojson": sorted(["R01", "R02", "R03"] * 2),
        f"{beta.id}-Beta.geojson": ["R03"],
    }

    labelled = rows_of(organiser, url, "rater", "x", "counts", phase=PHH3, case_id=alpha.id, label="phh3 only")
    assert labelled == [("R01", "200.0", "false"), ("R02", "200.0", "false"), ("R03", "", "")]
    for field, value in {
        "phase": "3",
        "rater": "R09",
        "case": "Gamma",
        "case_id": 99,
        "label": "x",
        "raters": "R01",
    }.items():
        assert organiser.refused("GET", url, params={field: value})["field"] == field

    def consensus(**query):
        rows = rows_of(organiser, f"{study.api}/consensus", "case", "x", "y", **query)
        return [(case, x and round(float(x), 6), y and round(float(y), 6)) for case, x, y in rows]

    assert consensus(phase=HE) == [("Alpha", 100, 100), ("Alpha", 301.5, 100), ("Beta", "", "")]
    assert consensus(phase=HE, min_raters=3, case="Alpha") == [("Alpha", 100, 100)]
    assert consensus(phase=HE, rater=["R01", "R03"], case="Alpha") == [("Alpha", 98.5, 100)]
    assert consensus(phase=PHH3, label="PHH3 only", case="Alpha") == [("Alpha", 200, 400)]
    assert consensus(min_raters=4) == []
    label_set = f"/api/v1/label-sets/{frozen(study, 'Frozen')['id']}/annotations"
    assert rows_of(organiser, label_set, "case", "x") == rows_of(
        organiser, f"{study.api}/consensus", "case", "x", phase=HE
    )

    monkeypatch.setattr(tables, "XLSX_ROWS", 5)
    before = last_audit(study)
    for table in (url, f"{study.api}/events"):
        assert "Use CSV" in organiser.refused("GET", table, params={"format": "xlsx", "dry_run": True})["message"]
    assert organiser.get(url, params={"dry_run": True}).status_code == 204
    assert last_audit(study) == before

    organiser.ok("POST", f"{study.api}/cases/{beta.id}/exclude", REASON)
    assert set(rows_of(organiser, url, "case", "case_api_id")) == {("Alpha", str(alpha.id))}
    assert set(rows_of(organiser, f"{study.api}/reads", "case", "case_excluded")) == {
        ("Alpha", "false"),
        ("Beta", "true"),
    }
    assert 'value="PHH3 only"' in organiser.html(f"{study.url}/export")


@on_sqlite
def test_raters_are_named_only_when_asked_and_no_name_is_a_formula_or_a_path(organiser):
    cases = make_cases(organiser.person, 2, size=(320, 320), names=["=1+1", '../a"b'])
    study = make_study(organiser, cases, raters=3)
    for rater in study.raters:
        rater.read_all()
    with transaction() as db:
        db.get_one(Person, study.raters[0].person.id).name = "=SUM(1)"
        db.get_one(Person, study.raters[1].person.id).erased_at = clock.now()
        db.scalar(select(Member).where(Member.code == "R03")).person_id = None

    for table in (f"{study.api}/{name}" for name in ("annotations", "reads", "events", "aliases")):
        text = download(organiser, table, format="csv").text
        assert "SUM" not in text and "example.org" not in text and "Secretpatient" not in text
        named = rows_of(organiser, table, "rater", "case", names=True, case="=1+1")
        assert named == [("'=SUM(1) (R01)", "'=1+1"), ("R02", "'=1+1"), ("R03", "'=1+1")]
        assert last_audit(study)[1] == "as CSV, 1 case, with raters' names"
        workbook = download(organiser, table, format="xlsx", names=True).content
        sheet = zipfile.ZipFile(io.BytesIO(workbook)).read("xl/worksheets/sheet1.xml")
        assert b"<t>=1+1</t>" in sheet and b"<f>" not in sheet
    files = unzipped(download(organiser, f"{study.api}/annotations", format="asap"))
    assert set(files) == {f"{cases[0].id}-_1_1.xml", f"{cases[1].id}-.._a_b.xml"}


@on_sqlite
def test_a_study_without_reads_exports_empty_files(organiser):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    for name in formats.WRITABLE:
        download(organiser, f"{study.api}/annotations", format=name)
    assert rows_of(organiser, f"{study.api}/annotations", "x") == []
    assert download(organiser, f"{study.api}/verdicts").json() == {"items": [], "next": None}
    assert "nothing to export" in organiser.html(f"{study.url}/export")


def test_detections_under_the_threshold_come_only_when_asked_for_and_do_not_count(organiser):
    first, second = make_cases(organiser.person, 2, phh3=False, size=(320, 320), names=["B", "A"])
    with transaction() as db:
        label_set = labelsets.begin(db, organiser.person, "Found", Origin.DETECTOR, "", {UNCOUNTED: ["Look-alike"]})
        label_set.min_score = 0.5
        found = [CasePoint(1, 1, "Figure", 0.9), CasePoint(2, 2, "Figure", 0.2), CasePoint(3, 3, "Look-alike", 0.5)]
        labelsets.freeze(db, label_set, {first.id: found, second.id: [CasePoint(4, 4, "Figure", 0.1)]})

    def exported(**query):
        return rows_of(organiser, f"/api/v1/label-sets/{label_set.id}/annotations", "case", "score", "counts", **query)

    assert exported() == [("B", "0.9", "true"), ("B", "0.5", "false"), ("A", "", "")]
    assert exported(min_score=0, label="Figure") == [("B", "0.9", "true"), ("B", "0.2", "false"), ("A", "0.1", "false")]
    assert exported(min_score=0.8, case="B") == [("B", "0.9", "true")]
    assert "Lowest score" in organiser.html(f"/label-sets/{label_set.id}/export")
