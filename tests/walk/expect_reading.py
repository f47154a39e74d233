from support.cases import make_cases
from support.models import label_set
from support.studies import REASON, add, make_study
from walk.expect_studies import MEMBER, STUDY
from walk.expectations import HIDDEN, SIGNED_IN, Expect, sends

READ = "/read/{token}"
TILE = READ + "/tiles/{stain}/{level}/{column}_{row}.jpg"
PLACE = "/studies/{study_id}/reading"


def of_practice_and_review(world):
    """In a second study of the same people: the reader has finished a practice case, and has a review before them."""
    organiser = world.study.organiser
    own, extra = make_cases(organiser.person, 2, phh3=False, size=(128, 128))
    study = make_study(organiser, [own], raters=0, template="review", launch=False)
    [review] = study.protocol()["phases"]
    study.change_protocol(phases=[review | {"name": "Marking", "kind": "marking", "practice": "attendance"}, review])
    study.add_practice(extra, [(123.456, 10, "Mitotic figure")], position=0)
    source = {"label_set_id": label_set(organiser.person, "Candidates", {own.id: [(10, 10)]})}
    organiser.ok("PUT", f"{study.review_api(1)}/candidates", source)
    reader, *_ = [study.add_rater(rater.person) for rater in world.study.raters]
    study.launch()
    [read] = reader.to_practise()
    reader.open(read)
    reader.finish(read)

    def at(position, expect):
        own_ids = {"study_id": study.id, "case_id": extra.id, "member_id": reader.api.split("/")[-1]}
        expect.parameters = own_ids | {"position": position}
        return expect

    practice, review = "/studies/{study_id}/phases/{position}/practice", "/studies/{study_id}/phases/{position}/review"
    case = "/studies/{study_id}/practice-cases/{case_id}"
    return {
        f"GET {READ}/feedback": Expect(HIDDEN, "reader", parameters={"token": read.split("/")[-1]}),
        f"POST {READ}/candidates": Expect((401, 404, 409, 404), "reader"),
        **{f"GET {page}": at(0, Expect(HIDDEN)) for page in (practice, case)},
        **{f"GET /api/v1{practice}/{part}": at(0, Expect(HIDDEN)) for part in ("cases", "scores")},
        f"POST /api/v1{practice}/cases": at(0, sends(HIDDEN, {"case_ids": [extra.id]} | REASON)),
        f"PUT /api/v1{practice}/attendance/{{member_id}}": at(0, sends(HIDDEN, {"attended": True})),
        f"PUT /api/v1{case}/reference": at(0, sends(HIDDEN, {"marks": []})),
        **{
            f"GET {page}": at(1, Expect(HIDDEN)) for page in (review, f"/api/v1{review}", f"/api/v1{review}/candidates")
        },
        f"PUT /api/v1{review}/candidates": at(1, sends(HIDDEN, source | REASON)),
        f"POST /api/v1{review}/label-set": at(1, sends(HIDDEN, {"name": "Accepted"})),
    }


def expected(world):
    world.parameters["position"] = 0
    progress = {"seen": {}, "visit": "v", "active_seconds": 1, "screen": {"width": 1, "height": 1, "pixel_ratio": 1}}
    closed = (401, 404, 409, 404)
    return of_practice_and_review(world) | {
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
