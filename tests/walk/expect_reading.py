from support.studies import REASON, add
from walk.expect_studies import MEMBER, STUDY
from walk.expectations import HIDDEN, SIGNED_IN, Expect, sends

READ = "/read/{token}"
TILE = READ + "/tiles/{stain}/{level}/{column}_{row}.jpg"
PLACE = "/studies/{study_id}/reading"


def expected(world):
    world.parameters["position"] = 0
    progress = {"seen": {}, "visit": "v", "active_seconds": 1, "screen": {"width": 1, "height": 1, "pixel_ratio": 1}}
    closed = (401, 404, 409, 404)
    return {
        "GET /": Expect(SIGNED_IN),
        "GET /pictures/{digest}": Expect(HIDDEN),
        f"GET {TILE}": Expect(HIDDEN, "reader"),
        f"GET {READ}": Expect((401, 404, 303, 404), "reader"),
        f"GET {READ}/state": Expect((401, 404, 200, 404), "reader"),
        f"POST {READ}/events": sends((401, 404, 200, 404), {"events": [add(1, 1)]}, "reader"),
        f"PUT {READ}/progress": sends(closed, progress, "reader"),
        f"PUT {READ}/comment": sends((401, 404, 200, 404), {"comment": ""}, "reader"),
        f"POST {READ}/finish": sends(closed, {"marks": []}, "reader"),
        f"POST {READ}/revise": Expect(closed, "reader"),
        f"GET {PLACE}": Expect((401, 200, 200, 404), "reader"),
        f"GET {PLACE}/phase.ics": Expect((401, 200, 200, 404), "reader"),
        f"POST {PLACE}/consent": sends((401, 409, 409, 404), {"experience": "In training", "agrees": True}, "reader"),
        f"POST {PLACE}/finish": Expect((401, 409, 409, 404), "reader"),
        "GET /studies/{study_id:int}": Expect(HIDDEN),
        "GET /studies/{study_id}/members/{member_id}": Expect(HIDDEN),
        "GET /studies/{study_id}/preview/{position}": Expect(HIDDEN),
        **{f"GET {STUDY}/{part}": Expect(HIDDEN) for part in ("cases", "checklist", "board")},
        **{f"GET {MEMBER}/{part}": Expect(HIDDEN) for part in ("reads", "late-changes")},
        f"POST {STUDY}/cases": sends(HIDDEN, {"case_ids": [world.study.cases[0].id]} | REASON),
        f"DELETE {STUDY}/cases/{{case_id}}": Expect(HIDDEN),
        f"POST {STUDY}/cases/{{case_id}}/exclude": sends(HIDDEN, REASON),
        f"POST {STUDY}/launch": Expect(HIDDEN),
        f"POST {STUDY}/close": Expect(HIDDEN),
        f"POST {MEMBER}/withdraw": sends(HIDDEN, REASON),
        f"POST {MEMBER}/close-phase": sends(HIDDEN, REASON),
        f"POST {MEMBER}/shorten-washout": sends(HIDDEN, {"days": 0} | REASON),
        f"POST {MEMBER}/reopen": sends(HIDDEN, {"read_ids": [world.reader.records()[0]["id"]]} | REASON),
        f"POST {MEMBER}/remind": Expect(HIDDEN),
    }
