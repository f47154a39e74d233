from slides.helpers import TUS, speck, upload
from support.cases import make_cases
from walk.expectations import ORGANISERS, OWNER, Expect, sends

SLIDE, CASE = "/slides/{slide_id}", "/cases/{case_id}"
# An organiser gets as far as being told what is lacking: here an import folder, or a slide of that name.
TOLD_WHY = (401, 403, 403, 422)


def expected(world):
    organiser, case = world.study.organiser, world.study.cases[0]
    [spare] = make_cases(organiser.person, 1, phh3=False, size=(64, 64))
    uploads = [upload(organiser, "secretfile.tif", speck(number)) for number in range(2)]
    world.parameters |= {"slide_id": case.he_slide_id, "uuid": uploads[0]}
    begin = {"headers": TUS | {"Upload-Length": "1", "Upload-Metadata": "filename YQ=="}}
    go_on = {
        "headers": TUS | {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"},
        "content": b"a",
    }
    new_case = {"name": "New", "he_slide_id": case.he_slide_id}
    lists = ["/slides", "/cases", "/cases/new"]
    lists += [f"/api/v1/{name}" for name in ("slides", "cases", "cases/proposal", "uploads")]
    owned = [SLIDE + part for part in ("", "/thumbnail.jpg", "/tiles/he/{level}/{column}_{row}.jpg")]
    owned += [CASE + part for part in ("", "/region", "/landmarks", "/thumbnail.jpg")]
    owned += [CASE + "/tiles/{stain}/{level}/{column}_{row}.jpg"]
    owned += [f"/api/v1{path}" for path in (SLIDE, CASE, f"{CASE}/registration")]
    actions = [f"{SLIDE}/retry", f"{SLIDE}/cancel", f"{CASE}/retry", f"{CASE}/cancel", f"{CASE}/accept"]
    return {
        **{f"GET {path}": Expect(ORGANISERS) for path in lists},
        **{f"GET {path}": Expect(OWNER) for path in owned},
        **{f"POST /api/v1{path}": Expect(OWNER) for path in actions},
        **{f"DELETE /api/v1{path}": Expect(OWNER) for path in (SLIDE, CASE)},
        **{f"POST /api/v1/uploads{end}": Expect((401, 403, 403, 201), request=begin) for end in ("", "/")},
        "HEAD /api/v1/uploads/{uuid}": Expect(OWNER, request={"headers": TUS}),
        "PATCH /api/v1/uploads/{uuid}": Expect(OWNER, request=go_on),
        "DELETE /api/v1/uploads/{uuid}": Expect(OWNER, request={"headers": TUS}),
        "GET /slides/import": Expect(TOLD_WHY, None),
        "GET /api/v1/import-folder": Expect(TOLD_WHY, None),
        "POST /api/v1/slides/import": sends(TOLD_WHY, {"paths": ["."]}, None),
        "POST /api/v1/slides": sends(OWNER, {"uploads": uploads[1:]}),
        "POST /api/v1/slides/resolution": sends(OWNER, {"ids": [case.he_slide_id], "mpp": 0.5}),
        "POST /api/v1/slides/delete": sends(OWNER, {"ids": [case.he_slide_id]}),
        "POST /api/v1/cases": sends(OWNER, new_case),
        "POST /api/v1/cases/batch": sends(OWNER, {"cases": [new_case]}),
        "POST /api/v1/cases/manifest": Expect(TOLD_WHY, None, {"files": {"file": b"case,H&E\n1,a.tif"}}),
        "POST /api/v1/cases/delete": sends(OWNER, {"ids": [spare.id]}),
        f"PUT /api/v1{CASE}": sends(OWNER, {"name": case.name}),
        f"PUT /api/v1{CASE}/region": sends(OWNER, {"region": "whole"}),
        f"PUT /api/v1{CASE}/phh3": sends(OWNER, {}),
        f"PUT /api/v1{CASE}/landmarks": sends(OWNER, {"pairs": [[0, 0, 0, 0], [99, 99, 99, 99]]}),
    }
