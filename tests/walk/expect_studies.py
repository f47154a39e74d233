import io

from PIL import Image

from support.studies import REASON
from walk.expectations import HIDDEN, ORGANISERS, SIGNED_IN, Expect, sends

STUDY = "/api/v1/studies/{study_id}"
MEMBER = STUDY + "/members/{member_id}"
MADE = (401, 403, 403, 201)


def expected(world):
    study, picture = world.study, io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    picture = {"files": {"file": picture.getvalue()}}
    world.parameters["digest"] = study.organiser.ok("POST", f"{study.api}/pictures", **picture)["address"].split("/")[2]
    file = {"data": {"title": "Copy"}, "files": {"file": study.organiser.get(f"{study.api}/protocol/file").content}}
    pages = ("protocol", "cases", "members", "audit", "cases/{case_id}/tiles/{stain}/{level}/{column}_{row}.jpg")
    return {
        **{f"GET /studies/{{study_id}}/{page}": Expect(HIDDEN) for page in pages},
        **{f"GET {STUDY}{part}": Expect(HIDDEN) for part in ("", "/protocol", "/protocol/file", "/audit", "/members")},
        "GET /studies/new": Expect(ORGANISERS),
        "POST /studies/{study_id}/markdown": sends(HIDDEN, {"text": ""}),
        "GET /join/{secret}": Expect((404,) * 4, None),
        "POST /join/{secret}": Expect((403, 404, 404, 404), None, {"data": {"name": "x"}}),
        "GET /api/v1/templates": Expect(SIGNED_IN),
        "GET /api/v1/studies": Expect(SIGNED_IN),
        "POST /api/v1/studies": sends(MADE, {"title": "Mine"}),
        "POST /api/v1/studies/from-file": Expect(MADE, request=file),
        f"PATCH {STUDY}": sends(HIDDEN, {"title": "Renamed"}),
        f"DELETE {STUDY}": Expect(HIDDEN),
        f"PUT {STUDY}/protocol": sends(HIDDEN, study.protocol()),
        f"POST {STUDY}/pictures": Expect(HIDDEN, request=picture),
        f"POST {STUDY}/members": sends(HIDDEN, {"emails": "friend@example.org"} | REASON),
        f"POST {MEMBER}/invitation": Expect(HIDDEN),
        f"DELETE {MEMBER}": Expect(HIDDEN),
        f"PUT {MEMBER}/exposure": sends(HIDDEN, {"statement": "Saw them"}),
    }
