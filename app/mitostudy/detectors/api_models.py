"""REST: models, and the workers that train them."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import Form, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import Field

from mitostudy.accounts.gate import Db, Organiser, WritingDb, api_router
from mitostudy.core.inputs import Id, Name, Output
from mitostudy.core.job_runner import workers_of
from mitostudy.core.jobs import JobState
from mitostudy.core.paging import Page, Paging
from mitostudy.detection.record import MAX_FILE_BYTES, Record
from mitostudy.detection.scoring import Curve
from mitostudy.detection.settings import ARCHITECTURES, RECIPES
from mitostudy.detectors import models
from mitostudy.detectors.extra import QUEUE
from mitostudy.detectors.tables import Model

api = api_router("Models")

_ROOM_FOR_THE_FORM = 2**16


class WorkOut(Output):
    id: int
    name: str
    state: JobState
    progress: float
    error: str | None


class ModelOut(WorkOut):
    description: str
    architecture: str
    settings: dict[str, int | float]
    label_set_id: int | None = Field(description="What it was trained on; null for an uploaded model.")
    threshold: float | None = Field(description="The score with the best F1 on the validation cases.")
    validation_ap: float | None
    created_at: datetime


class Evaluation(Output):
    validation_ap: float | None
    validation: Curve
    test_ap: float | None
    test: Curve | None = Field(description="Null if no case could be spared for a test.")
    cases: list[models.SplitCase] = Field(description="Those that you can open.")


class Detectors(Output):
    architectures: list[str]
    recipes: dict[str, dict[str, Any]]
    workers: int = Field(description="Those that serve the `gpu` queue now. With none, work waits.")


@api.get("/detectors")
def get_detectors(db: Db, me: Organiser) -> Detectors:
    """What can be trained, and whether a worker is there to do it."""
    recipes = {name: asdict(settings) for name, settings in RECIPES.items()}
    return Detectors(architectures=list(ARCHITECTURES), recipes=recipes, workers=workers_of(db, QUEUE))


@api.get("/models")
def list_models(db: Db, me: Organiser, paging: Paging) -> Page[ModelOut]:
    return paging.page(db, models.readable_models(me), Model.id, ModelOut.model_validate)


@api.post("/models", status_code=202)
def train_model(db: Db, me: Organiser, new: models.NewModel) -> ModelOut:
    """Train on a label set. Its cases are split by patient, else by slide, into training, validation and test."""
    return ModelOut.model_validate(models.train(db, me, new))


@api.post("/models/from-file", status_code=201, max_body_size=MAX_FILE_BYTES + _ROOM_FOR_THE_FORM)
def upload_model(me: Organiser, name: Annotated[Name, Form()], file: UploadFile) -> ModelOut:
    """A safetensors file that Mitostudy wrote, here or elsewhere."""
    return ModelOut.model_validate(models.upload(me, name, file.file))


@api.get("/models/{model_id}")
def get_model(db: Db, me: Organiser, model_id: Id) -> ModelOut:
    return ModelOut.model_validate(models.get(db, me, model_id))


@api.get("/models/{model_id}/curves")
def get_curves(db: Db, me: Organiser, model_id: Id) -> models.Curves:
    """The loss and the validation AP, also while it trains."""
    return models.curves_of(models.get(db, me, model_id))


@api.get("/models/{model_id}/evaluation")
def get_evaluation(db: Db, me: Organiser, model_id: Id) -> Evaluation:
    """Its precision-recall curves, and which case was used for what."""
    record = Record.from_data(models.get_trained(db, me, model_id).record)
    return Evaluation(
        validation_ap=record.validation.ap,
        validation=record.validation,
        test_ap=record.test.ap if record.test else None,
        test=record.test,
        cases=models.split_of(db, me, record),
    )


@api.get("/models/{model_id}/file", response_class=Response)
def download_model(db: WritingDb, me: Organiser, model_id: Id) -> Response:
    """As `mitostudy detect` takes it. It names no case and no patient of this server."""
    model = models.download(db, me, model_id)
    return FileResponse(model.file, filename=f"model-{model.id}.safetensors", media_type="application/octet-stream")


@api.post("/models/{model_id}/cancel", status_code=204)
def cancel_training(db: Db, me: Organiser, model_id: Id) -> None:
    models.cancel(db, me, models.get(db, me, model_id))


@api.post("/models/{model_id}/resume", status_code=202)
def resume_training(db: Db, me: Organiser, model_id: Id) -> ModelOut:
    """Go on from the last checkpoint, after it was cancelled or failed."""
    model = models.get(db, me, model_id)
    models.resume(db, me, model)
    return ModelOut.model_validate(model)


@api.delete("/models/{model_id}", status_code=204)
def delete_model(db: Db, me: Organiser, model_id: Id) -> None:
    """Its detections stay."""
    models.delete(db, me, models.get(db, me, model_id))
