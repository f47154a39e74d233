"""A real server with a study on it, for the benchmarks of the web application. It borrows the tests' helpers."""

import itertools
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from harness import DATA
from mitostudy.core import database
from mitostudy.slides import cases

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.cases import add_image, prepared
from support.clients import Client, make_person
from support.configuration import configured
from support.postgres import throwaway_postgres
from support.processes import Server
from support.studies import make_study

SIZE = (7200, 5400)


@contextmanager
def running_server(database_kind):
    """One web process on an empty database, "sqlite" or "postgresql", whose commits are durable."""
    with ExitStack() as stack:
        folder, url = stack.enter_context(tempfile.TemporaryDirectory()), ""
        if database_kind == "postgresql":
            url = stack.enter_context(throwaway_postgres(fsync=True)).url("postgres")
        stack.enter_context(configured(folder, url))
        server = Server(Path(folder) / "server.log", module="mitostudy").start()
        stack.callback(server.kill)
        yield server


def new_organiser():
    return Client(make_person("organiser@example.org", organiser=True))


def cookie_of(client):
    return "; ".join(map("=".join, client.cookies.items()))


def mosaic(files):
    whole, pieces = Image.new("RGB", SIZE), [Image.open(file) for file in files]
    corners = itertools.product(range(0, SIZE[0], pieces[0].width), range(0, SIZE[1], pieces[0].height))
    for corner, piece in zip(corners, itertools.cycle(pieces)):
        whole.paste(piece, corner)
    return np.asarray(whole)


def he_mosaic():
    return mosaic(sorted(DATA.glob("mitoses/images/*.jpg")))


def study_of_real_tissue(raters):
    """A launched phase with the overlay, on one pair of mosaics of the real H&E fields and the real PHH3 crop."""
    organiser = new_organiser()
    with database.transaction() as db:
        he = add_image(db, organiser.person, "he.tif", he_mosaic())
        phh3 = add_image(db, organiser.person, "phh3.tif", mosaic([DATA / "registration/aligned/phh3.png"]))
        case = cases.make_case(db, organiser.person, "Mosaic", he, phh3, aligned=True)
    study = make_study(organiser, prepared(organiser.person, [case.id]), raters, launch=False)
    study.change_protocol({"practice": "none"}, phases=study.protocol()["phases"][1:])
    study.launch()
    return study
