import io

import pytest
from PIL import Image

from support.clients import Client, make_person
from support.studies import make_study


@pytest.fixture
def draft(organiser):
    return make_study(organiser, cases=0, raters=0, launch=False)


def add_picture(study, colour="red"):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x010E] = "Secretcase"
    Image.new("RGB", (2000, 100), colour).save(file, "JPEG", exif=exif)
    return study.organiser.ok("POST", f"{study.api}/pictures", files={"file": file.getvalue()})["address"]


def test_the_default_template_is_the_papers_study(draft):
    first, second = draft.protocol()["phases"]
    assert (first["phh3"], second["phh3"], second["washout_days"]) == (False, True, 28)
    assert [(label["name"], label["counts"]) for label in second["labels"]] == [
        ("H&E and PHH3", True),
        ("H&E only", True),
        ("PHH3 only", False),
    ]


def test_only_those_allowed_make_studies(site):
    assert Client(make_person("rater@example.org")).refused("POST", "/api/v1/studies", {"title": "x"})["status"] == 403


def test_a_draft_takes_any_number_of_phases_in_any_order(draft):
    first, second = draft.protocol()["phases"]
    third = first | {"name": "Third", "washout_days": 3.5}
    for phases, crossover in (
        ([first, second, third], True),
        ([second | {"washout_days": 0}], False),
        ([first, third], True),
    ):
        assert draft.change_protocol(phases=phases, crossover=crossover)["phases"] == phases
        assert draft.protocol()["phases"] == phases


@pytest.mark.parametrize(
    ("spoil", "field"),
    [
        (lambda phase: phase.update(name="h&e"), "phases.1.name"),
        (lambda phase: phase.update(name=" "), "phases.1.name"),
        (lambda phase: phase.update(washout_days=-1), "phases.1.washout_days"),
        (lambda phase: phase.update(instructions="\0"), "phases.1.instructions"),
        (lambda phase: phase.update(opens_at="2030-02-01T00:00", due_at="2030-01-01T00:00Z"), "phases.1.due_at"),
        (lambda phase: phase.update(due_at="0001-01-01T00:00"), "phases.1.due_at"),
        (lambda phase: phase["labels"][2].update(key="1"), "phases.1.labels.2.key"),
        (lambda phase: phase["labels"][1].update(colour="red;"), "phases.1.labels.1.colour"),
        (lambda phase: phase.update(labels=phase["labels"][2:]), "phases.1.labels.0.counts"),
    ],
)
@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_an_error_names_its_field(draft, spoil, field):
    protocol = draft.protocol()
    spoil(protocol["phases"][1])
    assert draft.organiser.refused("PUT", f"{draft.api}/protocol", protocol)["field"] == field


def test_dates_are_stored_in_utc_and_shown_in_each_persons_zone(organiser):
    organiser.ok("PUT", "/api/v1/me", {"name": "Organiser", "time_zone": "Europe/Berlin"})
    study = make_study(organiser, cases=1, template="single_expert", each_phase={"opens_at": "2100-07-01T09:00"})
    assert study.protocol()["phases"][0]["opens_at"] == "2100-07-01T07:00:00Z"
    assert 'value="2100-07-01T09:00"' in organiser.html(f"{study.url}/protocol")
    [rater] = study.raters
    rater.ok("PUT", "/api/v1/me", {"name": "Rater", "time_zone": "Asia/Tokyo"})
    assert "1 July 2100, 16:00 JST" in rater.html(rater.list_url)


def test_a_protocol_file_carries_the_protocol_and_its_pictures(draft):
    draft.change_protocol({"instructions": f"Like this: ![A figure]({add_picture(draft)})"}, quarter_turns=True)
    saved = draft.organiser.get(f"{draft.api}/protocol/file").content
    other = Client(make_person("other@example.org", organiser=True))
    made = other.ok(
        "POST", "/api/v1/studies/from-file", data={"title": "Copy"}, files={"file": b"\xef\xbb\xbf" + saved}
    )
    loaded = other.ok("GET", f"/api/v1/studies/{made['id']}/protocol")
    picture = other.get(loaded["phases"][0]["instructions"].split("(")[1][:-1]).content
    assert Image.open(io.BytesIO(picture)).size == (1600, 80)
    assert b"Secretcase" not in picture
    original = draft.protocol()
    for protocol in (original, loaded):
        for phase in protocol["phases"]:
            phase["instructions"] = phase["instructions"].split("(")[0]
    assert loaded == original


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"[]", b'{"mitostudy_protocol": 2}'])
@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_a_wrong_file_is_refused_by_name(draft, content):
    organiser, files = draft.organiser, {"file": ("wrong.json", content)}
    refusal = organiser.refused("POST", "/api/v1/studies/from-file", data={"title": "Copy"}, files=files)
    assert "not a protocol file" in refusal["message"]
    assert "not a PNG" in organiser.refused("POST", f"{draft.api}/pictures", files=files)["message"]


def test_a_rater_sees_only_the_pictures_of_their_open_phase(organiser):
    study = make_study(organiser, cases=1)
    addresses = [add_picture(study, colour) for colour in ("pink", "brown")]
    phases = [
        phase | {"instructions": f"![]({one})"}
        for phase, one in zip(study.protocol()["phases"], addresses, strict=True)
    ]
    study.change_protocol(phases=phases)
    assert [study.raters[0].get(address).status_code for address in addresses] == [200, 404]


def test_instructions_are_markdown_and_never_html(organiser):
    text = "**Look** <script>alert(1)</script> [here](javascript:alert(1))"
    [rater] = make_study(organiser, cases=1, each_phase={"instructions": text}).raters
    for page in (rater.html(rater.list_url), rater.html(rater.to_do()[0])):
        assert "<strong>Look</strong> &lt;script&gt;" in page
        assert 'href="javascript' not in page


def test_a_deleted_draft_leaves_its_cases_and_no_trace_in_the_next_study(organiser):
    draft = make_study(organiser, cases=1, launch=False)
    add_picture(draft)
    organiser.ok("DELETE", draft.api)
    following = make_study(organiser, draft.cases, raters=0, launch=False)
    assert [study["id"] for study in organiser.ok("GET", "/api/v1/studies")["items"]] == [following.id]
    assert [entry["action"] for entry in organiser.ok("GET", f"{following.api}/audit")["items"]] == [
        "case made",
        "study made",
        "cases added",
    ]


def test_lists_come_in_pages(organiser):
    made = [organiser.ok("POST", "/api/v1/studies", {"title": title})["id"] for title in "abc"]
    first = organiser.ok("GET", "/api/v1/studies?limit=2")
    second = organiser.ok("GET", first["next"])
    assert ([study["id"] for study in first["items"] + second["items"]], second["next"]) == (made, None)
