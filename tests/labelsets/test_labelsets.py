import pytest

from mitostudy.core.database import transaction
from mitostudy.core.errors import Conflict
from mitostudy.exchange.marks import read_label_set
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import Origin
from support.cases import make_cases
from support.clients import Client, make_person

POINTS = [CasePoint(10.5, 20, "PHH3 only", 0.9), CasePoint(300, 40, "=1+1")]


@pytest.fixture
def database_kind():
    return "sqlite"


def make(owner, name, points):
    with transaction() as db:
        label_set = labelsets.begin(db, owner, name, Origin.CONSENSUS, "As the test says.", {})
        labelsets.freeze(db, label_set, points)
    return label_set


def test_a_label_set_keeps_its_points_and_its_cases_without_any(organiser, tmp_path):
    full, empty, outside = make_cases(organiser.person, 3, phh3=False, names=["Full", "Empty", "Outside"])
    label_set = make(organiser.person, "Mine", {full.id: POINTS, empty.id: []})
    url = f"/api/v1/label-sets/{label_set.id}"

    cases = organiser.ok("GET", f"{url}/cases")["items"]
    assert [(case["name"], case["n_points"]) for case in cases] == [("Full", 2), ("Empty", 0)]
    first = organiser.ok("GET", f"{url}/points?limit=1")
    pages = [*first["items"], *organiser.ok("GET", first["next"])["items"]]
    assert [(point["x"], point["y"], point["label"], point["score"]) for point in pages] == POINTS
    assert organiser.ok("GET", f"{url}/points?case_id={empty.id}")["items"] == []

    (tmp_path / "points.csv").write_bytes(organiser.get(f"{url}/annotations?format=csv").content)
    read_back = {case: points.tolist() for case, points in read_label_set(tmp_path / "points.csv").points.items()}
    assert read_back == {"Full": [[10.5, 20], [300, 40]], "Empty": []}
    assert "0 points in this case" in organiser.html(f"/label-sets/{label_set.id}/cases/{empty.id}")
    assert organiser.get(f"/label-sets/{label_set.id}/cases/{outside.id}").status_code == 404


def test_a_label_set_is_frozen_and_its_digest_follows_its_content_alone(organiser):
    one, two = make_cases(organiser.person, 2, phh3=False)
    contents = [{one.id: POINTS}, {one.id: POINTS[::-1]}, {one.id: POINTS, two.id: []}, {one.id: POINTS[:1]}]
    made = [make(organiser.person, f"Set {number}", points) for number, points in enumerate(contents)]

    assert made[0].digest == made[1].digest and len({label_set.digest for label_set in made}) == 3
    with pytest.raises(Conflict), transaction() as db:
        labelsets.freeze(db, labelsets.get_label_set(db, organiser.person, made[0].id), {two.id: POINTS})


def test_a_label_set_is_its_owners_alone_and_gives_no_right_to_the_tissue(organiser):
    [case] = make_cases(organiser.person, 1, phh3=False)
    colleague = Client(make_person("colleague@example.org", organiser=True, admin=True))
    mine, theirs = (make(client.person, "Mine", {case.id: POINTS}) for client in (organiser, colleague))

    assert [item["id"] for item in colleague.ok("GET", "/api/v1/label-sets")["items"]] == [theirs.id]
    assert colleague.refused("GET", f"/api/v1/label-sets/{mine.id}/points")["status"] == 404
    assert case.name in colleague.html(f"/label-sets/{theirs.id}")
    assert colleague.get(f"/label-sets/{theirs.id}/cases/{case.id}").status_code == 404
