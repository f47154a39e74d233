"""200 simulated raters screen a pair of real tissue at once, while a worker cuts cases and trains a detector.

Each makes the requests of the viewer's page. Every 2 s: the 12 tiles that a next field adds, half of each stain.
Every 2.5 s: a report of what was seen, then a poll of the read's state; every other time, a new mark goes first.
The raters, the web process, the worker and PostgreSQL share this machine.

The aim is no error, and 95 % of tiles and of saves within 50 ms. A request's time counts from when it was due, so a
server that falls behind is not spared. `classroom` records the slower of the two percentiles against that aim.

    python benchmarks/classroom.py [RATERS]
"""

import asyncio
import json
import random
import sys
import time
from collections import defaultdict
from itertools import count

import numpy as np
import uvloop
from sqlalchemy import select

import sites
from harness import record
from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job, JobState
from mitostudy.imaging.region import Region
from mitostudy.slides import cases
from mitostudy.slides.tables import Slide
from support.models import dotted_cases, label_set
from support.processes import Command, wait_until
from support.studies import add

RATERS = int(sys.argv[1]) if sys.argv[1:] else 200
WARM_UP_S, SECONDS = 5, 30
AIM_MS = 50
CASES_TO_CUT = 60

milliseconds, errors = defaultdict(list), []


class Connection:
    """The least HTTP/1.1 that will do, since the raters' work is taken from the server's cores."""

    def __init__(self, port, rater):
        self.port, self.streams = port, None
        self.headers = f"Host: localhost\r\nCookie: {sites.cookie_of(rater)}\r\nContent-Type: application/json\r\n"
        self.headers += f"X-CSRF-Token: {rater.headers['X-CSRF-Token']}\r\n"

    async def ask(self, kind, due, method, path, body=None):
        content = json.dumps(body) if body else ""
        if not self.streams or self.streams[0].at_eof():
            self.streams = await asyncio.open_connection("127.0.0.1", self.port, limit=2**20)
        reader, writer = self.streams
        head = f"{method} {path} HTTP/1.1\r\n{self.headers}Content-Length: {len(content)}\r\n\r\n"
        writer.write((head + content).encode())
        answer = await reader.readuntil(b"\r\n\r\n")
        content = await reader.readexactly(int(answer.partition(b"content-length: ")[2].partition(b"\r")[0]))
        if not answer.startswith(b"HTTP/1.1 200"):
            errors.append(f"{kind}: {answer[9:12].decode()}")
        milliseconds[kind].append((due, 1000 * (time.perf_counter() - due)))
        return content


async def ticks(every, start, chance):
    """The times at which something is due, each once it has come."""
    for due in np.arange(start + chance.uniform(0, every), start + WARM_UP_S + SECONDS, every).tolist():
        await asyncio.sleep(due - time.perf_counter())
        yield due


async def screen(port, rater, read, start):
    chance = random.Random(read)
    tiles, saving = Connection(port, rater), Connection(port, rater)

    async def fields():
        steps = count(chance.randrange(28))
        async for due in ticks(2, start, chance):
            row, column = divmod(next(steps) % 21, 7)
            places = [f"{2 * column + across}_{3 * row + down}" for across in range(2) for down in range(3)]
            for path in (f"{read}/tiles/{stain}/0/{place}.jpg" for stain in ("he", "phh3") for place in places):
                await tiles.ask("tiles", due, "GET", path)

    async def marks():
        turns, seq = count(chance.randrange(2)), 0
        async for due in ticks(2.5, start, chance):
            since = f"?since={seq}"
            if next(turns) % 2:
                mark = add(chance.uniform(0, sites.SIZE[0]), chance.uniform(0, sites.SIZE[1]))
                await saving.ask("saves", due, "POST", f"{read}/events", {"events": [mark]})
                due, since = time.perf_counter(), ""
            view = {"x": chance.uniform(0, 1000), "y": 0, "magnification": 40}
            display = {"width": 1920, "height": 1080, "pixel_ratio": 1}
            progress = {"seen": {"he": "////", "phh3": "////"}, "view": view, "visit": "a" * 32, "screen": display}
            await saving.ask("reports", due, "PUT", f"{read}/progress", progress | {"active_seconds": due - start})
            due = time.perf_counter()
            seq = json.loads(await saving.ask("polls", due, "GET", f"{read}/state{since}")).get("seq")

    await asyncio.gather(fields(), marks())


def running_kinds():
    with transaction(writes=False) as db:
        return set(db.scalars(select(Job.kind).where(Job.state == JobState.RUNNING)))


def main():
    with sites.running_server("postgresql") as server:
        study = sites.study_of_real_tissue(RATERS)
        organiser, reads = study.organiser, [rater.to_do()[0] for rater in study.raters]
        for rater, read in zip(study.raters, reads, strict=True):
            rater.open(read)
        dots = label_set(organiser.person, "Dots", dotted_cases(organiser.person, 6)[1])
        model = organiser.ok("POST", "/api/v1/models", {"name": "Busy", "label_set_id": dots, "recipe": "cpu"})
        worker = Command(server.log.with_name("worker.log"), "worker", module="mitostudy").start()
        try:
            wait_until(lambda: organiser.ok("GET", f"/api/v1/models/{model['id']}/curves")["losses"], 300)
            with transaction() as db:
                slide = db.get_one(Slide, study.cases[0].he_slide_id)
                for x in range(1, CASES_TO_CUT + 1):
                    cases.make_case(db, organiser.person, f"Cut {x}", slide, region=Region(x, 0, 7000, 5400))
            port, start = int(server.url.rpartition(":")[2]), time.perf_counter()

            async def everyone():
                await asyncio.gather(*(screen(port, *own, start) for own in zip(study.raters, reads, strict=True)))

            uvloop.run(everyone())
            assert len(running_kinds()) == 2, "The worker was no longer both cutting and training."
        finally:
            worker.kill()

    slowest = {}
    for kind, timed in milliseconds.items():
        times = [taken for due, taken in timed if due > start + WARM_UP_S]
        median, slowest[kind] = np.percentile(times, [50, 95])
        print(f"{kind}: {len(times) / SECONDS:.0f} a second, median {median:.0f} ms, 95 % in {slowest[kind]:.0f} ms")
    assert not errors, f"{len(errors)} errors, such as {errors[0]}"
    record("classroom", max(slowest["tiles"], slowest["saves"]), AIM_MS, "ms")


if __name__ == "__main__":
    main()
