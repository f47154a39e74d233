from support.cases import make_cases
from support.models import detected, hollow_file, label_set, stand_in_model
from walk.expectations import ORGANISERS, OWNER, Expect, sends

MODEL, DETECTION, EXPERIMENT = "/models/{model_id}", "/detections/{detection_id}", "/experiments/{experiment_id}"


def expected(world):
    organiser = world.study.organiser
    cases = [*world.study.cases, *make_cases(organiser.person, 1, phh3=False, size=(128, 128))]
    labels = label_set(organiser.person, "For training", {case.id: [(50, 50)] for case in cases})
    model = stand_in_model(organiser.person, trained_on=cases[:1])
    detection = detected(organiser, model, {case.id: [(123.456, 50, 0.9)] for case in world.study.cases})
    new_experiment = {"name": "First", "label_set_ids": [labels], "architectures": ["fcos"], "repeats": 1}
    experiment = organiser.ok("POST", "/api/v1/experiments", new_experiment)["id"]
    organiser.ok("POST", f"/api/v1/experiments/{experiment}/cancel")
    world.parameters |= {"model_id": model, "detection_id": detection.split("/")[-1], "experiment_id": experiment}
    lists = ("/models", "/detections", "/experiments")
    reads = [
        *(prefix + one for prefix in ("", "/api/v1") for one in (MODEL, DETECTION, EXPERIMENT)),
        *(f"/api/v1{MODEL}{part}" for part in ("/curves", "/evaluation", "/file")),
        DETECTION + "/cases/{case_id}",
        f"/api/v1{DETECTION}/cases",
        f"/api/v1{EXPERIMENT}/results",
    ]
    no_model = {"data": {"name": "Uploaded"}, "files": {"file": ("model.safetensors", hollow_file().read(100))}}
    return {
        **{f"GET {path}": Expect(ORGANISERS) for one in lists for path in (one, f"{one}/new", f"/api/v1{one}")},
        "GET /api/v1/detectors": Expect(ORGANISERS),
        **{f"GET {path}": Expect(OWNER) for path in reads},
        f"GET /api/v1{DETECTION}/scores": Expect(OWNER, request={"params": {"label_set_id": labels}}),
        f"GET /api/v1{EXPERIMENT}/files/{{name}}": Expect(OWNER, parameters={"name": "table.csv"}),
        "POST /api/v1/models": sends(OWNER, {"name": "Trained", "label_set_id": labels}),
        # Any organiser gets as far as the check of the file.
        "POST /api/v1/models/from-file": Expect((401, 403, 403, 422), None, no_model),
        "POST /api/v1/detections": sends(OWNER, {"model_id": model, "study_id": world.study.id}),
        "POST /api/v1/experiments": sends(OWNER, new_experiment | {"name": "Second"}),
        **{
            route: Expect(OWNER)
            for one in (MODEL, DETECTION, EXPERIMENT)
            for route in (f"POST /api/v1{one}/cancel", f"POST /api/v1{one}/resume", f"DELETE /api/v1{one}")
        },
    }
