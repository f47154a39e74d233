"""Ready cases of synthetic tissue, made through the services."""

import itertools
from functools import cache

import tifffile

from mitostudy.accounts.tables import Person
from mitostudy.core.database import transaction
from mitostudy.core.settings import settings
from mitostudy.demo import tissue
from mitostudy.imaging.region import Region
from mitostudy.slides import cases, preparation, slides
from mitostudy.slides.tables import Case, HeState, Phh3State, Slide
from support.clients import run_jobs

MARGIN = round(preparation.MARGIN_UM / tissue.MPP)
_numbers = itertools.count(1)


@cache
def section(width, height):
    return tissue.generate(width, height, seed=1)


def add_image(db, owner, name, pixels, mpp=tissue.MPP):
    file = settings().data / name
    tifffile.imwrite(file, pixels)
    return slides.add_files(db, owner, {name: file}, mpp=mpp)


def _add_stain(db, owner, stain, number, size):
    pixels = getattr(section(*size), stain).copy()
    # Two pixels in the corner make each image a scan of its own.
    pixels[0, :2] = [[number % 256], [number // 256 % 256]]
    return add_image(db, owner, f"secretfile-{number:04}-{stain}.tif", pixels)


def prepared(owner, case_ids):
    run_jobs()
    with transaction() as db:
        made = [db.get_one(Case, case_id) for case_id in case_ids]
        for case in made:
            # A very small image has too little tissue for its alignment to be checked.
            if case.phh3_state is Phh3State.HELD:
                cases.accept(db, owner, case)
            assert case.he_state is HeState.READY, case.he_error
            assert case.phh3_state in (Phh3State.READY, Phh3State.NONE), case.phh3_error
    return made


def make_cases(owner, count, *, phh3=True, size=(640, 480), margin=False, names=None):
    """Cases called "Secretcase 0001" from "secretfile-0001-he.tif", and so on. `size` leaves out the margin."""
    made = []
    image_size = (size[0] + 2 * MARGIN, size[1] + 2 * MARGIN) if margin else tuple(size)
    with transaction() as db:
        for index in range(count):
            number = next(_numbers)
            case = cases.make_case(
                db,
                owner,
                names[index] if names else f"Secretcase {number:04}",
                _add_stain(db, owner, "he", number, image_size),
                _add_stain(db, owner, "phh3", number, image_size) if phh3 else None,
                region=Region(MARGIN, MARGIN, *size) if margin else None,
                aligned=True,
                patient=f"Secretpatient {number:04}",
                columns={"Tumour type": "Secrettumour"},
            )
            made.append(case.id)
    return prepared(owner, made)


def attach_phh3(case):
    """Gives the case as it is afterwards."""
    with transaction() as db:
        owner, bounds = db.get_one(Person, case.owner_id), db.get_one(Slide, case.he_slide_id).bounds
        slide = _add_stain(db, owner, "phh3", next(_numbers), (bounds.width, bounds.height))
        cases.set_phh3(db, owner, db.get_one(Case, case.id), slide, aligned=True)
    return prepared(owner, [case.id])[0]
