"""Cutting a 7200 x 5400 synthetic H&E into a pyramid, beside libvips' dzsave (Debian: apt install libvips-tools).

Both write 512 px JPEG tiles at quality 90 and 4:4:4 on all cores, from five kinds of file. The figure is the best wall
time of three. Ours is the time from opening the slide to the file being on disk; the time with Python's start is
printed beside it. `ingest` records the five together.

With --huge it instead measures memory and time on very large slides, which needs 5 GB of disk.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from harness import record
from imaging_support import HEIGHT, WIDTH, Run, run, write_mosaic, write_slide
from mitostudy.demo.tissue import generate
from mitostudy.imaging.tiles import Pyramid

CUT = """
import pathlib, sys, time
from mitostudy.imaging.pyramid import cut_he
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import open_slide
start = time.perf_counter()
with open_slide(sys.argv[1]) as slide:
    cut_he(slide, Region(*map(int, sys.argv[3:])) if sys.argv[3:] else slide.info.whole, pathlib.Path(sys.argv[2]))
print(time.perf_counter() - start)
"""


def cut(source: Path, *region: int) -> Run:
    return run(sys.executable, "-c", CUT, source, source.with_name("case.tiles"), *region)


def dzsave(source: Path) -> Run:
    shutil.rmtree(source.with_name("peer_files"), ignore_errors=True)
    options = ["--tile-size=512", "--overlap=0", "--depth=onetile", "--suffix=.jpg[Q=90,strip]"]
    return run("vips", "dzsave", source, source.with_name("peer"), *options)


def compare(folder: Path, he: np.ndarray) -> None:
    write_slide(folder / "tiled.tif", he)
    write_slide(folder / "aperio.svs", he, "Aperio Image Library\nsynthetic|MPP = 0.25")
    tifffile.imwrite(folder / "flat.tif", he, compression="lzw", predictor=True)
    Image.fromarray(he).save(folder / "picture.jpg", quality=92)
    Image.fromarray(he).save(folder / "picture.png", compress_level=3)
    files = {"tiled TIFF": "tiled.tif", "SVS": "aperio.svs", "LZW TIFF": "flat.tif"}
    seconds = []
    for name, file in (files | {"JPEG": "picture.jpg", "PNG": "picture.png"}).items():
        runs = [(cut(folder / file), dzsave(folder / file)) for _ in range(3)]
        ours = min((mine for mine, _ in runs), key=lambda mine: float(mine.output))
        seconds.append((float(ours.output), min(peer.seconds for _, peer in runs)))
        record(f"ingest: {name}", *seconds[-1], "s")
        print(f"  with Python's start {ours.seconds:.2f} s; {ours.megabytes:.0f} MB")
    record("ingest", *np.sum(seconds, axis=0), "s")

    # The last file was lossless, so both sets of tiles can be held against the same pixels.
    full = max((folder / "peer_files").glob("[0-9]*"), key=lambda level: int(level.name))
    mine = cv2.imdecode(np.frombuffer(Pyramid(folder / "case.tiles").tile(0, 1, 1), np.uint8), cv2.IMREAD_COLOR_RGB)
    theirs = cv2.imread(str(full / "1_1.jpg"), cv2.IMREAD_COLOR_RGB)
    original = he[512:1024, 512:1024]
    record("ingest: tile PSNR", cv2.PSNR(mine, original), cv2.PSNR(theirs, original), "dB", higher_is_better=True)


def huge(folder: Path, he: np.ndarray) -> None:
    slide = folder / "slide.tif"
    for width, height, region in (
        (100_000, 80_000, (61_234, 43_210, WIDTH, HEIGHT)),
        (7_500, 7_500, ()),
        (15_000, 15_000, ()),
        (30_000, 30_000, ()),
    ):
        write_mosaic(slide, he, width, height)
        result = cut(slide, *region)
        megapixels = (WIDTH * HEIGHT if region else width * height) / 1e6
        print(
            f"{'a region of' if region else 'all of'} {width} x {height} ({slide.stat().st_size / 1e9:.1f} GB): "
            f"{float(result.output):.2f} s, {1000 * float(result.output) / megapixels:.1f} ms a megapixel, "
            f"{result.megabytes:.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (huge if "--huge" in sys.argv else compare)(Path(scratch), generate(WIDTH, HEIGHT, 1).he)
