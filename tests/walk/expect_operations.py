from sqlalchemy import func, select

from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job
from walk.expectations import HIDDEN, ORGANISERS, OWNER, PUBLIC, Expect, sends

DELETION = "/api/v1/studies/{study_id}/deletion"


def expected(world):
    with transaction() as db:
        world.parameters["job_id"] = db.scalar(select(func.min(Job.id)))
    return {
        "GET /readyz": Expect(PUBLIC),
        "GET /metrics": Expect((404,) * 4, None),
        "GET /jobs": Expect(ORGANISERS),
        "GET /api/v1/jobs": Expect(ORGANISERS),
        "GET /api/v1/workers": Expect(ORGANISERS),
        "GET /api/v1/jobs/{job_id}": Expect(OWNER),
        "POST /api/v1/jobs/{job_id}/cancel": Expect(OWNER),
        "POST /api/v1/jobs/{job_id}/retry": Expect(OWNER),
        "GET /studies/{study_id}/delete": Expect(HIDDEN),
        f"GET {DELETION}": Expect(HIDDEN),
        f"POST {DELETION}": sends(HIDDEN, {"title": "A study"}),
    }
