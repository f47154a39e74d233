from walk.expectations import HIDDEN, Expect

STUDY = "/studies/{study_id}"
LABEL_SET = "/label-sets/{label_set_id}"
OF_STUDY = ("annotations", "consensus", "reads", "events", "aliases", "verdicts")


def expected(world):
    """The label set is that of expect_results."""
    paths = [
        *(f"{subject}/export" for subject in (STUDY, LABEL_SET)),
        *(f"/api/v1{STUDY}/{part}" for part in OF_STUDY),
        *(f"/api/v1{LABEL_SET}/{part}" for part in ("annotations", "bundle")),
    ]
    return {f"GET {path}": Expect(HIDDEN) for path in paths}
