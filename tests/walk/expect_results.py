from support.clients import run_jobs
from walk.expectations import HIDDEN, SIGNED_IN, Expect, sends

STUDY = "/api/v1/studies/{study_id}"
ANALYSIS = STUDY + "/analyses/{analysis_id}"
RESULTS = "/studies/{study_id}/results"
LABEL_SET = "/label-sets/{label_set_id}"


def expected(world):
    study, new_set = world.study, {"name": "Consensus", "phase": "H&E"}
    label_set = study.organiser.ok("POST", f"{study.api}/label-sets", new_set)
    analysis = study.organiser.ok("POST", f"{study.api}/analyses", {"radius_um": 5})
    run_jobs()
    world.parameters |= {"label_set_id": label_set["id"], "analysis_id": analysis["id"]}
    reads = [
        *(
            RESULTS + page
            for page in ("", "/{analysis_id}", "/{analysis_id}/gallery", "/{analysis_id}/cases/{case_id}")
        ),
        *(STUDY + part for part in ("/analyses", "/sharing")),
        *(ANALYSIS + part for part in ("", "/files", "/clusters", "/cases/{case_id}")),
        *(LABEL_SET + page for page in ("", "/cases/{case_id}")),
        *(f"/api/v1{LABEL_SET}{part}" for part in ("", "/cases", "/points")),
    ]
    return {
        **{f"GET {path}": Expect(HIDDEN) for path in reads},
        f"GET {STUDY}/analysis": Expect(HIDDEN, request={"params": {"wait": 0}}),
        f"GET {ANALYSIS}/files/{{name:path}}": Expect(HIDDEN, parameters={"name": "analysis.json"}),
        f"POST {STUDY}/analyses": sends(HIDDEN, {}),
        f"POST {ANALYSIS}/update": Expect(HIDDEN),
        f"POST {ANALYSIS}/cancel": Expect(HIDDEN),
        f"DELETE {ANALYSIS}": Expect(HIDDEN),
        f"POST {STUDY}/label-sets": sends(HIDDEN, new_set | {"name": "Another"}),
        f"PUT {STUDY}/sharing": sends(HIDDEN, {"shared": True}),
        # The study is running, so these reach nobody.
        "GET /studies/{study_id}/my-results": Expect(HIDDEN, None),
        f"GET {STUDY}/my-results": Expect(HIDDEN, None),
        "GET /label-sets": Expect(SIGNED_IN),
        "GET /api/v1/label-sets": Expect(SIGNED_IN),
        f"DELETE /api/v1{LABEL_SET}": Expect(HIDDEN),
    }
