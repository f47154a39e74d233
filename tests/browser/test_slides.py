"""The organiser's way from files to cases, in Chromium."""

import io
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

from mitostudy.core.database import transaction
from mitostudy.demo import tissue
from mitostudy.imaging.transform import Transform
from mitostudy.slides.tables import Case
from slides.helpers import SIZE, add_case, add_slide, he, listed, speck, tiff, turned
from support.cases import section
from support.clients import run_jobs
from support.processes import wait_until
from support.studies import make_study
from support.viewer import ViewerPage


def viewer_of(page, element="#viewer"):
    viewer = ViewerPage(page)
    viewer.element = page.locator(element)
    return viewer.open()


def brownness(viewer, case_x, case_y):
    """How much redder than blue the screen is round a case pixel."""
    x, y = viewer.locate(case_x, case_y)
    viewer.wait_until_sharp()
    shot = viewer.page.screenshot(clip={"x": x - 6, "y": y - 6, "width": 12, "height": 12})
    red, _, blue = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).mean(axis=(0, 1))
    return red - blue


def test_two_unaligned_slides_become_a_launched_case_whose_overlay_sits_on_the_right_cells(
    organiser, page_of, worker, time, tmp_path
):
    drawn = tissue.generate(1280, 960, seed=2, figures_per_mm2=250)
    (tmp_path / "B17 HE.tif").write_bytes(tiff(drawn.he, mpp=None))
    (tmp_path / "B17 pHH3.tif").write_bytes(tiff(turned(drawn.phh3[:, ::-1], 20, (25, -15))[0], mpp=None))
    page = page_of(organiser.person)
    page.goto("/slides")
    page.locator("#files").set_input_files(list(tmp_path.glob("B17*")))
    expect(page.get_by_text("2 slides do not say their resolution")).to_be_visible()
    page.get_by_role("spinbutton", name="µm/px").fill("0.25")
    page.get_by_role("button", name="Set for all 2").click()
    expect(page.get_by_text("The resolution is set")).to_be_visible()
    page.get_by_role("link", name="Make cases").click()
    expect(page.get_by_label("PHH3 of B17 HE.tif")).to_contain_text("B17 pHH3.tif")
    page.get_by_role("button", name="Confirm the ticked pairs").click()
    page.get_by_role("link", name="B17", exact=True).click()

    page.get_by_role("link", name="Change the region").click()
    viewer = viewer_of(page)
    page.get_by_label("Area in mm²").fill("0.03")
    viewer.click(650, 470)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Your case is ready")).to_be_visible(timeout=120_000)
    with transaction() as db:
        case = db.get_one(Case, 1)
    assert (case.width, case.height) == (800, 600)
    assert (case.slide_x, case.slide_y) == pytest.approx((250, 170), abs=2)

    study = make_study(organiser, [case])
    [rater] = study.raters
    rater.read_all()
    study.wait(time, days=29)
    viewer = ViewerPage(page_of(rater.person)).open(rater.to_do()[0])
    viewer.magnify("40x")
    viewer.set_opacity(100)
    cells = [(cell.x - case.slide_x, cell.y - case.slide_y, cell.kind) for cell in drawn.cells]
    cells = [(x, y, kind) for x, y, kind in cells if 50 < x < 750 and 50 < y < 550]
    brown = [(x, y) for x, y, kind in cells if kind in (tissue.Kind.BOTH, tissue.Kind.PHH3_ONLY)]
    assert len(brown) >= 4
    for x, y in brown:
        assert brownness(viewer, x, y) > 15 > brownness(viewer, x + 40, y)


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_an_upload_resumes_after_a_reload_and_a_folder_arrives_slide_by_slide(organiser, page_of, site, tmp_path):
    folder = tmp_path / "scans"
    (folder / "3D").mkdir(parents=True)
    large = speck(1) + os.urandom(33 * 2**20)
    files = {
        "large.tif": large,
        "notes.txt": b"a",
        ".DS_Store": b"a",
        "3D.mrxs": b"a",
        "3D/Slidedat.ini": b"",
        "3D/1.dat": b"a",
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    page = page_of(organiser.person)
    page.on("dialog", lambda question: question.accept())
    # The first piece gets through, and the second never does.
    page.add_init_script("""
        const send = XMLHttpRequest.prototype.send;
        XMLHttpRequest.prototype.send = function (body) {
          if (!(body?.size > 2 ** 20 && body.size < 2 ** 21 && !sessionStorage.resumed)) send.call(this, body);
          if (body?.size > 2 ** 20) (window.pieces ??= []).push(body.size);
        };
    """)
    page.goto("/slides")
    page.locator("#folder").set_input_files(folder)
    expect(page.locator("#upload-summary")).to_contain_text("Passed over, as no slides: scans/notes.txt.")
    expect(page.get_by_role("link", name="scans/3D.mrxs")).to_be_visible()
    page.wait_for_function("() => window.pieces?.length === 2")

    page.evaluate("sessionStorage.resumed = true")
    page.reload()
    expect(page.locator("#upload-list")).to_contain_text("Stopped at 33.6 MB of 34.6 MB")
    for name in ("3D.mrxs", "3D/Slidedat.ini", "3D/1.dat"):
        (folder / name).unlink()
    page.locator("#folder").set_input_files(folder)
    expect(page.get_by_role("link", name="scans/large.tif")).to_be_visible()
    assert page.evaluate("pieces") == [len(large) - 32 * 2**20]
    assert next((site / "slides").rglob("large.tif")).read_bytes() == large
    assert [path.name for path in sorted(next((site / "slides").rglob("3D")).iterdir())] == ["1.dat", "Slidedat.ini"]

    (tmp_path / "more" / "HE").mkdir(parents=True)
    (tmp_path / "more" / "HE" / "dropped.tif").write_bytes(speck(2))
    chromium = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(tmp_path / "more")], "dragOperationsMask": 1}
        chromium.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 200, "data": data})
    expect(page.get_by_role("link", name="more/HE/dropped.tif")).to_be_visible()
    assert [slide["state"] for slide in listed(organiser, "slides")] == ["failed", "ready", "ready"]
    page.reload()
    page.get_by_role("checkbox", name="scans/3D.mrxs").check()
    page.get_by_role("button", name="Delete ticked").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("columnheader", name="2 slides")).to_be_visible()


def test_a_held_pair_is_reviewed_mended_with_landmarks_and_given_a_second_region(organiser, page_of):
    moved, matrix = turned(section(*SIZE).phh3, 170)
    slides = add_slide(organiser, "he.tif", he()), add_slide(organiser, "phh3.tif", tiff(moved))
    case = add_case(organiser, *slides, aligned=True, patient="P1")
    page = page_of(organiser.person)
    page.goto("/cases")
    page.get_by_role("link", name="Review").click()
    viewer = viewer_of(page)
    expect(page.locator("#legend")).to_contain_text("No matching cells were found")
    page.get_by_label("Show where it is poor").uncheck()
    looks = set()
    for mode in ("Overlay", "Checkerboard", "Side by side"):
        page.get_by_role("button", name=mode).click()
        viewer.wait_until_sharp()
        looks.add(viewer.element.screenshot())
    assert len(looks) == 3
    page.get_by_role("button", name="Blink").click()
    for opacity in ("100", "0"):
        page.wait_for_function("opacity => document.querySelector('[type=range]').value === opacity", arg=opacity)

    page.get_by_role("link", name="Mend with landmarks").click()
    viewers = viewer_of(page, "#he"), viewer_of(page, "#phh3")
    for point in ((200, 150), (450, 170), (300, 350)):
        viewers[0].click(*point)
        viewers[1].click(*Transform(matrix).map(point))
    page.get_by_role("button", name="Register from these").click()
    expect(page.get_by_text("Registering and cutting the PHH3")).to_be_visible()
    run_jobs()
    expect(page.get_by_text("from your landmarks")).to_be_visible()
    expect(page.get_by_text("This case is ready")).to_be_visible()

    page.get_by_role("button", name="Edit details").click()
    page.get_by_label("Value").first.fill("Meningioma")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("definition").filter(has_text="Meningioma")).to_be_visible()
    page.get_by_role("link", name="Change the region").click()
    viewer = viewer_of(page)
    expect(page.get_by_text("does not fit on the slide")).to_be_visible()
    page.get_by_label("Area in mm²").fill("0.0012")
    viewer.click(5, 5)
    page.get_by_role("button", name="Add another region").click()
    viewer.press("Enter")
    page.get_by_role("button", name="Save", exact=True).click()
    page.wait_for_url("**/cases")
    first, second = organiser.ok("GET", "/api/v1/cases")["items"]
    assert [(one["slide_x"], one["slide_y"], one["width"], one["height"]) for one in (first, second)] == [
        (0, 0, 160, 120),
        pytest.approx((240, 180, 160, 120), abs=1),
    ]
    assert (second["name"], second["patient"], second["columns"]) == (
        "A case region 2",
        "P1",
        {"Tumour type": "Meningioma"},
    )
    assert second["phh3_slide_id"] == case["phh3_slide_id"]


def children(pid):
    return [int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()]


def running_jobs(worker):
    """A job leads a process group of its own, unlike the short programs that libraries start while they load."""
    try:
        return [job for child in children(worker.process.pid) for job in children(child) if os.getpgid(job) == job]
    except FileNotFoundError, ProcessLookupError:
        return []


@pytest.mark.parametrize("database_kind", ["sqlite"])
@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux to find the job's process")
def test_a_crash_while_decoding_fails_that_slide_alone_and_can_be_retried(organiser, worker):
    file = io.BytesIO()
    tifffile.imwrite(file, np.zeros((12288, 12288), np.uint8), tile=(512, 512), compression="zlib")
    slide = add_slide(organiser, "large.tif", file.getvalue(), opened=False)
    [job] = wait_until(lambda: running_jobs(worker))
    os.kill(job, signal.SIGSEGV)
    other = add_slide(organiser, "small.tif", speck(1), opened=False)

    def opened(slide):
        now = organiser.ok("GET", f"/api/v1/slides/{slide['id']}")
        return now["state"] != "opening" and now

    assert "crashed" in wait_until(lambda: opened(slide))["error"]
    assert wait_until(lambda: opened(other))["state"] == "ready"
    organiser.ok("POST", f"/api/v1/slides/{slide['id']}/retry")
    assert wait_until(lambda: opened(slide))["state"] == "ready"
