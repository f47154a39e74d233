import io

import pytest

from mitostudy.exchange.tables import write_xlsx
from slides.helpers import add_slide, listed, on_both_databases, speck
from support.clients import Client, make_person

HEADER = "case,H&E,PHH3,µm/px,x,y,width,height,patient,tumour type,Grade"
ROWS = ["007,1_HE.tif,1_PHH3.tif,0.25,10,20,64,32,P1,Meningioma,II", "Zwölf,2_HE.tif,,0.5,,,,,,,"]


@pytest.fixture(autouse=True)
def slides(organiser):
    names = ["scans/1_HE.tif", "scans/1_PHH3.tif", "2_HE.tif", "a/twin.tif", "b/twin.tif"]
    return {add_slide(organiser, name, speck(number, mpp=None))["id"]: name for number, name in enumerate(names)}


def files(data):
    return {"files": {"file": ("manifest.csv", data)}}


def workbook():
    file = io.BytesIO()
    rows = [
        ["007", "1_HE.tif", "1_PHH3.tif", 0.25, 10, 20, 64, 32, "P1", "Meningioma", "II"],
        ["Zwölf", "2_HE.tif", None, 0.5],
    ]
    write_xlsx(file, {"Notes": (["Sent in May"], []), "Cases": (HEADER.split(","), rows)})
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        "\n".join([HEADER, *ROWS]),
        workbook(),
        "\ufeffOur cases;;\r\n\r\nCase ID;HE file;pHH3 slide;MPP;Left;Top;W;H;Patient ID;Tumor type;Grade\r\n"
        "007; 1_he.TIF ;D:\\scans\\1_PHH3.tif;0,25;10,0;20;64;32;P1;Meningioma;II\r\n"
        ";;;\r\nZwölf;2_HE;-;0,5;;;;;n/a;;\r\n",
        "Grade\tregion\tphh3\the\tname\tresolution\tpatient\ttumour\n"
        "II\t(10, 20, 64, 32)\t1_PHH3\t1_HE\t007\t.25\tP1\tMeningioma\n\tWhole image\t\t2_HE.tif\tZwölf\t0.50",
    ],
    ids=["clean", "xlsx", "from a German Excel", "typed"],
)
def test_a_manifest_gives_the_same_cases_however_it_was_saved(organiser, slides, data):
    made = organiser.ok("POST", "/api/v1/cases/manifest", **files(data))["items"]
    facts = ("name", "mpp_x", "slide_x", "slide_y", "width", "height", "patient", "columns")
    assert [[case[fact] for fact in facts] for case in made] == [
        ["007", 0.25, 10, 20, 64, 32, "P1", {"Tumour type": "Meningioma", "Grade": "II"}],
        ["Zwölf", 0.5, 0, 0, 96, 64, None, {}],
    ]
    assert [(slides[case["he_slide_id"]], slides.get(case["phh3_slide_id"])) for case in made] == [
        ("scans/1_HE.tif", "scans/1_PHH3.tif"),
        ("2_HE.tif", None),
    ]


@on_both_databases
def test_every_bad_row_is_named_and_nothing_is_imported(organiser):
    faults = {
        "007,2_HE.tif": "“007” is in row 2 too",
        ",2_HE.tif": "case is empty",
        "a,1_HE.svs": "no slide called “1_HE.svs” (H&E)",
        "b,2_HE.tif,other/1_PHH3.tif": "no slide called “other/1_PHH3.tif” (PHH3)",
        "c,twin.tif": "could be 2 different slides",
        "d,2_HE.tif,,352.8": "352.8 µm/px is implausible",
        "e,1_HE.tif,,0.5": "has 0.25 µm/px, not 0.5",
        "f,2_HE.tif,,,1,2": "lacks its width and height",
        "g,2_HE.tif,,,90,0,64,64": "reaches outside",
        "h,2_HE.tif,2_HE.tif": "same image",
    }
    error = organiser.refused("POST", "/api/v1/cases/manifest", **files("\n".join([HEADER, ROWS[0], *faults])))
    *lines, last = error["message"].splitlines()
    for number, (line, fault) in enumerate(zip(lines, faults.values(), strict=True), 3):
        assert line.startswith(f"manifest.csv, row {number}: ")
        assert fault in line
    assert (last, listed(organiser, "cases")) == ("Nothing was imported.", [])
    assert {slide["mpp_x"] for slide in listed(organiser, "slides")} == {None}


def test_a_manifest_that_would_be_misread_is_refused(organiser):
    for data, message in {
        "case,H&E,Restained\n1,1_HE.tif,1_PHH3": "its column “Restained” names slides",
        "case,H&E,region\n1,1_HE.tif,Skin": "row 2: region is “Skin”",
        "case,H&E,mpp\n1,1_HE.tif,40x": "row 2: µm/px is “40x”",
        "case,H&E,x\n1,1_HE.tif,1.200": "row 2: x is “1.200”. Write whole pixels",
        "case,H&E,y\n1,1_HE.tif,2.000": "row 2: y is “2.000”. Write whole pixels",
        "case,PHH3\n1,1_PHH3.tif": "no column “H&E”",
        "case,H&E\n": "has 0 cases",
        "case,H&E\n" + "1,a\n" * 1001: "from 1 to 1,000",
    }.items():
        assert message in organiser.refused("POST", "/api/v1/cases/manifest", **files(data))["message"]


def test_a_name_is_found_with_other_spaces_and_accents(organiser):
    slide = add_slide(organiser, "Pra\u0308parat  1.tif", speck(9))
    [case] = organiser.ok("POST", "/api/v1/cases/manifest", **files("case,H&E\n1,Präparat\u00a01.tif"))["items"]
    assert case["he_slide_id"] == slide["id"]


def test_a_manifest_cannot_name_another_persons_slide(organiser):
    other = Client(make_person("other@example.org", organiser=True))
    assert (
        "no slide called" in other.refused("POST", "/api/v1/cases/manifest", **files("case,H&E\n1,2_HE.tif"))["message"]
    )
