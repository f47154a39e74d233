import pytest

from mitostudy import agreement
from mitostudy.core.database import transaction
from mitostudy.results.annotations import Annotations
from mitostudy.studies.tables import Study
from support.realdata import DATA, needs_real_data
from transfer.importing import Draft, whole_cases

pytestmark = needs_real_data


@pytest.fixture
def database_kind():
    return "sqlite"


def draft_of(organiser, path, kind, size):
    """With a case for each of its first twenty images."""
    draft = Draft(organiser, {path.name: path.read_bytes()}, kind=kind)
    cases = whole_cases(organiser.person, *(image["name"] for image in draft.plan["images"][:20]), size=size)
    return draft.settled(), cases


def test_the_ten_raters_give_their_published_figures_as_an_outside_study(organiser):
    draft, _ = draft_of(organiser, DATA / "ten_raters" / "marks.csv", "study", (7017, 5263))
    draft.choose(unmarked="empty").accept()
    with transaction(writes=False) as db:
        marks = Annotations.of(db, db.get_one(Study, draft.details["study_id"])).marks()
    phases = agreement.analyze(marks).phases
    assert {name: phase.f1.mean for name, phase in phases.items()} == pytest.approx(
        {"unaided": 0.6326, "assisted": 0.9193}, abs=0.001
    )
    assert [phase.icc["2,1"].value for phase in phases.values()] == pytest.approx([0.794905, 0.976029], abs=1e-6)


def test_midogs_unlabelled_image_is_asked_about_and_its_look_alikes_do_not_count(organiser):
    draft, cases = draft_of(organiser, DATA / "formats" / "MIDOGpp_subset.json", "label_set", (7215, 5412))
    assert draft.asked == ["unmarked"]
    assert "151.tiff" in draft.plan["questions"][0]["message"]
    assert {one["counts"]: one["marks"] for one in draft.plan["classes"]} == {True: 15, False: 26}
    assert (4361, 371) in draft.points(cases["001.tiff"])


def test_sliderunners_votes_are_asked_about_for_a_label_set_and_flagged_in_a_study(organiser):
    draft, _ = draft_of(organiser, DATA / "formats" / "MITOS2014.sqlite", "study", (5000, 5000))
    assert draft.plan["marks_in_files"] == 7807
    assert "voted on the same points" in draft.plan["warnings"][-1]
    assert draft.choose(kind="label_set").plan["files"][0]["question"]["key"] == "votes"
    draft.choose(files=[{"name": "MITOS2014.sqlite", "answers": {"votes": "agreed"}}])
    assert (draft.plan["marks_in_files"], "people" in draft.asked) == (3633, False)
