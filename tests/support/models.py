"""Cases of dots, label sets and models that take a moment to make."""

import io
import json
from functools import cache

import numpy as np

from mitostudy.core import jobs
from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job
from mitostudy.detection.record import RECORD_KEY, Measurement, Record, SeenCase
from mitostudy.detection.scoring import Curve, CurvePoint
from mitostudy.detection.settings import ARCHITECTURES, TrainingSettings
from mitostudy.detection.splits import Split
from mitostudy.detectors import models
from mitostudy.detectors.tables import Detection, Model
from mitostudy.labelsets import labelsets, seen
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import Origin
from mitostudy.slides import cases
from support.cases import add_image, prepared

BRIEF = {"mpp": 0.5, "patch_size": 64, "batch_size": 2, "patches": 4, "validate_every": 2}


def dotted_cases(person, count, *, phh3=False):
    """The cases, and their dots by id. They are "Dots 1" of "Secretpatient 1", and so on."""
    from detection import dots

    points = {}
    with transaction() as db:
        for number in range(1, count + 1):
            own = dots.scattered(128, 128, number)
            stains = zip(("he", "phh3"), dots.paint(128, 128, own, number)[: 1 + phh3], strict=False)
            slides = [add_image(db, person, f"dots-{number}-{stain}.tif", pixels, dots.MPP) for stain, pixels in stains]
            case = cases.make_case(
                db, person, f"Dots {number}", *slides, aligned=True, patient=f"Secretpatient {number}"
            )
            points[case.id] = own.tolist()
    return prepared(person, points), points


def label_set(person, name, points):
    """Its id. `points` holds (x, y) by case id."""
    with transaction() as db:
        made = labelsets.begin(db, person, name, Origin.RATER, "Made by a test.", {})
        labelsets.freeze(db, made, {case: [CasePoint(*xy, "Figure") for xy in own] for case, own in points.items()})
    return made.id


def _record(architecture, keys=(), test=(), validation=()):
    curve = Curve(4, (CurvePoint(0.5, 1, 0.5), CurvePoint(0.4, 0.5, 0.75)))
    return Record(
        architecture=architecture,
        settings=TrainingSettings(),
        threshold=0.5,
        started_from="Nothing",
        split=Split(tuple(keys), tuple(validation), tuple(test)),
        seen=tuple(SeenCase(key, None) for key in (*keys, *validation)),
        patches=8,
        losses=(Measurement(8, 1.5),),
        validation_aps=(Measurement(8, 0.5),),
        validation=curve,
        scout_cutoff=-4,
        test=curve if test else None,
    )


def stand_in_model(
    person, name="Stand-in", *, trained_on=(), tested_on=(), validated_on=(), architecture="fcos-resnet18"
):
    """The id of a model with a threshold of 0.5, whose file is empty."""
    with transaction() as db:
        record = _record(
            architecture, *(seen.keys_of(db, part).values() for part in (trained_on, tested_on, validated_on))
        )
        settings = vars(record.settings)
        model = Model(owner_id=person.id, name=name, description="", architecture=architecture, settings=settings)
        models.finish(model, record)
        db.add(model)
    model.folder.mkdir()
    model.file.touch()
    return model.id


@cache
def _zeros():
    count = ARCHITECTURES["fcos-resnet18"].stored_values
    header = {
        "__metadata__": {RECORD_KEY: json.dumps(_record("fcos-resnet18").to_data())},
        "zeros": {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]},
    }
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + np.zeros(count, np.float32).tobytes()


def hollow_file():
    """A file with a model's header and size, and no network."""
    return io.BytesIO(_zeros())


def detected(organiser, model_id, points, **request):
    """The address of a detection whose worker found these (x, y, score) by case id."""
    asked = organiser.ok("POST", "/api/v1/detections", {"model_id": model_id} | (request or {"case_ids": list(points)}))
    with transaction() as db:
        detection = db.get_one(Detection, asked["id"])
        found = {case: [CasePoint(x, y, "Figure", score) for x, y, score in own] for case, own in points.items()}
        labelsets.freeze(db, detection.label_set, found)
        db.get_one(Job, detection.job_id).end(jobs.JobState.DONE)
    return f"/api/v1/detections/{asked['id']}"
