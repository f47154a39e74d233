"""REST: running a model on cases. The points are read through the label set of the same id."""

from pydantic import Field

from mitostudy.accounts.gate import Db, Organiser, api_router
from mitostudy.core.inputs import Id
from mitostudy.core.paging import Page, Paging
from mitostudy.detectors import detections, scores
from mitostudy.detectors.api_models import WorkOut
from mitostudy.detectors.tables import Detection
from mitostudy.labelsets import labelsets

api = api_router("Detections")


class DetectionOut(WorkOut):
    id: int = Field(description="Also that of the label set which holds the points and their scores.")
    model_id: int | None = Field(description="Null once the model is deleted.")
    threshold: float = Field(description="The model's, or that for the recall wanted. Detections from it up count.")


@api.get("/detections")
def list_detections(db: Db, me: Organiser, paging: Paging) -> Page[DetectionOut]:
    return paging.page(db, detections.readable_detections(me), Detection.id, DetectionOut.model_validate)


@api.post("/detections", status_code=202)
def detect(db: Db, me: Organiser, new: detections.NewDetection) -> DetectionOut:
    return DetectionOut.model_validate(detections.request(db, me, new))


@api.get("/detections/{detection_id}")
def get_detection(db: Db, me: Organiser, detection_id: Id) -> DetectionOut:
    return DetectionOut.model_validate(detections.get(db, me, detection_id))


@api.get("/detections/{detection_id}/cases")
def list_detected_cases(db: Db, me: Organiser, detection_id: Id, paging: Paging) -> Page[scores.DetectedCase]:
    return paging.part_of(scores.cases_of(db, detections.get_done(db, me, detection_id)))


@api.get("/detections/{detection_id}/scores")
def score_detections(db: Db, me: Organiser, detection_id: Id, label_set_id: Id) -> scores.Scores:
    """AP, precision, recall and F1 against a label set."""
    detection, reference = detections.get_done(db, me, detection_id), labelsets.get_frozen(db, me, label_set_id)
    return scores.against(db, detection, reference, scores.cases_of(db, detection))


@api.post("/detections/{detection_id}/cancel", status_code=204)
def cancel_detection(db: Db, me: Organiser, detection_id: Id) -> None:
    detections.cancel(db, me, detections.get(db, me, detection_id))


@api.post("/detections/{detection_id}/resume", status_code=202)
def resume_detection(db: Db, me: Organiser, detection_id: Id) -> DetectionOut:
    """Go on with the cases that are left, after it was cancelled or failed."""
    detection = detections.get(db, me, detection_id)
    detections.start_again(db, me, detection)
    return DetectionOut.model_validate(detection)


@api.delete("/detections/{detection_id}", status_code=204)
def delete_detection(db: Db, me: Organiser, detection_id: Id) -> None:
    """With its label set."""
    detections.delete(db, me, detections.get(db, me, detection_id))
