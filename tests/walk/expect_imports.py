from transfer.importing import Draft
from walk.expectations import ORGANISERS, OWNER, Expect, sends

IMPORT = "/imports/{import_id}"


def expected(world):
    files = {"secretfile.csv": f"case,x,y\n{world.study.cases[0].name},123.456,100"}
    shown, accepted, discarded = (Draft(world.study.organiser, files, kind="candidates") for _ in range(3))
    world.parameters["import_id"] = shown.id
    return {
        **{f"GET {root}/imports": Expect(ORGANISERS) for root in ("", "/api/v1")},
        **{f"GET {root}{IMPORT}{part}": Expect(OWNER) for root in ("", "/api/v1") for part in ("", "/cases/{case_id}")},
        "POST /api/v1/imports": Expect((401, 403, 403, 202), request={"files": {"files": ("a.csv", "x,y\n1,1")}}),
        f"PATCH /api/v1{IMPORT}": sends(OWNER, {"name": "Another"}),
        f"POST /api/v1{IMPORT}/accept": Expect(OWNER, parameters={"import_id": accepted.id}),
        f"DELETE /api/v1{IMPORT}": Expect(OWNER, parameters={"import_id": discarded.id}),
    }
