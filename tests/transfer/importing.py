"""Cases that have a place and a size but no pixels, and drafts of imports, driven over REST."""

import csv
import io
from dataclasses import asdict

from mitostudy.core.database import transaction
from mitostudy.imaging.region import Region
from mitostudy.slides.tables import Case, HeState, Slide, SlideState
from support.clients import run_jobs


def slide_with(owner, name, regions, *, size=(4000, 3000), bounds=None, mpp=(0.25, 0.25), **columns):
    """`regions` holds each case's x, y, width and height, by its name. Gives the slide's id, and the cases' by name."""
    info = {"width": size[0], "height": size[1], "mpp_x": mpp[0], "mpp_y": mpp[1]}
    info["bounds"] = asdict(Region(*bounds or (0, 0, *size)))
    resolution = {"mpp_x": mpp[0], "mpp_y": mpp[1]}
    with transaction() as db:
        columns = {"path": name, "folder": "none", "info": info} | resolution | columns
        db.add(slide := Slide(owner_id=owner.id, name=name, state=SlideState.READY, **columns))
        db.flush()
        ready = {"owner_id": owner.id, "he_slide_id": slide.id, "he_state": HeState.READY} | resolution
        cases = [
            Case(name=case, slide_x=x, slide_y=y, width=width, height=height, **ready)
            for case, (x, y, width, height) in regions.items()
        ]
        db.add_all(cases)
    return slide.id, {case.name: case.id for case in cases}


def whole_cases(owner, *names, size=(1000, 800)):
    return {name: slide_with(owner, f"{name}.tif", {name: (0, 0, *size)}, size=size)[1][name] for name in names}


class Draft:
    def __init__(self, client, files, **fields):
        """`files` holds text or bytes by name, or is a list of such pairs."""
        pairs = files.items() if isinstance(files, dict) else files
        self.client = client
        self.id = client.ok("POST", "/api/v1/imports", files=[("files", pair) for pair in pairs], data=fields)["id"]
        self.url, self.api = f"/imports/{self.id}", f"/api/v1/imports/{self.id}"
        self.settled()

    def settled(self):
        run_jobs()
        self.details = self.client.ok("GET", self.api)
        self.plan = self.details["plan"]
        return self

    @property
    def asked(self):
        return [question["field"] for question in self.plan["questions"]]

    def choose(self, **choices):
        self.client.ok("PATCH", self.api, choices)
        return self.settled()

    def points(self, case_id):
        return sorted((mark["x"], mark["y"]) for mark in self.client.ok("GET", f"{self.api}/cases/{case_id}")["marks"])

    def accept(self):
        """The address in the API of what it made."""
        self.client.ok("POST", f"{self.api}/accept")
        details = self.settled().details
        assert details["state"] == "done", details["error"]
        kind = "studies" if details["study_id"] else "label-sets"
        return f"/api/v1/{kind}/{details['study_id'] or details['label_set_id']}"


def exported(client, made, *columns):
    """The sorted rows of a study's or a label set's CSV, in these columns. x and y are numbers, or -1."""
    response = client.get(f"{made}/annotations?format=csv")
    assert response.is_success, response.text
    rows = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")))
    return sorted(
        tuple(round(float(row[name] or -1), 2) if name in ("x", "y") else row[name] for name in columns) for row in rows
    )
