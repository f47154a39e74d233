"""REST: experiments."""

from datetime import datetime
from typing import Literal

from fastapi import Response
from pydantic import Field

from mitostudy.accounts.gate import Db, Organiser, api_router
from mitostudy.core.errors import Conflict
from mitostudy.core.inputs import Id, Output
from mitostudy.core.jobs import JobState
from mitostudy.core.paging import Page, Paging
from mitostudy.detection import sheets
from mitostudy.detectors import experiments
from mitostudy.detectors.api_models import WorkOut
from mitostudy.detectors.tables import Experiment

api = api_router("Experiments")

FileName = Literal["table.csv", "sweep.csv", "runs.csv", "sweep.png"]


class RunOut(Output):
    architecture: str
    label_set: str
    split: int = Field(description="From 0.")
    state: JobState
    progress: float
    error: str | None


class ExperimentOut(WorkOut):
    study_id: int | None
    created_at: datetime
    runs: list[RunOut]


@api.get("/experiments")
def list_experiments(db: Db, me: Organiser, paging: Paging) -> Page[ExperimentOut]:
    return paging.page(db, experiments.readable_experiments(me), Experiment.id, ExperimentOut.model_validate)


@api.post("/experiments", status_code=202)
def start_experiment(db: Db, me: Organiser, new: experiments.NewExperiment) -> ExperimentOut:
    """Train each architecture on each label set, on the same splits, and score it on all. Each run is a job."""
    return ExperimentOut.model_validate(experiments.request(db, me, new))


@api.get("/experiments/{experiment_id}")
def get_experiment(db: Db, me: Organiser, experiment_id: Id) -> ExperimentOut:
    return ExperimentOut.model_validate(experiments.get(db, me, experiment_id))


@api.get("/experiments/{experiment_id}/results")
def get_experiment_results(db: Db, me: Organiser, experiment_id: Id) -> experiments.Tables:
    """As `mitostudy experiment --json` gives them, from the runs that have finished."""
    return experiments.tables_of(db, experiments.get(db, me, experiment_id))


@api.get("/experiments/{experiment_id}/files/{name}", response_class=Response)
def get_experiment_file(db: Db, me: Organiser, experiment_id: Id, name: FileName) -> Response:
    experiment = experiments.get(db, me, experiment_id)
    headers = {"Content-Disposition": f'attachment; filename="experiment-{experiment.id}-{name}"'}
    if name == "sweep.png":
        if experiment.sweep_png is None:
            raise Conflict("The figure needs a separate study, and a run that has finished.")
        return Response(experiment.sweep_png, 200, headers, "image/png")
    if name == "runs.csv":
        content = sheets.runs_csv(experiments.results_of(db, experiment).values())
    else:
        tables = experiments.tables_of(db, experiment)
        content = sheets.cells_csv(tables.table if name == "table.csv" else tables.sweep)
    return Response(content, 200, headers, "text/csv")


@api.post("/experiments/{experiment_id}/cancel", status_code=204)
def cancel_experiment(db: Db, me: Organiser, experiment_id: Id) -> None:
    experiments.cancel(db, me, experiments.get(db, me, experiment_id))


@api.post("/experiments/{experiment_id}/resume", status_code=202)
def resume_experiment(db: Db, me: Organiser, experiment_id: Id) -> ExperimentOut:
    """The runs that failed or were cancelled go on from their last checkpoints."""
    experiment = experiments.get(db, me, experiment_id)
    experiments.resume(db, me, experiment)
    return ExperimentOut.model_validate(experiment)


@api.delete("/experiments/{experiment_id}", status_code=204)
def delete_experiment(db: Db, me: Organiser, experiment_id: Id) -> None:
    experiments.delete(db, me, experiments.get(db, me, experiment_id))
