"""The main job, from a first start to the export, with nothing done outside the browser."""

import csv
import json
import math
import re
import subprocess
import sys
from collections import defaultdict

import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

from mitostudy.demo import tissue
from support import browsing
from support.browsing import follow, press, tab
from support.realdata import DATA

RATERS = [f"rater{number}@example.org" for number in (1, 2, 3)]
# Where the real pair has its brown cells, and one cell that is not.
A, B, C, D = (90.0, 93.0), (238.0, 181.0), (642.0, 198.0), (390.0, 318.0)
FIRST_PHASE = [[A, B], [A, B, D], [A, C]]
SECOND_PHASE = [A, B, C]


def synthetic_files(folder):
    for number, width in ((1, 800), (2, 900)):
        section = tissue.generate(width, 540, seed=number)
        Image.fromarray(section.he).save(folder / f"tumour{number}_HE.png")
        Image.fromarray(section.phh3).save(folder / f"tumour{number}_PHH3.jpg", quality=95)


def real_files(folder):
    for stain in ("he", "phh3"):
        (folder / f"tumour1_{stain}.png").write_bytes((DATA / "registration/aligned" / f"{stain}.png").read_bytes())
    slide = DATA / "slides/CMU-1-Small-Region.svs"
    (folder / "tumour2_he.svs").write_bytes(slide.read_bytes())
    # No PHH3 of this slide exists, so a recoloured copy stands in for it.
    red, green, blue = Image.fromarray(tifffile.imread(slide)).split()
    Image.merge("RGB", (green, red, blue)).save(folder / "tumour2_phh3.jpg", quality=95)


def set_up(page, server, files):
    page.goto(re.search(r"http\S+/enter/\w+", server.output())[0])
    page.get_by_label("Email address").fill("organiser@example.org")
    browsing.choose_password(page, "Organiser", "Save and sign in")
    follow(page, "Upload slides")
    page.wait_for_load_state()
    page.locator("#files").set_input_files(files)
    broken = page.get_by_role("row", name="notes.svs")
    expect(broken).to_contain_text("Failed")
    expect(broken).to_contain_text("not an image")
    expect(page.get_by_text("In no case", exact=True)).to_have_count(4)
    page.locator("#next").get_by_label("µm/px").fill("0.25")
    page.locator("#next").get_by_label("µm/px").press("Enter")
    expect(page.get_by_text("Unknown")).to_have_count(0)
    follow(page, "Make cases")
    page.get_by_label("The images are aligned already").check()
    press(page, "Confirm the ticked pairs")
    expect(page.get_by_text("All 2 cases are ready")).to_be_visible(timeout=120_000)

    follow(page, "Make a study")
    browsing.start_study(page, "PHH3 and agreement", "H&E, then")
    browsing.invite(page, RATERS)
    links = [page.get_by_role("dialog").get_by_label(email).input_value() for email in RATERS]
    press(page, "Done")
    expect(page.get_by_role("row", name=RATERS[2])).to_be_visible()
    browsing.launch(page)
    return links


def click_at_three_zooms(viewer, points):
    for point, zoom in zip(points, ("40x", "20x", "Fit"), strict=False):
        viewer.magnify(zoom)
        viewer.click(*point)
    viewer.expect_marks(len(points))


def mark_without_overlay(viewer, points):
    expect(viewer.page.get_by_label("PHH3 opacity")).to_have_count(0)
    viewer.click(500, 450)
    viewer.remove(500, 450)
    click_at_three_zooms(viewer, points)


def mark_with_overlay(viewer):
    expect(viewer.page.get_by_label("PHH3 opacity")).to_be_in_viewport()
    viewer.set_opacity(70)
    click_at_three_zooms(viewer, SECOND_PHASE)
    viewer.magnify("40x")
    viewer.click(*D)
    viewer.relabel(*D, "3")


def exported(page, folder):
    with page.expect_download() as download:
        page.locator("a[href*='annotations?format=csv']").click()
    download.value.save_as(folder / "marks.csv")
    reads = defaultdict(list)
    with (folder / "marks.csv").open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            reads[row["phase"], row["rater"], row["case"]].append((float(row["x"]), float(row["y"]), row["label"]))
    return reads


def test_a_blinded_two_phase_study(server, worker, page_of, time, tmp_path):
    """On real tissue where that is at hand."""
    write_files = real_files if DATA.is_dir() else synthetic_files
    (folder := tmp_path / "files").mkdir()
    write_files(folder)
    (folder / "notes.svs").write_text("Not a slide")
    organiser = page_of()
    links = set_up(organiser, server, sorted(folder.iterdir()))

    raters = [page_of(device_scale_factor=ratio) for ratio in (1, 2, 1)]
    for page, link, points in zip(raters, links, FIRST_PHASE, strict=True):
        browsing.join(page, link)
        browsing.read_phase(page, lambda viewer, points=points: mark_without_overlay(viewer, points))
        expect(page.get_by_role("heading", name="Your next phase opens on")).to_be_visible()
    organiser.reload()
    expect(organiser.get_by_text("Washout", exact=True)).to_have_count(3)

    time.advance(days=28)
    for page, email in (*zip(raters, RATERS, strict=True), (organiser, "organiser@example.org")):
        page.reload()
        browsing.sign_in(page, email)
    for page in raters:
        browsing.read_phase(page, mark_with_overlay)
        expect(page.get_by_role("heading", name="You have finished the study")).to_be_visible()

    tab(organiser, "Results")
    # Both other raters must agree: the raters have 1 of 1 figures with 2 marks, 1 of 1 with 3, and 1 of 2 with 2.
    expect(organiser.get_by_text("0.56").first).to_be_visible(timeout=120_000)
    reads = exported(organiser, tmp_path)
    assert len(reads) == 2 * 3 * 2
    for (phase, rater, _), marks in reads.items():
        targets = FIRST_PHASE[int(rater[1:]) - 1] if phase == "H&E" else [*SECOND_PHASE, D]
        assert len(marks) == len(targets)
        assert all(math.dist(mark[:2], target) <= 1 for mark, target in zip(marks, targets, strict=True))
        assert phase == "H&E" or [mark[2] for mark in marks] == ["H&E and PHH3"] * 3 + ["PHH3 only"]

    served = organiser.request.get("/api/v1/studies/1/analysis").json()["phases"]
    command = [sys.executable, "-m", "mitostudy", "analyze", tmp_path / "marks.csv", "--json"]
    computed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["phases"]
    for phases in (served, computed):
        assert phases["H&E"]["f1"]["mean"] == pytest.approx((2 / 3 + 1 / 2 + 1 / 2) / 3)
        assert (phases["H&E with PHH3"]["f1"]["mean"], phases["H&E with PHH3"]["consensus_count"]) == (1, 6)
