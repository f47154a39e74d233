import pytest

from mitostudy.slides.names import read_name
from mitostudy.slides.pairing import match
from slides.helpers import add_case, add_slide, listed, speck


@pytest.mark.parametrize(
    ("he", "phh3"),
    [
        ("12_HE.ndpi", "12_PHH3.ndpi"),
        ("Case 012 H&E.mrxs", "case-12-pHH3.svs"),
        ("HE_B23-1.tif", "PHH-3_B23-1.ome.tif"),
        ("case7HE.png", "case7PHH3.png"),
        ("meningiomaHE.png", "meningiomaPHH3.png"),
        ("A1 H and E.svs", "A1 IHC.svs"),
        ("Shear 4.svs", "Shear 4 pH3.svs"),
        ("study/HE/4.ndpi", "study/PHH3/4.ndpi"),
        ("4/he.png", "4/phh3.png"),
        ("HE and PHH3/4 HE.png", "HE and PHH3/4 PHH3.png"),
        ("May/4_HE.ndpi", "June/4_PHH3.ndpi"),
        ("4 HE - 2023-01-05 10.22.33.ndpi", "4 PHH3 - 2023-02-11 08.01.59.ndpi"),
        ("Gewebe ä HE.zip", "Gewebe a\u0308 PHH3.zip"),
    ],
)
def test_names_that_differ_in_the_stain_alone_are_paired(he, phh3):
    assert (read_name(he).stain != "phh3", read_name(phh3).stain) == (True, "phh3")
    assert match({1: he, 2: "99_HE.tif"}, {3: "98_PHH3.tif", 4: phh3}) == {1: 4}


@pytest.mark.parametrize(
    ("he", "phh3"),
    [
        (["1_HE.tif"], "11_PHH3.tif"),
        (["1-12_HE.tif"], "11-2_PHH3.tif"),
        (["1_HE.tif", "1_HE.svs"], "1_PHH3.tif"),
        (["patient1/a_HE.tif", "patient2/a_HE.tif"], "patient3/a_PHH3.tif"),
        (["1/he.png"], "2/phh3.png"),
    ],
)
def test_doubt_pairs_nothing(he, phh3):
    assert match(dict(enumerate(he)), {9: phh3}) == {}


def test_a_proposal_makes_nothing_until_it_is_confirmed(organiser):
    names = ["10_HE.tif", "2_HE.tif", "2_PHH3.tif", "3_PHH3.tif", "stray.tif", "4_HE.tif", "4_PHH3.tif"]
    slides = {name: add_slide(organiser, name, speck(number)) for number, name in enumerate(names)}
    for twice in (1, 5):
        add_slide(organiser, names[twice], speck(twice))
    earlier = add_case(organiser, slides["4_HE.tif"], name="10")
    proposal = organiser.ok("GET", "/api/v1/cases/proposal")
    assert "No single H&amp;E has a name like 3_PHH3.tif" in organiser.html("/cases/new")
    assert listed(organiser, "cases") == [earlier]

    organiser.ok("POST", "/api/v1/cases/batch", proposal)
    named = {slide["id"]: name for name, slide in slides.items()}
    assert [
        (c["name"], named[c["he_slide_id"]], named.get(c["phh3_slide_id"])) for c in listed(organiser, "cases")
    ] == [
        ("10", "4_HE.tif", "4_PHH3.tif"),
        ("2", "2_HE.tif", "2_PHH3.tif"),
        ("10 (2)", "10_HE.tif", None),
    ]
    assert organiser.ok("GET", "/api/v1/cases/proposal")["attachments"] == []
