"""A study of three raters and two cases that is small enough to score by hand. The radius is 30 px, and k is 2."""

from support.cases import make_cases
from support.clients import run_jobs
from support.studies import make_study

HE, PHH3 = "H&E", "H&E with PHH3"
PHH3_ONLY = 2

# The cell at (100, 100) is everyone's in both phases. The one at (300, 100) is lost, and the one at (500, 300) gained.
MARKS = {
    HE: {
        "R01": {"Alpha": [(100, 100), (300, 100)]},
        "R02": {"Alpha": [(103, 100), (303, 100)]},
        "R03": {"Alpha": [(97, 100), (500, 300)], "Beta": [(50.25, 60.5)]},
    },
    PHH3: {
        "R01": {"Alpha": [(100, 100), (500, 300), (200, 400, PHH3_ONLY)]},
        "R02": {"Alpha": [(100, 103, 1), (500, 303), (200, 400, PHH3_ONLY)]},
        "R03": {"Alpha": [(100, 97), (500, 297)]},
    },
}


def read_phase(study, phase):
    for rater in study.raters:
        rater.read_all(lambda case, rater=rater: MARKS[phase][rater.code].get(case, []))


def first_phase(organiser, margin=False, **protocol):
    cases = make_cases(organiser.person, 2, names=["Alpha", "Beta"], margin=margin)
    study = make_study(organiser, cases, raters=3, **protocol)
    read_phase(study, HE)
    return study


def both_phases(organiser, time, margin=False):
    study = first_phase(organiser, margin)
    study.wait(time, days=30)
    read_phase(study, PHH3)
    return study


def analysed(study, **options):
    """The address of the analysis with these options, once it is computed."""
    asked = study.organiser.ok("POST", f"{study.api}/analyses", options)
    run_jobs()
    return f"{study.api}/analyses/{asked['id']}"


def result_of(study, **options):
    return study.organiser.ok("GET", f"{analysed(study, **options)}/files/analysis.json")


def frozen(study, name, **recipe):
    asked = study.organiser.ok("POST", f"{study.api}/label-sets", {"name": name, "phase": HE} | recipe)
    run_jobs()
    return study.organiser.ok("GET", f"/api/v1/label-sets/{asked['id']}")
