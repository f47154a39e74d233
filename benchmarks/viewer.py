"""How fast the rater's viewer is in Chromium, on a 7200 x 5400 pair served by a real server.

Run `python benchmarks/viewer.py`. The pair is a mosaic of the shared data's real H&E fields and real PHH3 crop.
The peer is OpenSeadragon loading and drawing the same tiles by itself, with its canvas drawer; it comes with the
frontend (`npm ci` in frontend/). Measured in a 1920 x 1080 window, on loopback and at 20 Mbit/s with 50 ms latency:

- the first sharp field, from the start of navigation with an empty cache;
- the next field sharp, after 2 s on the last, which on the slow network is the record `viewer`;
- frames from a click until its mark is drawn, against one frame;
- the frame rate while panning with 2,000 marks, against the rate with none: at 40x, and with all of them in view.
"""

import json
import statistics
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import sites
from harness import record
from mitostudy.accounts.gate import COOKIE
from support.chromium import installed_chromium
from support.clients import session_cookie
from support.studies import add
from support.viewer import ViewerPage

ROOT = Path(__file__).resolve().parents[1]
MARKS = 2000
OPENSEADRAGON = ROOT / "frontend/node_modules/openseadragon/build/openseadragon/openseadragon.min.js"
WINDOW = {"width": 1920, "height": 1080}
NETWORKS = {"loopback": None, "20 Mbit/s": {"latency": 50, "downloadThroughput": 2.5e6, "uploadThroughput": 2.5e6}}
STEPS = 4
PAUSE_MS = 2000

# Each side defines `firstSharp`, a promise of the time, and `step(view)`, a promise of the milliseconds taken.
# Both end on the animation frame after the one that drew the field, by when it has been handed to the screen.
OURS = """
const sharp = () => new Promise(done => new MutationObserver((changes, observer) => {
  if (changes.at(-1).target.dataset.tiles !== "sharp") return;
  observer.disconnect();
  requestAnimationFrame(() => done(performance.now()));
}).observe(document, {subtree: true, attributeFilter: ["data-tiles"]}));
window.firstSharp = sharp();
window.step = async () => {
  const [start, end] = [performance.now(), sharp()];
  document.querySelector("#next-field").click();
  return await end - start;
};
"""
PEER = """
const {image, first} = %s;
let viewer;
const go = ({x, y, width}) => viewer.viewport.zoomTo(1 / width, null, true)
  .panTo(new OpenSeadragon.Point(x + image.region.x, y + image.region.y), true);
const sharp = () => new Promise(done => viewer.addHandler("update-viewport", function check() {
  if (viewer.world.getItemCount() < 2 || ![0, 1].every(i => viewer.world.getItemAt(i).getFullyLoaded())) return;
  viewer.removeHandler("update-viewport", check);
  requestAnimationFrame(() => done(performance.now()));
}));
window.firstSharp = new Promise(done => addEventListener("DOMContentLoaded", () => {
  const element = document.createElement("div");
  Object.assign(element.style, {width: first.width + "px", height: first.height + "px"});
  document.body.replaceChildren(element);
  viewer = OpenSeadragon({element, drawer: "canvas", showNavigationControl: false, preserveViewport: true,
    immediateRender: true, maxTilesPerFrame: 32});
  const top = image.levels - 1;
  image.stains.forEach((stain, index) => viewer.addTiledImage({width: image.width, opacity: 1 - index / 2, tileSource: {
    width: image.width, height: image.height, tileSize: image.tile_size, minLevel: 0, maxLevel: top,
    getTileUrl: (level, column, row) => `${image.tiles_url}/${stain}/${top - level}/${column}_${row}.jpg`}}));
  go(first);
  done(sharp());
}));
window.step = async view => {
  const [start, end] = [performance.now(), sharp()];
  go(view);
  return await end - start;
};
"""
FRAMES_TO_MARK = """() => { window.framesToMark = new Promise(done => addEventListener("pointerup", event => {
  const canvas = document.querySelector(".viewer-marks"), box = canvas.getBoundingClientRect();
  const copy = new OffscreenCanvas(80, 80).getContext("2d");
  let frames = 0;
  const look = () => {
    frames++;
    copy.drawImage(canvas, box.x + 40 - event.clientX, box.y + 40 - event.clientY);
    copy.getImageData(0, 0, 80, 80).data.some(Boolean) ? done(frames) : requestAnimationFrame(look);
  };
  requestAnimationFrame(look);
}, {once: true})) }"""
# The mouse button is really down; a move is made for each frame, as a hand would: in a circle, at 1,000 px a second.
PAN = """async ([x, y]) => {
  const target = document.querySelector(".openseadragon-canvas"), viewer = document.querySelector("#viewer");
  const start = await new Promise(requestAnimationFrame);
  let [now, frames, last] = [start, 0, null];
  while (now - start < 1500) {
    const angle = (now - start) / 240;
    target.dispatchEvent(new PointerEvent("pointermove", {bubbles: true, pointerId: 1, pointerType: "mouse",
      isPrimary: true, buttons: 1, clientX: x + 250 * Math.sin(angle), clientY: y + 250 * Math.cos(angle)}));
    now = await new Promise(requestAnimationFrame);
    if (viewer.dataset.frame !== last) frames++;
    last = viewer.dataset.frame;
  }
  return 1000 * frames / (now - start);
}"""


def time_fields(page, url, script, network, views=None):
    """Milliseconds to the first field, their median to a next field, and the views that were shown."""
    if network:
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        session.send("Network.emulateNetworkConditions", {"offline": False, **network})
    page.add_init_script(script)
    page.goto(url)
    first = page.evaluate("firstSharp")
    shown, steps = [], []
    for step in range(STEPS + 1):
        if step:
            page.wait_for_timeout(PAUSE_MS)
            steps.append(page.evaluate("view => step(view)", views[step] if views else None))
        if not views:
            shown.append(json.loads(page.get_attribute("#viewer", "data-frame")))
    return first, statistics.median(steps), shown


def compare_fields(new_page, rater, name, network):
    with new_page(rater) as page:
        first, step, views = time_fields(page, rater.to_do()[0], OURS, network)
        image = json.loads(page.text_content("#config"))["image"]
    library = f'addEventListener("DOMContentLoaded", function () {{ {OPENSEADRAGON.read_text()}\n}});'
    peer = library + PEER % json.dumps({"image": image, "first": views[0]})
    with new_page(rater, bypass_csp=True) as page:
        # Any small page of the same origin will do to hold the peer.
        peer_first, peer_step, _ = time_fields(page, "/healthz", peer, network, views)
    record(f"viewer: first sharp field, {name}", first, peer_first, "ms")
    record("viewer" if network else f"viewer: next field sharp, {name}", step, peer_step, "ms")


def panning_rate(viewer, button):
    viewer.magnify("Fit")
    viewer.magnify(button)
    viewer.wait_until_sharp()
    viewer.page.mouse.move(800, 500)
    viewer.page.mouse.down()
    rate = statistics.median(viewer.page.evaluate(PAN, [800, 500]) for _ in range(2))
    viewer.page.mouse.move(900, 500)
    viewer.page.mouse.up()
    return rate


def frames_to_mark(viewer):
    worst = 0
    for x in range(200, 1400, 200):
        viewer.page.evaluate(FRAMES_TO_MARK)
        viewer.page.mouse.click(x, 500)
        worst = max(worst, viewer.page.evaluate("framesToMark"))
    return worst


def compare_marks(new_page, rater):
    [read] = rater.to_do()
    views = {"at 40x": "40x", "all in view": "Fit"}
    with new_page(rater) as page:
        viewer = ViewerPage(page).open(read)
        bare = {name: panning_rate(viewer, button) for name, button in views.items()}
        viewer.magnify("40x")
        record("viewer: a mark drawn", frames_to_mark(viewer), 1, "frames")
        viewer.wait_until_saved()
        points = np.random.default_rng(0).random((MARKS - len(rater.marks(read)), 2)) * sites.SIZE
        for batch in np.array_split(points, 4):
            rater.save(read, *(add(x, y, index % 3) for index, (x, y) in enumerate(batch)))
        viewer.expect_marks(MARKS)
        for name, button in views.items():
            rate = panning_rate(viewer, button)
            record(f"viewer: panning with {MARKS:,} marks, {name}", rate, bare[name], "frames/s", higher_is_better=True)


def measure(server, browser):
    @contextmanager
    def new_page(rater, **options):
        with browser.new_context(base_url=server.url, viewport=WINDOW, **options) as context:
            context.add_cookies([{"name": COOKIE, "value": session_cookie(rater.person), "url": server.url}])
            yield context.new_page()

    marker, *screeners = sites.study_of_real_tissue(1 + len(NETWORKS)).raters
    compare_marks(new_page, marker)
    for rater, (name, network) in zip(screeners, NETWORKS.items(), strict=True):
        compare_fields(new_page, rater, name, network)


def main():
    with sites.running_server("sqlite") as server, sync_playwright() as playwright:
        measure(server, playwright.chromium.launch(executable_path=installed_chromium()))


if __name__ == "__main__":
    main()
