"""How soon the next crop of a candidate review is on screen after a key, in Chromium against a real server.

Run `python benchmarks/review.py`. The review has 10,000 candidates at random places in 84 cases. The cases share the
tiles of one 7200 x 5400 mosaic of the shared data's real H&E fields, but each has its own addresses, so the browser
fetches them anew. A key comes every 250 ms, quicker than anyone judges, for 80 candidates and across a border between
cases. The time runs from the key's event to the frame after the one that drew the fully loaded crop.

The slowest of them, at 20 Mbit/s with 50 ms latency, is recorded against the aim of 50 ms. The peer in a second record
is the same crop's tiles fetched and decoded only once the key is pressed, as a page that loads nothing ahead would.
"""

import statistics

import numpy as np
from playwright.sync_api import sync_playwright

import sites
from harness import record
from mitostudy.accounts.gate import COOKIE
from mitostudy.core import database
from mitostudy.slides import cases
from mitostudy.slides.tables import Case
from support.cases import add_image, prepared
from support.chromium import installed_chromium
from support.clients import session_cookie
from support.studies import make_review, verdict
from support.viewer import ReviewPage, ViewerPage
from viewer import NETWORKS, WINDOW

CANDIDATES, CASES = 10_000, 84
KEYS, PACE_MS = 80, 250
AIM_MS = 50

TIME_KEYS = """() => {
  window.waits = [];
  addEventListener("keydown", ({timeStamp}) => {
    const crop = document.querySelector("#crop"), before = crop.dataset.candidate;
    const look = () => {
      const isThere = crop.dataset.candidate !== before && crop.querySelector("[data-tiles=sharp]");
      requestAnimationFrame(isThere ? () => waits.push(performance.now() - timeStamp) : look);
    };
    requestAnimationFrame(look);
  }, {capture: true});
}"""
ON_DEMAND = """async ([url, {x, y}]) => {
  const start = performance.now();
  const span = middle => [...new Set([-128, 127].map(side => Math.max(0, middle + side) >> 9))];
  const tiles = span(x).flatMap(column => span(y).map(row => `${url}/tiles/he/0/${column}_${row}.jpg`));
  await Promise.all(tiles.map(async tile => createImageBitmap(await (await fetch(tile, {cache: "no-store"})).blob())));
  return performance.now() - start;
}"""


def large_review():
    organiser = sites.new_organiser()
    with database.transaction() as db:
        slide = add_image(db, organiser.person, "he.tif", sites.he_mosaic())
        first = cases.make_case(db, organiser.person, "Mosaic", slide, None)
    [first] = prepared(organiser.person, [first.id])
    with database.transaction() as db:
        stored = db.get_one(Case, first.id)
        same = {name: getattr(stored, name) for name in set(Case.__table__.c.keys()) - {"id", "name", "key"}}
        copies = [Case(name=f"Mosaic {number}", **same) for number in range(1, CASES)]
        db.add_all(copies)
    points = np.random.default_rng(0).random((CANDIDATES, 2)) * sites.SIZE
    return make_review(organiser, [first, *copies], [own.tolist() for own in np.array_split(points, CASES)])


def measure(page, rater, network):
    """The waits after each key, and the peer's."""
    read = rater.to_judge()[0]
    offered = rater.candidates(read)
    rater.save(read, *(verdict(candidate, True) for candidate in offered[: -KEYS // 2]))
    if network:
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        session.send("Network.emulateNetworkConditions", {"offline": False, **network})
    page.goto(read)
    review = ReviewPage(page)
    assert review.total == CANDIDATES
    on_demand = [page.evaluate(ON_DEMAND, [read, candidate]) for candidate in offered[:20]]
    page.evaluate(TIME_KEYS)
    reads = set()
    for number in range(KEYS):
        reads.add(review.judge("12"[number % 2]).split()[0])
        page.wait_for_timeout(PACE_MS)
    ViewerPage(page).wait_until_saved()
    waits = page.evaluate("waits")
    assert len(reads) == 2 and len(waits) == KEYS
    return waits, on_demand


def main():
    with sites.running_server("sqlite") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed_chromium())
        for rater, (name, network) in zip(large_review().raters, NETWORKS.items(), strict=False):
            with browser.new_context(base_url=server.url, viewport=WINDOW) as context:
                context.add_cookies([{"name": COOKIE, "value": session_cookie(rater.person), "url": server.url}])
                waits, on_demand = measure(context.new_page(), rater, network)
            print(f"{name}: 95 % within {np.percentile(waits, 95):.0f} ms, the slowest {max(waits):.0f} ms")
            record(f"review: median crop, {name}", statistics.median(waits), statistics.median(on_demand), "ms")
            if network:
                record("review", max(waits), AIM_MS, "ms")


if __name__ == "__main__":
    main()
