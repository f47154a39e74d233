"""Each command from start to exit, on a small and a large input, and the memory of a web process that is idle.

Run `python benchmarks/commands.py`. The sites and their marks are those of `pages`, on PostgreSQL. The small images are
a real re-stained pair, and the large ones 7200 × 5400 px of synthetic tissue. `train`, `detect` and `experiment` have
their own benchmarks. The libraries' bytecode is cached, as it is after `pip install`.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import httpx2

import pages
from harness import DATA, record
from imaging_support import HEIGHT, WIDTH, run, write_slide
from mitostudy.demo.tissue import generate
from support import full_site
from support.processes import Command, Server, wait_until

HELP_LIMIT_S = 0.3
IDLE_LIMIT_MB = 150


def timed(*arguments, repeats=1):
    """The seconds and megabytes of the quickest run."""
    runs = (run(Path(sys.executable).with_name("mitostudy"), *arguments) for _ in range(repeats))
    return min((one.seconds, one.megabytes) for one in runs)


def megabytes_of(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def serving(folder, site):
    """The seconds until it answers with its memory then, and its memory after a rater's and an organiser's pages."""
    start = time.perf_counter()
    server = Server(folder / "server.log", module="mitostudy").start()
    try:
        figures = {"serve, until it answers": (time.perf_counter() - start, megabytes_of(server))}
        start = time.perf_counter()
        for route in ("/", "/studies/{study_id}", "/studies/{study_id}/reading", "/read/{token}"):
            client, address = full_site.request_for(site, route)
            httpx2.get(server.url + address, cookies=dict(client.cookies), timeout=60).raise_for_status()
        return figures | {"serve, its first four pages": (time.perf_counter() - start, megabytes_of(server))}
    finally:
        server.kill()


def doctor(folder, site):
    """It finds fault with a site that has no worker."""
    worker = Command(folder / "worker.log", "worker", "--queue", "cpu", module="mitostudy").start()
    try:
        wait_until(lambda: site.study.organiser.ok("GET", "/api/v1/workers")["items"])
        return timed("doctor")
    finally:
        worker.kill()


def on_a_site(folder, size):
    with pages.empty_site("postgresql"):
        site, marks = full_site.fill(*size), folder / "marks.csv"
        marks.write_bytes(site.study.organiser.get(f"{site.study.api}/annotations?format=csv").content)
        figures = serving(folder, site) | {
            "doctor": doctor(folder, site),
            "invite": timed("invite", "new@example.org"),
            **{name: timed(name, "new@example.org") for name in ("token", "disable", "enable")},
            "backup": timed("backup", folder / "backup.zip"),
            "restore --check": timed("restore", "--check", folder / "backup.zip"),
        }
    with pages.unmigrated("postgresql"):
        figures["restore"] = timed("restore", folder / "backup.zip")
    return figures | {
        "analyze --json": timed("analyze", marks, "--json"),
        "analyze --out": timed("analyze", marks, "--out", folder / "report"),
        "convert --to json": timed("convert", marks, "--to", "json"),
    }


def on_images(he, phh3):
    return {"inspect": timed("inspect", he), "register": timed("register", he, phh3, "--mpp", 0.25)}


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    columns = []
    with tempfile.TemporaryDirectory() as scratch:
        tissue, large = generate(WIDTH, HEIGHT, 1), [Path(scratch, f"{stain}.tif") for stain in ("he", "phh3")]
        write_slide(large[0], tissue.he)
        write_slide(large[1], tissue.phh3[40:, 25:])
        small = [DATA / "registration" / "shifted" / f"{stain}.png" for stain in ("he", "phh3")]
        for size, images in zip(pages.SIZES, (small, large), strict=True):
            columns.append(on_a_site(Path(tempfile.mkdtemp(dir=scratch)), size) | on_images(*images))
    print(f"{'':30}", *(f"{title + ' s':>12}{'MB':>7}" for title in ("small", "large")))
    for name in columns[0]:
        print(f"{name:30}", *("{:12.2f}{:7.0f}".format(*column[name]) for column in columns))
    record("commands: --help", timed("--help", repeats=5)[0], HELP_LIMIT_S, "s")
    idle = max(column["serve, until it answers"][1] for column in columns)
    record("commands: an idle web process", idle, IDLE_LIMIT_MB, "MB")


if __name__ == "__main__":
    main()
