"""The jobs that cut a case's H&E, and register and cut its PHH3."""

import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from mitostudy.core.database import transaction
from mitostudy.core.files import make_durable
from mitostudy.core.jobs import Running
from mitostudy.errors import InputError
from mitostudy.imaging import pyramid, registration
from mitostudy.imaging.slide import Slide as Image
from mitostudy.imaging.transform import Transform
from mitostudy.slides import preparation
from mitostudy.slides.opening import open_image, subject
from mitostudy.slides.pyramids import Stain, discard_pyramids, pyramid_path
from mitostudy.slides.tables import Case, HeState, Phh3State, Slide


@contextmanager
def _new_pyramid(case: Case, stain: Stain) -> Iterator[str]:
    """A name to cut to. The file goes again unless the job's result is stored."""
    name = f"{case.key}/{stain}-{secrets.token_hex(8)}"
    pyramid_path(case.key).mkdir(exist_ok=True)
    try:
        yield name
    except DBAPIError:
        # The commit may have gone through all the same. If it has not, the next cut clears the file away.
        raise
    except BaseException:
        pyramid_path(name).unlink(missing_ok=True)
        raise


def cut_he(job: Running) -> None:
    with transaction(writes=False) as db:
        case = subject(db, Case, job.subject_id)
        slide = db.get_one(Slide, case.he_slide_id)
    with _new_pyramid(case, "he") as name:
        with open_image(slide) as image:
            pyramid.cut_he(image, case.region.grown(case.margin), pyramid_path(name), progress=job.progress)
        make_durable(pyramid_path(name))
        with job.ending() as db:
            case = subject(db, Case, case.id, hold=True)
            case.he_state, case.he_pyramid = HeState.READY, name
            discard_pyramids(db, case, "he", keep=name)


def cut_phh3(job: Running) -> None:
    with transaction(writes=False) as db:
        case = subject(db, Case, job.subject_id)
        he_slide, phh3_slide = db.get_one(Slide, case.he_slide_id), subject(db, Slide, case.phh3_slide_id or 0)
        landmarks = case.landmarks["pairs"] if case.landmarks else None
    if he_slide.fingerprint == phh3_slide.fingerprint:
        raise InputError(f"{phh3_slide.name} is the same image as the H&E. Choose another PHH3.")
    mpp, phh3_mpp = math.sqrt(case.mpp_x * case.mpp_y), phh3_slide.mpp

    with _new_pyramid(case, "phh3") as name:
        with open_image(he_slide) as he, open_image(phh3_slide) as phh3:
            if case.is_aligned:
                transform = _as_they_lie(he, phh3, mpp, phh3_mpp)
                quality = registration.check(he, phh3, transform, case.region, he_mpp=mpp)
            else:
                result = registration.register(
                    he,
                    phh3,
                    case.region,
                    he_mpp=mpp,
                    phh3_mpp=phh3_mpp,
                    landmarks=landmarks,
                    progress=lambda share: job.progress(share / 2),
                )
                transform, quality = result.transform, result.quality
            # A pair that failed its check is cut too, for the organiser to judge.
            pyramid.cut_phh3(
                he,
                phh3,
                transform,
                case.region.grown(case.margin),
                pyramid_path(name),
                mpp=mpp,
                progress=lambda share: job.progress(0.5 + share / 2),
            )
        make_durable(pyramid_path(name))
        with job.ending() as db:
            case = subject(db, Case, case.id, hold=True)
            case.phh3_state = Phh3State.READY if quality.ok else Phh3State.HELD
            case.phh3_pyramid, case.phh3_error, case.error_um = name, quality.reason, quality.median_um
            case.transform, case.quality = transform.to_data(), quality.to_data()
            discard_pyramids(db, case, "phh3", keep=name)


def _as_they_lie(he: Image, phh3: Image, he_mpp: float, phh3_mpp: float | None) -> Transform:
    """Images of one shape show one field. Others share their top-left corner, each at its own resolution."""
    across, down = phh3.info.width / he.info.width, phh3.info.height / he.info.height
    if abs(across - 1) > 0.05 and math.isclose(across, down, rel_tol=0.005):
        return Transform.scaling(across, down)
    scale = he_mpp / phh3_mpp if phh3_mpp and (across, down) != (1, 1) else 1
    return Transform.scaling(scale, scale)


def he_failed(db: Session, case_id: int, reason: str) -> None:
    preparation.fail_he(db, subject(db, Case, case_id, hold=True), reason)


def phh3_failed(db: Session, case_id: int, reason: str) -> None:
    preparation.fail_phh3(db, subject(db, Case, case_id, hold=True), reason)
