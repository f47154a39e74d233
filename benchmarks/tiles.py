"""Tiles a second from one core: the real server with its access check, beside three peers.

It needs Debian's `wrk` and `nginx-light`, and two cores: one serves, one asks.
Each serves the 140 whole 512 px tiles of a 7200 x 5400 mosaic of real H&E, as JPEG at quality 90, over 16 connections.
The servers take turns, and each one's figure is its median of five rounds.

- OpenSlide's DeepZoomGenerator behind FastAPI, from a tiled TIFF.
- large_image behind FastAPI, from its cache, which a first round fills.
- nginx, from our own tiles as files, with no check at all.
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import httpx2
import tifffile

import sites
from harness import in_turns, record
from peers import python_with
from support.processes import free_port, wait_until

TILES = [(column, row) for column in range(14) for row in range(10)]
ROUNDS, SECONDS = 5, 2
LARGE_IMAGE = ("large-image-source-openslide", "openslide-bin", "fastapi", "uvicorn[standard]")
SERVING_CORE, ASKING_CORE = 0, 1


def rate(folder, origin, prefix="", cookie=""):
    script = folder / "tiles.lua"
    paths = ", ".join(f'"{prefix}/{column}_{row}.jpg"' for column, row in TILES)
    script.write_text(
        f"local paths, requests, at = {{{paths}}}, {{}}, 0\n"
        "function init() for i, path in ipairs(paths) do requests[i] = wrk.format(nil, path) end end\n"
        "function request() at = at % #paths + 1; return requests[at] end\n"
    )
    command = ["taskset", "-c", str(ASKING_CORE), "wrk", "-t1", "-c16", f"-d{SECONDS}s", "-s", script]
    output = subprocess.check_output([*command, "-H", f"Cookie: {cookie}", origin], text=True)
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


@contextmanager
def peer(command, port, **variables):
    origin = f"http://127.0.0.1:{port}"

    def answers():
        try:
            return httpx2.get(f"{origin}/0_0.jpg").is_success
        except httpx2.TransportError:
            return False

    with subprocess.Popen(["taskset", "-c", str(SERVING_CORE), *command], env=os.environ | variables) as process:
        try:
            wait_until(answers)
            yield origin
        finally:
            process.terminate()


@contextmanager
def python_peer(folder, python, factory, tile_side):
    slide = folder / f"{factory}.tif"
    tifffile.imwrite(slide, sites.he_mosaic(), tile=(tile_side, tile_side), compression="jpeg", photometric="rgb")
    port = free_port()
    uvicorn = [python, "-m", "uvicorn", "--app-dir", Path(__file__).parent, "--factory", f"tile_peers:{factory}"]
    with peer([*uvicorn, "--port", str(port), "--log-level", "error"], port, SLIDE=str(slide)) as origin:
        with httpx2.Client(base_url=origin) as client:
            for column, row in TILES:
                client.get(f"/{column}_{row}.jpg").raise_for_status()
        yield origin


def nginx(folder):
    port = free_port()
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; sendfile on; "
        f"keepalive_requests 1000000; server {{ listen 127.0.0.1:{port}; root {folder}; }} }}"
    )
    return peer(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], port)


def main():
    with tempfile.TemporaryDirectory() as name, sites.running_server("postgresql") as server:
        folder = Path(name)
        [rater] = sites.study_of_real_tissue(raters=1).raters
        prefix = rater.open(rater.to_do()[0])["image"]["tiles_url"] + "/he/0"
        for column, row in TILES:
            (folder / f"{column}_{row}.jpg").write_bytes(rater.get(f"{prefix}/{column}_{row}.jpg").content)
        subprocess.check_output(["taskset", "--all-tasks", "-cp", str(SERVING_CORE), str(server.process.pid)])
        origins = {
            "tiles_openslide": python_peer(folder, sys.executable, "deepzoom", 256),
            # It serves a TIFF's tiles at their own size.
            "tiles_large_image": python_peer(folder, python_with("large-image", *LARGE_IMAGE), "large_image", 512),
            "tiles_nginx": nginx(folder),
        }
        with ExitStack() as stack:
            our_rate = partial(
                rate, folder, server.url.replace("localhost", "127.0.0.1"), prefix, sites.cookie_of(rater)
            )
            peers = [partial(rate, folder, stack.enter_context(origin)) for origin in origins.values()]
            ours, *theirs = in_turns(ROUNDS, our_rate, *peers)
        for name, baseline in zip(origins, theirs, strict=True):
            record(name, ours, baseline, "tiles/s", higher_is_better=True)


if __name__ == "__main__":
    main()
