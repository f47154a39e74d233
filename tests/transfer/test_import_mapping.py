"""Images, planes, people and classes: what is proposed, what is asked, and where the points land."""

import io
import json
import zipfile

import numpy as np
import pytest
import tifffile

from mitostudy.core.database import transaction
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet
from mitostudy.slides import store
from mitostudy.transfer.imports import contents
from transfer.importing import Draft, exported, slide_with, whole_cases


@pytest.fixture
def database_kind():
    return "sqlite"


def qupath(*points):
    return json.dumps([{"type": "Feature", "geometry": {"type": "Point", "coordinates": point}} for point in points])


def asap(x, y):
    coordinates = f'<Coordinates><Coordinate Order="0" X="{x}" Y="{y}"/></Coordinates>'
    dot = f'<Annotation Type="Dot">{coordinates}</Annotation>'
    return f"<ASAP_Annotations><Annotations>{dot}</Annotations></ASAP_Annotations>"


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def test_points_of_a_slide_go_to_the_cases_that_contain_them_from_each_tools_own_origin(organiser):
    regions = {"Left": (1100, 600, 500, 400), "Right": (1500, 600, 500, 400), "Far": (3000, 2000, 100, 100)}
    _, cases = slide_with(organiser.person, "S1.mrxs", regions, bounds=(1000, 500, 2500, 2000))
    files = {"S1.geojson": qupath([100, 100], [550.5, 120], [1000, 120], [5, 5]), "s1.mrxs.xml": asap(1110, 620)}

    draft = Draft(organiser, {"S1.geojson": files["S1.geojson"]}, kind="label_set")
    assert draft.points(cases["Left"]) == [(0, 0), (450.5, 20)]
    assert draft.points(cases["Right"]) == [(50.5, 20)]
    assert draft.plan["left_out"] == {"outside the cases": 2}
    assert draft.plan["images"][0]["outside"] == 2
    assert "2 marks" in draft.plan["warnings"][0]
    assert draft.asked == ["unmarked"]
    assert "“Far”" in draft.plan["questions"][0]["message"]
    assert exported(organiser, draft.choose(unmarked="empty").accept(), "case", "x")[0] == ("Far", -1)

    draft = Draft(organiser, {"s1.mrxs.xml": files["s1.mrxs.xml"]}, kind="label_set").choose(unmarked="missing")
    assert exported(organiser, draft.accept(), "case", "x", "y") == [("Left", 10, 20)]
    assert Draft(organiser, files, kind="label_set").asked[0] == "images", "two images match one slide"


def test_the_plane_is_asked_only_where_the_answers_differ(organiser):
    whole_cases(organiser.person, "Whole")
    region = {"Part": (1100, 600, 1500, 900)}
    part = slide_with(organiser.person, "S.mrxs", region, bounds=(1000, 500, 2500, 2000), mpp=(0.25, 0.5))[1]["Part"]
    assert Draft(organiser, {"a.csv": "case,x,y\nwhole.TIF,5,6"}, kind="label_set").asked == []

    draft = Draft(organiser, {"a.csv": "case,x,y\nPart,1200,700\nPart,300,200"}, kind="label_set")
    assert draft.asked == ["plane"]
    assert "(1 of 2 marks then lie in a case)" in draft.plan["questions"][0]["choices"]["slide_px"]
    assert organiser.refused("POST", f"{draft.api}/accept")["field"] == "plane"
    assert "what x and y count" in organiser.html(f"{draft.url}/cases/{part}")
    for plane, points in {
        "case_px": [(300, 200), (1200, 700)],
        "slide_px": [(100, 100)],
        "qupath_px": [(200, 100), (1100, 600)],
        "case_um": [(1200, 400)],
    }.items():
        assert (draft.choose(plane=plane).points(part), draft.asked) == (points, [])

    nowhere = Draft(organiser, {"a.csv": "case,x,y\nWhole,5000,6"}, kind="label_set").choose(unmarked="empty")
    assert "Every mark lies outside" in nowhere.plan["questions"][0]["message"]


def test_ndpa_marks_are_placed_by_their_ndpi(organiser):
    (folder := store.stored("none")).mkdir()
    tags = [(65422, "i", 1, 100_000, True), (65423, "i", 1, -200_000, True)]
    tifffile.imwrite(folder / "scan", np.zeros((1, 1), np.uint8), extratags=tags)
    info = {"width": 2000, "height": 1000, "mpp_x": 0.5, "mpp_y": 1.0}
    info |= {
        "bounds": {"x": 0, "y": 0, "width": 2000, "height": 1000},
        "file_bytes": (folder / "scan").stat().st_size,
    }
    _, cases = slide_with(
        organiser.person, "scan.ndpi", {"Hotspot": (800, 50, 300, 300)}, mpp=(0.4, 0.4), info=info, path="scan"
    )
    pin = '<annotation type="pin"><x>50000</x><y>-600000</y></annotation>'
    pin = f"<annotations><ndpviewstate>{pin}</ndpviewstate></annotations>"

    draft = Draft(organiser, {"scan.ndpi.ndpa": pin}, kind="label_set")
    assert (draft.points(cases["Hotspot"]), draft.asked) == ([(100, 50)], [])
    draft.choose(images=[{"name": "scan.ndpi", "case_id": whole_cases(organiser.person, "Other")["Other"]}])
    assert draft.asked == ["images"]


def test_a_label_set_asks_which_classes_count_and_whose_marks_it_holds(organiser):
    cases = whole_cases(organiser.person, "A")
    rows = "A,Ann,1,1,dividing\nA,Ann,2,2,apoptotic\nA,Ann,3,3,dust\n"
    rows += "A,Bob,1,1,dividing\nA,Bob,4,4,dividing\nB,Bob,1,1,dust"
    draft = Draft(organiser, {"marks.csv": "case,rater,x,y,class\n" + rows})
    assert draft.asked == ["kind", "images", "classes"]
    assert organiser.refused("PATCH", draft.api, {"people": [{"name": "Anne", "to": "A"}]})["field"] == "people.0.name"

    classes = [
        {"name": "dividing", "to": "Figure", "counts": True},
        {"name": "apoptotic", "counts": False},
        {"name": "dust", "leave_out": True},
    ]
    assert draft.choose(kind="label_set", leave_out_unmatched=True, classes=classes).asked == ["people"]
    assert draft.choose(people=[{"name": "Bob", "leave_out": True}]).points(cases["A"]) == [(1, 1), (2, 2)]
    made = draft.choose(people=[{"name": "Bob", "to": "ann"}]).accept()
    assert draft.plan["left_out"] == {
        "on images that are not mapped": 1,
        "of classes left out": 1,
        "that another file or person has too": 1,
    }
    with transaction(writes=False) as db:
        figures = labelsets.figures_of(db, db.get_one(LabelSet, draft.details["label_set_id"]))
    assert figures == {cases["A"]: [(1, 1, "Figure", None), (4, 4, "Figure", None)]}
    assert organiser.ok("GET", made)["uncounted_labels"] == ["apoptotic"]
    assert "Imported" in organiser.html(made.removeprefix("/api/v1"))


def test_two_files_of_one_read_are_put_together_only_if_the_organiser_says_so(organiser):
    cases = whole_cases(organiser.person, "A")
    files = {
        "round 1.csv": "rater,case,x,y\nAnn,A,1,1\nAnn,A,2,2",
        "round 2.csv": "rater,case,x,y\nAnn,A,3,3\nAnn,A,2,2",
    }
    draft = Draft(organiser, files, kind="study")
    assert draft.asked == draft.choose(kind="label_set").asked == ["pool_files"]
    assert (draft.choose(pool_files=True).asked, draft.points(cases["A"])) == ([], [(1, 1), (2, 2), (3, 3)])


def test_phases_are_ordered_and_crossed_over_as_analyze_does_it(organiser):
    rows = ["Round 2,Ann,A,1,1,PHH3", "Round 1,Ann,A,1,1,H&E", "Round 1,Bob,A,1,1,PHH3", "Round 2,Bob,A,1,1,H&E"]
    for column, phases in {"remark": ["Round 1", "Round 2"], "condition": ["H&E", "PHH3"]}.items():
        draft = Draft(organiser, {"a.csv": "\n".join([f"phase,rater,case,x,y,{column}", *rows])}, kind="study")
        assert [phase["to"] for phase in draft.plan["phases"]] == phases


def test_only_candidates_keep_their_scores(organiser):
    whole_cases(organiser.person, "A")
    files = {"found.csv": "case,x,y,score\nA,1,1,-2.5\nA,2,2,0.9"}
    assert "only candidates keep" in Draft(organiser, files, kind="label_set").plan["warnings"][0]
    made = Draft(organiser, files, kind="candidates").accept()
    assert exported(organiser, made, "score", "counts") == [("-2.5", "true"), ("0.9", "true")]


def test_a_file_that_is_ambiguous_or_damaged_is_asked_about_and_the_others_are_read(organiser):
    cases = whole_cases(organiser.person, "A")
    boxes = {"images": [{"id": 1, "file_name": "A.tif"}], "categories": [{"id": 1, "name": "x"}]}
    boxes["annotations"] = [{"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 60]}]
    files = {"<b>.json": json.dumps(boxes), "cut.xml": "<Annotations><", "bad.zip": "no zip"}
    draft = Draft(organiser, files, kind="label_set")
    assert draft.plan["files"][0]["question"]["choices"].keys() == {"coco", "midog"}
    assert all("damaged" in file["error"] for file in draft.plan["files"][1:])
    assert "<b>" not in organiser.html(draft.url)

    left_out = [{"name": name, "leave_out": True} for name in ("cut.xml", "bad.zip")]
    draft.choose(files=[{"name": "<b>.json", "answers": {"format": "midog"}}, *left_out])
    assert (draft.asked, draft.points(cases["A"])) == ([], [(20, 40)])


def test_the_folders_of_a_zip_stand_for_its_raters(organiser):
    whole_cases(organiser.person, "A", "B")
    inside = {"ann/A.geojson": qupath([1, 1]), "ann/B.geojson": qupath(), "bob/A.geojson": qupath([1, 1])}
    draft = Draft(
        organiser, {"all.zip": zipped(inside | {"ann/.DS_Store": "x", "__MACOSX/ann/._A": "x"})}, kind="study"
    )
    assert draft.asked == ["people", "unmarked"]
    people = [{"name": f"Unnamed in all.zip/{name}", "to": name} for name in ("ann", "bob")]
    made = draft.choose(people=people, unmarked="missing").accept()
    assert exported(organiser, made, "rater", "case", "x") == [("R01", "A", 1), ("R01", "B", -1), ("R02", "A", 1)]


def test_input_past_a_limit_is_refused(organiser, site, monkeypatch):
    too_many = [("files", (f"{number}.csv", "x,y")) for number in range(contents.MOST_FILES + 1)]
    assert "at most 900 files" in organiser.refused("POST", "/api/v1/imports", files=too_many)["message"]
    too_long = {"Content-Length": str(2 * contents.MOST_BYTES), "Content-Type": "multipart/form-data; boundary=b"}
    assert organiser.post("/api/v1/imports", content=b"--b", headers=too_long).status_code == 413

    monkeypatch.setattr(contents, "MOST_MARKS", 1)
    draft = Draft(organiser, {"a.csv": "case,x,y\nA,1,1", "b.csv": "case,x,y\nA,2,2"})
    assert (draft.details["state"], draft.plan) == ("failed", None)
    assert "more than 1 marks" in organiser.html(draft.url)
    assert draft.choose(files=[{"name": "b.csv", "leave_out": True}]).plan["marks_in_files"] == 1
    store.remove(site / "imports")
    assert "not on the server any more" in organiser.html(draft.url)
    organiser.ok("DELETE", draft.api)
