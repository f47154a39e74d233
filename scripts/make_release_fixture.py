"""Makes this release's small data folder of synthetic tissue, which every later migration must open whole.

Run it once for a release, and commit what it writes to tests/fixtures/releases/. Never make an older release's again.
"""

import io
import json
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from PIL import Image
from sqlalchemy import delete

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from mitostudy.core import clock, files, migrate
from mitostudy.core.database import SQLITE_FILE, engine, transaction
from mitostudy.detectors.tables import Model
from mitostudy.results.tables import ReportFile
from support import releases
from support.cases import make_cases
from support.clients import Client, make_person, run_jobs
from support.configuration import configured
from support.models import BRIEF, detected, label_set, stand_in_model
from support.moved_clock import MovedClock
from support.studies import REASON, add, make_review, make_study, relabel, remove

API = "/api/v1"
ORGANISER = "organiser@example.org"


def points(rater, phase):
    """Thirds and sevenths, which no short decimal holds."""
    own = [(20 + 1 / 3 + rater, 20 + 1 / 7, phase), (70 + 2 / 3, 40 + rater / 7, 0), (10 + 30 * rater, 58.5, 0)]
    return lambda case: own[: 3 - case.endswith("1") - phase * rater % 2]


def marking_study(organiser, cases, time):
    """Two phases, of which the second is still being read."""
    *read, for_practice = cases
    study = make_study(organiser, read, 3, launch=False)
    picture = io.BytesIO()
    Image.new("RGB", (8, 8), "purple").save(picture, "PNG")
    address = organiser.ok("POST", f"{study.api}/pictures", files={"file": picture.getvalue()})["address"]
    protocol = study.change_protocol({"instructions": f"Like this, at 0.25 µm/px: ![A figure]({address})"})
    study.add_practice(for_practice, [(30, 30, protocol["phases"][1]["labels"][0]["name"])])
    study.launch()
    organiser.ok("POST", f"{study.api}/members", {"emails": ["invited@example.org"]} | REASON)
    for number, rater in enumerate(study.raters):
        rater.read_all(points(number, 0))
    study.wait(time, days=30)
    for number, rater in enumerate(study.raters):
        for practice in rater.to_practise():
            rater.open(practice)
            rater.finish(practice)
        if number:
            rater.read_all(points(number, 1))
    rater = study.raters[0]
    read, kept, dropped = rater.to_do()[0], add(12.1, 13.3), add(40, 40)
    rater.open(read)
    rater.save(read, kept, dropped, relabel(kept["mark_id"], 2), remove(dropped["mark_id"]))
    rater.ok("PUT", f"{read}/comment", {"comment": "Falten am Rand; “7,5 µm”\nund eine zweite Zeile"})
    screen = {"width": 1920, "height": 1080, "pixel_ratio": 1.25}
    progress = {"seen": {"he": "AQ=="}, "view": {"x": 1, "y": 2, "magnification": 40}, "screen": screen}
    rater.ok("PUT", f"{read}/progress", progress | {"visit": "visit-1", "active_seconds": 12.5})
    return study, address


def detectors(organiser, cases):
    """A model without weights, its detections, and an experiment that was cancelled."""
    labels = label_set(organiser.person, "Reference", {case.id: [(20, 20), (70.5, 40.25)] for case in cases})
    model_id = stand_in_model(organiser.person, trained_on=cases[:1])
    with transaction() as db:
        db.get_one(Model, model_id).file.write_bytes(b"In place of the weights")
    detected(organiser, model_id, {cases[1].id: [(20.5, 20, 0.9), (50, 50, 1 / 3)]})
    new = {"name": "Small", "label_set_ids": [labels], "architectures": ["fcos"], "repeats": 1, "settings": BRIEF}
    experiment = organiser.ok("POST", f"{API}/experiments", new)
    organiser.ok("POST", f"{API}/experiments/{experiment['id']}/cancel")
    return [f"{API}/models/{model_id}/file", f"{API}/label-sets/{labels}/annotations?format=csv"]


def fill(time):
    """Gives the organiser, and the addresses whose content is recorded."""
    organiser = Client(make_person(ORGANISER, organiser=True, admin=True))
    *cases, spare = make_cases(organiser.person, 4, size=(96, 64), names=[f"Synthetic {n}" for n in range(1, 5)])
    organiser.ok("DELETE", f"{API}/cases/{spare.id}")
    organiser.ok("POST", f"{API}/slides/delete", {"ids": [spare.he_slide_id, spare.phh3_slide_id]})
    study, picture = marking_study(organiser, cases, time)
    review = make_review(organiser, cases[:1], [[(20, 20), (70, 40)]], raters=2)
    for rater in review.raters:
        rater.judge_all(lambda point: point[0] < 50)
    addresses = [picture, *detectors(organiser, cases)]
    table = f"phase,rater,case,x,y\nEarlier,A,{cases[0].name},20,20\n"
    organiser.ok("POST", f"{API}/imports", files={"files": ("marks.csv", table.encode())})
    analysis = organiser.ok("POST", f"{study.api}/analyses", {})
    run_jobs()
    with transaction() as db:
        # The report's pictures would be most of the fixture.
        db.execute(delete(ReportFile).where(ReportFile.name.like("figures/%.png")))
    # Left in the queue.
    organiser.ok(
        "POST", f"{study.api}/label-sets", {"name": "Consensus", "phase": study.protocol()["phases"][0]["name"]}
    )
    addresses += [f"{study.api}/{name}?format=csv" for name in ("annotations", "reads", "events", "aliases")]
    addresses += [f"{review.api}/verdicts?format=csv", f"{study.api}/analyses/{analysis['id']}/files/analysis.json"]
    addresses += [f"{study.url}/cases/{case.id}/tiles/{stain}/0/0_0.jpg" for case in cases for stain in ("he", "phh3")]
    return organiser, addresses


def main():
    target = releases.FOLDER / version("mitostudy")
    with tempfile.TemporaryDirectory() as scratch, configured(data := Path(scratch) / "data", ""):
        time = MovedClock(Path(scratch) / "clock")
        with clock.driven_by(time.now):
            migrate.migrate()
            organiser, addresses = fill(time)
            shown = {address: releases.shown(organiser, address) for address in addresses}
            at = clock.now()
        counts = releases.row_counts(migrate.tables_at("head"))
        engine().dispose()
        with closing(sqlite3.connect(data / SQLITE_FILE)) as database:
            database.execute("VACUUM")
        target.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(target / "data.zip", "w", zipfile.ZIP_LZMA) as zipped:
            for file in files.below(data):
                zipped.write(file, file.relative_to(data))
    recorded = {"at": at.isoformat(), "organiser": ORGANISER, "rows": counts, "shown": shown}
    (target / "recorded.json").write_text(json.dumps(recorded, ensure_ascii=False) + "\n")
    print(f"{target}: {(target / 'data.zip').stat().st_size / 1000:.0f} kB")
    print("Empty tables:", ", ".join(name for name, count in counts.items() if not count) or "none")


if __name__ == "__main__":
    main()
