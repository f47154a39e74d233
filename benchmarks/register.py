"""Registration beside qt-wsi-registration, the paper's method, with the settings in its README.

It measures the error on the real re-stained pairs, and error, CPU time and memory on a 7200 x 5400 synthetic pair with
a known smooth warp. CPU time leaves out the imports on both sides.

With --huge it instead registers and cuts one region of two 100,000 x 80,000 slides (5 GB of disk).
"""

import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from harness import DATA, record
from imaging_support import HEIGHT, WIDTH, run, write_mosaic, write_slide
from mitostudy.demo.tissue import generate
from peers import python_with

OURS = """
import json, pathlib, sys, time
from mitostudy.imaging.pyramid import cut_phh3
from mitostudy.imaging.region import Region
from mitostudy.imaging.registration import register
from mitostudy.imaging.slide import open_slide
region = Region(*map(int, sys.argv[4:])) if sys.argv[4:] else None
start = time.process_time()
with open_slide(sys.argv[1]) as he, open_slide(sys.argv[2]) as phh3:
    result = register(he, phh3, region, he_mpp=0.25)
    assert result.quality.ok, result.quality.reason
    if region:
        cut_phh3(he, phh3, result.transform, region, pathlib.Path(sys.argv[1]).with_name("case.tiles"), mpp=0.25)
print(json.dumps([time.process_time() - start, result.transform.map(json.loads(sys.argv[3])).tolist()]))
"""
PEER = """
import json, sys, time
import numpy as np
from qt_wsi_reg.registration_tree import RegistrationQuadTree
start = time.process_time()
tree = RegistrationQuadTree(
    source_slide_path=sys.argv[1], target_slide_path=sys.argv[2], point_extractor="sift", maxFeatures=512,
    crossCheck=False, flann=False, ratio=0.6, use_gray=False, homography=True, filter_outliner=False, debug=False,
    target_depth=1, run_async=True, num_workers=2, thumbnail_size=(1024, 1024))
seconds = time.process_time() - start
boxes = tree.transform_boxes(np.array([[x, y, 1, 1] for x, y in json.loads(sys.argv[3])]))
print(json.dumps([seconds, np.array(boxes)[:, :2].tolist()]))
"""


def trial(python: str, program: str, he: Path, phh3: Path, pairs: np.ndarray, *region: int) -> dict[str, float]:
    result = run(python, "-c", program, he, phh3, json.dumps(pairs[:, :2].round(3).tolist()), *region)
    seconds, mapped = json.loads(result.output.splitlines()[-1])
    median, p95 = np.percentile(np.linalg.norm(mapped - pairs[:, 2:], axis=1), [50, 95])
    figures = {"median px": median, "95th percentile px": p95, "CPU s": seconds, "MB": result.megabytes}
    return {name: round(float(value), 3) for name, value in figures.items()}


def to_he(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known movement, from the PHH3: a turn of 3°, a shift, and waves of up to 12 px."""
    cos, sin = float(np.cos(np.radians(3))), float(np.sin(np.radians(3)))
    u, v = x - WIDTH / 2, y - HEIGHT / 2
    return (
        WIDTH / 2 + cos * u - sin * v + 40 + 8 * np.sin(y / 520 + 1) + 4 * np.sin((x + y) / 310),
        HEIGHT / 2 + sin * u + cos * v - 25 + 8 * np.cos(x / 610) + 4 * np.sin((x - y) / 270),
    )


def compare(folder: Path, peer: str) -> None:
    for name in ("shifted", "mirrored") if DATA.is_dir() else ():
        real = DATA / "registration" / name
        pairs = np.loadtxt(real / "points.csv", delimiter=",", skiprows=1)
        print(f"real pair, {name}:", trial(sys.executable, OURS, real / "he.png", real / "phh3.png", pairs))

    tissue = generate(WIDTH, HEIGHT, 1)
    x, y = to_he(*np.meshgrid(np.arange(WIDTH, dtype="f4") + 0.5, np.arange(HEIGHT, dtype="f4") + 0.5))
    moved = cv2.remap(tissue.phh3, x - 0.5, y - 0.5, cv2.INTER_CUBIC, borderValue=(242, 242, 242))
    write_slide(folder / "he.tif", tissue.he)
    write_slide(folder / "phh3.tif", moved)
    phh3_points = np.random.default_rng(0).uniform((300, 300), (WIDTH - 300, HEIGHT - 300), (1000, 2))
    pairs = np.column_stack([*to_he(*phh3_points.T), phh3_points])
    ours = trial(sys.executable, OURS, folder / "he.tif", folder / "phh3.tif", pairs)
    theirs = trial(peer, PEER, folder / "he.tif", folder / "phh3.tif", pairs)
    for figure in ours:
        name, unit = figure.rsplit(" ", 1) if " " in figure else ("memory", figure)
        record("register" if name == "CPU" else f"register: {name}", ours[figure], theirs[figure], unit)


def huge(folder: Path) -> None:
    tissue = generate(WIDTH, HEIGHT, 1)
    write_mosaic(folder / "he.tif", tissue.he, 100_000, 80_000)
    write_mosaic(folder / "phh3.tif", tissue.phh3, 100_000, 80_000, transposed=True)
    x, y = 61_234, 43_210
    he_points = np.random.default_rng(0).uniform((x, y), (x + WIDTH, y + HEIGHT), (1000, 2))
    pairs = np.hstack([he_points, he_points[:, ::-1]])
    print(trial(sys.executable, OURS, folder / "he.tif", folder / "phh3.tif", pairs, x, y, WIDTH, HEIGHT))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if "--huge" in sys.argv:
            huge(Path(scratch))
        else:
            compare(Path(scratch), str(python_with("qt-wsi", "qt-wsi-registration==0.0.14", "openslide-bin")))
