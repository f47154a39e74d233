"""Rules 7 and 8, and what is stored beside the marks."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from mitostudy.core.database import transaction
from mitostudy.reading.tables import Mark, MarkEvent
from support.studies import REASON, add, make_study, relabel, remove


@pytest.fixture
def rater(organiser):
    return make_study(organiser, template="crossover", crossover=False, each_phase={"labels": LABELS}).raters[0]


@pytest.fixture
def read(rater):
    read = rater.to_do()[0]
    rater.open(read)
    return read


LABELS = [{"name": name, "key": key, "colour": "#00ff00"} for name, key in (("Sure", "1"), ("Unsure", "2"))]


def logged():
    with transaction() as db:
        return db.scalars(select(MarkEvent).order_by(MarkEvent.id)).all()


def progress(seen=b"", visit="first", seconds=0):
    return {
        "seen": {"he": base64.b64encode(seen).decode(), "phh3": base64.b64encode(seen).decode()},
        "view": {"x": 1, "y": 2, "magnification": 40, "field": 3},
        "visit": visit,
        "active_seconds": seconds,
        "screen": {"width": 1920, "height": 1080, "pixel_ratio": 2},
    }


def test_marks_are_what_the_log_comes_to(rater, read):
    events = [add(0.1, 479.9, mark_id="a"), add(5, 6, mark_id="b"), relabel("a", 1), remove("b"), add(7, 8, 1, "c")]
    assert rater.save(read, *events)["seq"] == 5
    rater.save(read, remove("c"), add(9, 9, mark_id="c"), add(1, 1, mark_id="a"), relabel("b", 1), remove("never"))
    assert rater.marks(read) == [{"id": "a", "x": 0.1, "y": 479.9, "label": 1}, {"id": "c", "x": 9, "y": 9, "label": 0}]
    assert [event.seq for event in logged()] == list(range(1, 11))


def test_the_overlays_opacity_is_kept_with_the_mark(rater, read):
    rater.save(read, add(1, 2) | {"opacity": 0.35})
    with transaction() as db:
        assert db.scalar(select(Mark.opacity)) == 0.35


def test_a_retry_changes_nothing_also_after_the_read_has_closed(rater, read):
    made = add(1, 2, mark_id="a")
    rater.save(read, made, made, remove("a"))
    assert rater.save(read, made) == {"outcomes": {made["id"]: "saved"}, "seq": 2, "open": True}
    assert rater.marks(read) == []
    rater.finish(read)
    assert rater.save(read, made) == {"outcomes": {made["id"]: "saved"}, "seq": None, "open": False}
    assert len(logged()) == 2


def test_a_late_change_is_kept_aside_and_never_counted(organiser, rater, read):
    rater.finish(read)
    late = add(3, 4, 1)
    assert rater.save(read, late)["outcomes"] == {late["id"]: "late"}
    rater.ok("POST", f"{read}/revise")
    rater.open(read)
    assert rater.save(read, late)["outcomes"] == {late["id"]: "late"}
    assert rater.marks(read) == []
    [kept] = organiser.ok("GET", f"{rater.api}/late-changes")["items"]
    assert (kept["op"], kept["x"], kept["y"], kept["label"]) == ("add", 3, 4, "Unsure")
    assert "1 late change" in organiser.html(rater.study.url)
    assert "came too late" in organiser.html(rater.api.removeprefix("/api/v1"))


def test_changes_that_waited_in_a_browser_count_once_the_read_is_reopened(organiser, rater, read):
    organiser.ok("POST", f"{rater.api}/close-phase", REASON)
    organiser.ok("POST", f"{rater.api}/reopen", {"read_ids": [rater.records()[0]["id"]]} | REASON)
    assert list(rater.save(read, add(1, 1))["outcomes"].values()) == ["saved"]


@pytest.mark.parametrize(("changes", "state"), [([], "finished"), ([add(1, 1)], "missed")])
def test_a_revised_read_that_is_left_open_counts_only_if_it_is_unchanged(organiser, rater, read, changes, state):
    rater.finish(read)
    rater.ok("POST", f"{read}/revise")
    rater.save(read, *changes)
    organiser.ok("POST", f"{rater.study.api}/close")
    assert rater.records()[0]["state"] == state


def test_a_late_comment_is_kept_aside_too(rater, read):
    rater.ok("PUT", f"{read}/comment", {"comment": "In time"})
    rater.finish(read)
    answers = [rater.ok("PUT", f"{read}/comment", {"comment": text})["late"] for text in ("In time", "Later")]
    assert answers == [False, True]
    assert (rater.records()[0]["comment"], rater.records()[0]["late_comment"]) == ("In time", "Later")


def test_a_mark_that_does_not_fit_is_refused_alone(rater, read):
    events = [add(640, 1), add(1, -0.01), add(1, 1, label=2), add(639.99, 0)]
    assert list(rater.save(read, *events)["outcomes"].values()) == ["refused", "refused", "refused", "saved"]


@pytest.mark.parametrize("fault", [{"x": None}, {"label": None}, {"op": "move"}, {"id": "\0"}, {"x": "NaN"}])
def test_a_malformed_batch_is_refused_whole(rater, read, fault):
    assert rater.refused("POST", f"{read}/events", {"events": [add(1, 1), add(2, 2) | fault]})["status"] == 422
    assert logged() == []


def test_a_read_is_finished_only_with_exactly_the_servers_marks(rater, read):
    rater.save(read, add(1.5, 2.5))
    [mark] = rater.marks(read)
    for seen in ([], [mark | {"label": 1}], [mark | {"x": 1.6}], [mark, mark]):
        assert rater.refused("POST", f"{read}/finish", {"marks": seen})["code"] == "out_of_step"
    answer = rater.ok("POST", f"{read}/finish", {"marks": [mark]})
    assert answer == {"next": rater.to_do()[0]} == rater.ok("POST", f"{read}/finish", {"marks": [mark]})


def test_saving_and_finishing_at_once_neither_lose_nor_double(rater, read):
    events = [add(number, number) for number in range(12)]
    with ThreadPoolExecutor(8) as pool:
        saves = [pool.submit(rater.save, read, event) for event in events[:2] * 2]
        finishing = pool.submit(rater.post, f"{read}/finish", json={"marks": []})
        saves += [pool.submit(rater.save, read, event) for event in events * 2]
    outcomes = {pair for save in saves for pair in save.result()["outcomes"].items()}
    finished = finishing.result().is_success
    assert outcomes == {(event["id"], "late" if finished else "saved") for event in events}
    assert [event.seq for event in logged()] == ([None] * 12 if finished else list(range(1, 13)))
    assert rater.records()[0]["marks"] == (0 if finished else 12)


def test_coverage_only_grows_and_visits_add_up(rater, read):
    assert rater.open(read)["grid"] == {"cell_px": 128, "columns": 5, "rows": 4}
    rater.ok("PUT", f"{read}/progress", progress(b"\x0f", seconds=30))
    rater.ok("PUT", f"{read}/progress", progress(b"\x03", seconds=20))
    answer = rater.ok("PUT", f"{read}/progress", progress(b"\x00\x00\xff\xff", "second", seconds=5))
    assert answer == {"coverage": {"he": 8 / 20, "phh3": 0}}
    state = rater.ok("GET", f"{read}/state")
    assert (base64.b64decode(state["seen"]["he"]), state["view"]["field"]) == (b"\x0f\x00\x0f", 3)
    assert (rater.records()[0]["active_seconds"], rater.records()[0]["screens"]) == (35, ["1920 × 1080 at 2x"])


def test_the_server_demands_the_minimum_coverage_unless_the_case_is_unreadable(rater, read):
    rater.study.change_protocol({"min_coverage": 0.8})
    rater.ok("PUT", f"{read}/progress", progress(b"\xff\x7f"))
    assert "you have seen 75%" in rater.refused("POST", f"{read}/finish", {"marks": []})["message"]
    rater.ok("PUT", f"{read}/progress", progress(b"\xff\xff"))
    other = rater.finish(read)["next"]
    rater.open(other)
    rater.ok("PUT", f"{other}/comment", {"comment": "<b>Folded</b>"})
    rater.finish(other, unreadable=True)
    assert [record["state"] for record in rater.records()] == ["finished", "unreadable"]
    assert "&lt;b&gt;Folded" in rater.study.organiser.html(rater.api.removeprefix("/api/v1"))
