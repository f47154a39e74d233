"""Tiles a second from one core: the real server with its access check, beside two peers.

Run `python benchmarks/tiles.py`. It needs Debian's `wrk` and `nginx-light`, and two cores: one serves, one asks.
Each serves the 140 whole 512 px tiles of a 7200 x 5400 mosaic of real H&E, as JPEG at quality 90, over 16 connections.

- OpenSlide's DeepZoomGenerator behind FastAPI, from a tiled TIFF.
- nginx, from our own tiles as files, with no check at all.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2
import tifffile
from fastapi import FastAPI, Response
from openslide import OpenSlide
from openslide.deepzoom import DeepZoomGenerator

import sites
from harness import record
from support.processes import free_port, wait_until

TILES = [(column, row) for column in range(14) for row in range(10)]
SECONDS = 5
SERVING_CORE, ASKING_CORE = 0, 1


def deepzoom_app():
    generator = DeepZoomGenerator(OpenSlide(os.environ["SLIDE"]), tile_size=512, overlap=0)
    app = FastAPI()

    @app.get("/{column}_{row}.jpg")
    def tile(column: int, row: int):
        jpeg = io.BytesIO()
        generator.get_tile(generator.level_count - 1, (column, row)).save(jpeg, "JPEG", quality=90, subsampling=0)
        return Response(jpeg.getvalue(), media_type="image/jpeg")

    return app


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


def openslide_rate(folder):
    tifffile.imwrite(folder / "he.tif", sites.he_mosaic(), tile=(256, 256), compression="jpeg", photometric="rgb")
    port = free_port()
    uvicorn = [sys.executable, "-m", "uvicorn", "--app-dir", Path(__file__).parent, "--factory", "tiles:deepzoom_app"]
    with peer([*uvicorn, "--port", str(port), "--log-level", "error"], port, SLIDE=str(folder / "he.tif")) as origin:
        return rate(folder, origin)


def nginx_rate(folder):
    port = free_port()
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; sendfile on; "
        f"keepalive_requests 1000000; server {{ listen 127.0.0.1:{port}; root {folder}; }} }}"
    )
    with peer(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], port) as origin:
        return rate(folder, origin)


def main():
    with tempfile.TemporaryDirectory() as name, sites.running_server("postgresql") as server:
        folder = Path(name)
        [rater] = sites.study_of_real_tissue(raters=1).raters
        prefix = rater.open(rater.to_do()[0])["image"]["tiles_url"] + "/he/0"
        for column, row in TILES:
            (folder / f"{column}_{row}.jpg").write_bytes(rater.get(f"{prefix}/{column}_{row}.jpg").content)
        subprocess.check_output(["taskset", "--all-tasks", "-cp", str(SERVING_CORE), str(server.process.pid)])
        cookie = "; ".join(map("=".join, rater.cookies.items()))
        ours = rate(folder, server.url.replace("localhost", "127.0.0.1"), prefix, cookie)
        record("tiles_openslide", ours, openslide_rate(folder), "tiles/s", higher_is_better=True)
        record("tiles_nginx", ours, nginx_rate(folder), "tiles/s", higher_is_better=True)


if __name__ == "__main__":
    main()
