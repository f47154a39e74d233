"""The pages of models, detections and experiments."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Query, Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Organiser, page_router
from mitostudy.accounts.tables import Person
from mitostudy.core.errors import found
from mitostudy.core.inputs import Id
from mitostudy.core.job_runner import workers_of
from mitostudy.core.pages import render
from mitostudy.detection.experiment import REPEATS, Plan
from mitostudy.detection.scoring import find_hits
from mitostudy.detection.settings import ARCHITECTURES, LIMITS, MIN_SCORE, RECIPES
from mitostudy.detectors import charts, detections, experiments, material, models, scores
from mitostudy.detectors.extra import QUEUE
from mitostudy.detectors.tables import Detection, Experiment, Model
from mitostudy.labelsets import labelsets, seen
from mitostudy.labelsets.tables import LabelSet, LabelSetState
from mitostudy.results import references
from mitostudy.results.annotations import has_finished_read
from mitostudy.slides.access import readable_cases
from mitostudy.slides.pyramids import image_info
from mitostudy.slides.tables import Case, HeState, Phh3State
from mitostudy.studies.access import organised_by
from mitostudy.studies.tables import Study, StudyCase

pages = page_router()

# A form's choice of none is 0.
Chosen = Annotated[int, Query(ge=0, lt=2**31)]


def _render(request: Request, db: Session, name: str, **values: Any) -> Response:
    shared = {"has_worker": workers_of(db, QUEUE) > 0, "architectures": ARCHITECTURES, "limits": LIMITS}
    return render(request, f"detectors/{name}.html", **shared, **values)


def _for_training(db: Session, me: Person) -> dict[str, Any]:
    frozen = labelsets.readable_label_sets(me).where(LabelSet.state == LabelSetState.FROZEN)
    return {
        "label_sets": db.scalars(frozen.order_by(LabelSet.min_score.is_not(None), LabelSet.id.desc())).all(),
        "recipes": {name: asdict(settings) for name, settings in RECIPES.items()},
    }


def _studies(db: Session, me: Person) -> list[Study]:
    return list(db.scalars(organised_by(me).where(Study.id.in_(select(StudyCase.study_id))).order_by(Study.id.desc())))


@pages.get("/models")
def models_page(request: Request, db: Db, me: Organiser) -> Response:
    return _render(request, db, "models", models=db.scalars(models.readable_models(me).order_by(Model.id.desc())).all())


@pages.get("/models/new")
def new_model_page(request: Request, db: Db, me: Organiser, label_set_id: Chosen = 0) -> Response:
    trained = db.scalars(models.trained_models(me)).all()
    return _render(request, db, "new_model", **_for_training(db, me), models=trained, label_set_id=label_set_id)


@pages.get("/models/{model_id}")
def model_page(request: Request, db: Db, me: Organiser, model_id: Id) -> Response:
    model = models.get(db, me, model_id)
    record, curves = models.record_of(model), models.curves_of(model)
    judged = {"Validation": record.validation, "Test": record.test} if record else {}
    made = detections.readable_detections(me).where(Detection.model_id == model.id).order_by(Detection.id.desc())
    return _render(
        request,
        db,
        "model",
        model=model,
        record=record,
        curves=curves,
        loss_chart=charts.over_training("Loss", curves.losses, curves.patches),
        ap_chart=charts.over_training("AP", curves.validation_aps, curves.patches, 1),
        curve_chart=charts.precision_recall({name: curve.points for name, curve in judged.items() if curve}),
        cases=models.split_of(db, me, record) if record else [],
        detections=db.scalars(made).all(),
    )


@pages.get("/detections")
def detections_page(request: Request, db: Db, me: Organiser) -> Response:
    made = db.scalars(detections.readable_detections(me).order_by(Detection.id.desc())).all()
    return _render(request, db, "detections", detections=made)


@pages.get("/detections/new")
def new_detection_page(request: Request, db: Db, me: Organiser, model_id: Chosen = 0) -> Response:
    return _render(
        request,
        db,
        "new_detection",
        models=db.scalars(models.trained_models(me)).all(),
        model_id=model_id,
        studies=_studies(db, me),
        cases=db.scalars(readable_cases(me).where(Case.he_state == HeState.READY).order_by(Case.name)).all(),
    )


@pages.get("/detections/{detection_id}")
def detection_page(request: Request, db: Db, me: Organiser, detection_id: Id, against: Chosen = 0) -> Response:
    detection = detections.get(db, me, detection_id)
    cases = scores.cases_of(db, detection)
    scored = scores.against(db, detection, labelsets.get_frozen(db, me, against), cases) if against else None
    parts = {"All cases": scored.all, "Unseen cases": scored.unseen} if scored else {}
    if scored and scored.unseen.cases in (0, scored.all.cases):
        del parts["Unseen cases"]
    studies = [
        study
        for study in _studies(db, me)
        if db.scalar(references.usable_in(study, me).where(LabelSet.id == detection.id))
        and has_finished_read(db, study)
    ]
    return _render(
        request,
        db,
        "detection",
        detection=detection,
        cases=cases,
        references=db.scalars(scores.references_for(me, detection)).all(),
        against=against,
        scores=parts,
        scored={case.case_id: case for case in scored.cases} if scored else {},
        chart=charts.precision_recall({name: score.curve for name, score in parts.items()}),
        studies=studies,
    )


def _image(db: Session, me: Person, case: Case) -> dict[str, Any]:
    """A case that another organiser brought is seen through their study."""
    tiles = f"/cases/{case.id}/tiles"
    if case.owner_id != me.id:
        entry = found(db.scalar(material.in_studies_of(me).where(StudyCase.case_id == case.id).limit(1)), "case")
        tiles = f"/studies/{entry.study_id}{tiles}"
    return image_info(case, tiles, with_phh3=case.phh3_state is Phh3State.READY)


@pages.get("/detections/{detection_id}/cases/{case_id}")
def detected_case_page(
    request: Request, db: Db, me: Organiser, detection_id: Id, case_id: Id, against: Chosen = 0
) -> Response:
    detection = detections.get_done(db, me, detection_id)
    surest = found(scores.surest_first(db, detection, case_id).get(case_id), "case")
    case = db.get_one(Case, case_id)
    reference = labelsets.get_frozen(db, me, against) if against else None
    figures = labelsets.figures_of(db, reference, case_id).get(case_id) if reference else None
    hits = find_hits((surest, material.case_xy_of(figures or []), (case.mpp_x, case.mpp_y)))
    rows = zip(surest.case_xy.tolist(), surest.scores.tolist(), hits.tolist(), strict=True)
    data = {
        "image": _image(db, me, case),
        "threshold": detection.threshold,
        "detections": [{"x": x, "y": y, "score": score, "hit": hit} for (x, y), score, hit in rows],
        "figures": None if figures is None else [{"x": point.x, "y": point.y} for point in figures],
    }
    return _render(
        request,
        db,
        "detected_case",
        detection=detection,
        case=case,
        data=data,
        min_score=MIN_SCORE,
        seen=seen.by_detector(db, detection.label_set, [case]).get(case.id),
        reference=reference,
        order=[one.id for one, _ in labelsets.cases_of(db, detection.label_set)],
    )


@pages.get("/experiments")
def experiments_page(request: Request, db: Db, me: Organiser) -> Response:
    made = db.scalars(experiments.readable_experiments(me).order_by(Experiment.id.desc())).all()
    return _render(request, db, "experiments", experiments=made)


@pages.get("/experiments/new")
def new_experiment_page(request: Request, db: Db, me: Organiser) -> Response:
    studies = [study for study in _studies(db, me) if has_finished_read(db, study)]
    return _render(request, db, "new_experiment", **_for_training(db, me), studies=studies, repeats=REPEATS)


@pages.get("/experiments/{experiment_id}")
def experiment_page(request: Request, db: Db, me: Organiser, experiment_id: Id) -> Response:
    experiment = experiments.get(db, me, experiment_id)
    plan, tables = Plan.from_data(experiment.plan), experiments.tables_of(db, experiment)
    return _render(request, db, "experiment", experiment=experiment, plan=plan, tables=tables)
