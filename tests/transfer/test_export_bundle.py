import csv
import io
import json
import re
from contextlib import ExitStack

import numpy as np
import openslide
import pytest
import tifffile

from mitostudy.core.database import transaction
from mitostudy.detection import files
from mitostudy.errors import InputError
from mitostudy.imaging.region import Region
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import Origin
from mitostudy.slides.pyramids import open_pyramid
from mitostudy.slides.tables import Case
from results.hand_worked import first_phase, frozen
from support.cases import MARGIN, make_cases
from support.clients import Client, make_person
from transfer.exporting import download, last_audit, unzipped

SECRET = re.compile(rb"secret|alpha|beta|example\.org", re.IGNORECASE)


@pytest.fixture
def database_kind():
    return "sqlite"


def imported(owner, cases, name="secretfile.json"):
    with transaction() as db:
        label_set = labelsets.begin(db, owner, name, Origin.IMPORT, "From secretfile.json", {})
        labelsets.freeze(db, label_set, {case.id: [CasePoint(20.5, 30, "Figure")] for case in cases})
    return f"/api/v1/label-sets/{label_set.id}/bundle"


def test_a_bundle_has_the_stored_pixels_and_the_labels_and_names_nobody(organiser, tmp_path):
    study = first_phase(organiser, margin=True)
    alpha, beta = study.cases
    label_set = frozen(study, "Secret set")
    response = download(organiser, f"/api/v1/label-sets/{label_set['id']}/bundle")
    assert last_audit(study)[0] == "dataset bundle exported"
    content = {name.partition("/")[2]: file for name, file in unzipped(response).items()}
    code, other = f"case-{alpha.id:04}", f"case-{beta.id:04}"

    for name, file in content.items():
        assert not SECRET.search(name.encode()) and (name.endswith(".tif") or not SECRET.search(file)), name
    assert json.loads(content["protocol.json"])["protocol"]["radius_um"] == 7.5
    assert b"| Mitotic figures | 2 |\n| Cases without a figure | 1 |" in content["README.md"]
    coco = json.loads(content["labels.coco.json"])
    assert coco["images"][0]["file_name"] == f"images/{code}_he.tif"
    assert coco["annotations"][0]["bbox"] == [MARGIN + 75, MARGIN + 75, 50, 50]

    (tmp_path / "he.tif").write_bytes(content[f"images/{code}_he.tif"])
    with tifffile.TiffFile(tmp_path / "he.tif") as tiff:
        assert not [tag for page in tiff.pages for tag in page.tags if tag.dtype == tifffile.DATATYPE.ASCII]
    with openslide.OpenSlide(tmp_path / "he.tif") as slide:
        assert (slide.level_count, float(slide.properties["openslide.mpp-x"])) == (3, pytest.approx(alpha.mpp_x))

    (bundle := tmp_path / "dataset.zip").write_bytes(response.content)
    with ExitStack() as closing:
        listed = files.read_cases(files.cases_table(bundle, closing))
        case = listed[0].open(closing, with_phh3=True)
        assert case.region == Region(MARGIN, MARGIN, 640, 480)
        whole = case.region.grown(MARGIN)
        for scan, stored in ((case.he, alpha.he_pyramid), (case.phh3, alpha.phh3_pyramid)):
            difference = np.abs(scan.read(whole).astype(int) - open_pyramid(stored).read(whole))
            assert not difference[:512, :512].any() and difference.mean() < 0.1
    labels, notes = files.read_labels(bundle, [case.name for case in listed])
    assert {name: xy.tolist() for name, xy in labels.items()} == {code: [[100, 100], [301.5, 100]], other: []}
    assert not notes

    bundle.write_bytes(response.content[:-100])
    with pytest.raises(InputError, match="cut short"):
        files.read_labels(bundle, [code])
    (tmp_path / "SHA256SUMS").write_bytes(content["SHA256SUMS"])
    (tmp_path / "labels.csv").write_bytes(content["labels.csv"].replace(b"301.5", b"301.6"))
    with pytest.raises(InputError, match=r"labels\.csv is missing, or is not the file"):
        files.read_labels(tmp_path, [code])


def test_bundles_keep_patients_together_and_give_no_right_to_the_tissue(organiser):
    cases = make_cases(organiser.person, 4, phh3=False, size=(64, 64))
    with transaction() as db:
        for case, patient in zip(cases, ("Secret A", "Secret B", "secreta", None), strict=True):
            db.get_one(Case, case.id).patient = patient
    url = imported(organiser.person, cases)

    def table(**query):
        content = {name.partition("/")[2]: file for name, file in unzipped(download(organiser, url, **query)).items()}
        assert not SECRET.search(content["README.md"])
        return list(csv.DictReader(io.StringIO(content["cases.csv"].decode())))

    first, second = (f"patient-{case.id:04}" for case in cases[:2])
    assert [(row["patient"], row["phh3"]) for row in table()] == [(first, ""), (second, ""), (first, ""), ("", "")]
    [row] = table(case_id=cases[2].id, column="Tumour type")
    assert (row["patient"], row["Tumour type of case"]) == (first, "Secrettumour")

    [sibling] = make_cases(organiser.person, 1, phh3=False, size=(64, 64))
    with transaction() as db:
        stored = db.get_one(Case, sibling.id)
        stored.he_slide_id, stored.slide_x, stored.patient = cases[3].he_slide_id, 1, None
    url = imported(organiser.person, [*cases, sibling], "With two regions of a slide")
    assert [row["patient"] for row in table()][3:] == [f"patient-{cases[3].id:04}"] * 2

    outsider = Client(make_person("outsider@example.org", organiser=True))
    assert "not yours" in outsider.refused("GET", imported(outsider.person, cases))["message"]
