"""Each real file, from its upload to a case."""

import numpy as np
import pytest

from mitostudy.imaging.transform import Transform
from slides.helpers import add_case, add_slide, settled, states, tile, upload, zipped
from support.realdata import DATA, needs_real_data

pytestmark = needs_real_data


def add(client, name, folder="slides"):
    return add_slide(client, name, (DATA / folder / name).read_bytes())


def give_mpp(client, mpp, *slides):
    client.ok("POST", "/api/v1/slides/resolution", {"ids": [slide["id"] for slide in slides], "mpp": mpp})


@pytest.mark.parametrize(
    ("name", "size", "mpp", "said"),
    [
        ("CMU-1-Small-Region.svs", (2220, 2967), 0.499, "Aperio SVS"),
        ("tcga-cr-7395-01a-01-ts1.svs", (4443, 3567), None, "does not say its"),
        ("test3-DAPI-2-(387).ndpi", (3968, 4864), 0.228, "fluorescence"),
        ("kather1.tif", (224, 224), None, "does not say its"),
        ("sm_image.dcm", (50, 50), 0.499, "DICOM"),
        ("boxes.tiff", (300, 250), None, "352.8 is implausible"),
    ],
)
def test_a_real_slide_becomes_a_case_at_its_own_or_a_given_resolution(organiser, name, size, mpp, said):
    slide = add(organiser, name)
    assert (slide["info"]["width"], slide["info"]["height"]) == size
    assert said in organiser.html("/slides")
    case = add_case(organiser, slide, region={"x": 0, "y": 0, "width": 48, "height": 48})
    if mpp is None:
        assert case["he_state"] == "needs_mpp"
        give_mpp(organiser, 0.5, slide)
    case = settled(organiser, "cases", case)
    assert (case["he_state"], case["mpp_x"]) == ("ready", pytest.approx(mpp or 0.5, abs=0.001))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("multi-channel-z-series.ome.tif", "multi-channel"),
        ("unopenable.tiff", "cannot be read"),
        ("unreadable.svs", "damaged"),
        ("mrxs-partial/Mirax2-Fluorescence-2.mrxs", "together with the folder"),
    ],
)
def test_a_real_file_that_cannot_be_used_says_why(organiser, name, reason):
    slide = add(organiser, name)
    assert slide["state"] == "failed"
    assert reason in slide["error"]


@pytest.mark.parametrize("as_zip", [False, True])
def test_an_mrxs_with_parts_missing_shows_at_low_power_and_says_why_it_cannot_be_cut(organiser, as_zip):
    folder = DATA / "slides" / "mrxs-partial"
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    files = {"Mirax2-Fluorescence-2.zip": zipped(files)} if as_zip else files
    slide = organiser.ok("POST", "/api/v1/slides", {"uploads": [upload(organiser, *file) for file in files.items()]})
    slide = settled(organiser, "slides", slide)
    assert slide["name"] == "Mirax2-Fluorescence-2." + ("zip" if as_zip else "mrxs")
    assert (slide["info"]["bounds"]["x"], slide["info"]["bounds"]["y"]) == (9153, 102664)
    assert slide["mpp_x"] == pytest.approx(0.3225, abs=1e-4)
    assert tile(organiser, f"/slides/{slide['id']}/thumbnail.jpg").std() > 10
    assert "lacks Data0005.dat, Data0006.dat" in add_case(organiser, slide)["he_error"]


def test_a_dicom_folder_is_one_slide_under_the_folders_name(organiser):
    files = {"B17 HE/1.2.840.1": (DATA / "slides" / "sm_image.dcm").read_bytes(), "B17 HE/notes.txt": b"Notes"}
    slide = organiser.ok("POST", "/api/v1/slides", {"uploads": [upload(organiser, *file) for file in files.items()]})
    slide = settled(organiser, "slides", slide)
    assert (slide["name"], slide["state"], slide["info"]["format"]) == ("B17 HE", "ready", "DICOM")


def test_one_slide_on_two_scanners_registers(organiser):
    slides = [add(organiser, name) for name in ("A_BB_563479_1.svs", "N1_BB_563479_1.ndpi")]
    assert organiser.html("/slides").count("1000 is implausible") == 2
    assert states(add_case(organiser, *slides, mpp=0.5)) == ("ready", "ready")


@pytest.mark.parametrize("folder", ["shifted", "mirrored"])
def test_a_restained_pair_is_laid_cell_on_cell(organiser, folder):
    slides = [add(organiser, name, f"registration/{folder}") for name in ("he.png", "phh3.png")]
    give_mpp(organiser, 0.25, *slides)
    case = add_case(organiser, *slides)
    assert states(case) == ("ready", "ready")
    transform = Transform.from_data(organiser.ok("GET", f"/api/v1/cases/{case['id']}/registration")["transform"])
    truth = np.genfromtxt(DATA / "registration" / folder / "points.csv", delimiter=",", skip_header=1)
    assert np.median(np.linalg.norm(transform.map(truth[:, :2]) - truth[:, 2:4], axis=1)) <= 1.5


def test_serial_sections_are_held(organiser):
    slides = [
        add(organiser, f"Izd2-29-041-w35_{stain}.jpg", "registration/serial_sections") for stain in ("HE", "proSPC")
    ]
    assert states(add_case(organiser, *slides, mpp=1)) == ("ready", "held")
