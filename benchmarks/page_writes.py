"""For `pages`: the requests that change something and could grow with a study, and the jobs that they start."""

from support.cases import make_cases
from support.studies import REASON, add, verdict

STUDIES = "/api/v1/studies"


def to_a_draft(site, watch, raters):
    """A new study of the same size from nothing to its launch, and a review that is deleted as a draft."""
    organiser, case_ids = site.study.organiser, [case.id for case in site.study.cases]
    made = watch.write("make a study", organiser, "POST", STUDIES, {"title": "Another", "template": "paper"})
    api = f"{STUDIES}/{made['id']}"
    watch.write("add the cases", organiser, "POST", f"{api}/cases", {"case_ids": case_ids})
    emails = [f"invited{number}@example.org" for number in range(raters)]
    watch.write("invite the raters", organiser, "POST", f"{api}/members", {"emails": emails})
    watch.write("save a draft's protocol", organiser, "PUT", f"{api}/protocol", organiser.ok("GET", f"{api}/protocol"))
    watch.write("remove a case from a draft", organiser, "DELETE", f"{api}/cases/{case_ids[0]}")
    watch.get("/studies/{study_id}, a draft", organiser, f"/studies/{made['id']}")
    watch.write("launch", organiser, "POST", f"{api}/launch")

    api = f"{STUDIES}/{organiser.ok('POST', STUDIES, {'title': 'Review', 'template': 'review'})['id']}"
    organiser.ok("POST", f"{api}/cases", {"case_ids": case_ids})
    source = {"label_set_id": site.parameters["label_set_id"]}
    watch.write("draw a review's candidates", organiser, "PUT", f"{api}/phases/0/review/candidates", source)
    watch.write("delete a draft", organiser, "DELETE", api)


def by_raters(site, watch):
    rater, read = site.study.raters[0], site.study.raters[0].to_do()[-1]
    watch.write("open a read", rater, "GET", read)
    watch.write("save a mark", rater, "POST", f"{read}/events", {"events": [add(1, 1)]})
    watch.write("finish a read", rater, "POST", f"{read}/finish", {"marks": rater.marks(read)})
    watch.write("revise a read", rater, "POST", f"{read}/revise")
    rater.finish(read)

    judge = site.review.raters[0]
    watch.get("/studies/{study_id}/reading, a review", judge, judge.list_url)
    [read] = judge.to_judge()
    watch.get("/read/{token}, a review", judge, read)
    offered = watch.write("fetch a read's candidates", judge, "POST", f"{read}/candidates")["candidates"]
    watch.write("save a verdict", judge, "POST", f"{read}/events", {"events": [verdict(offered[0], True)]})


def to_a_running_study(site, watch):
    study, organiser = site.study, site.study.organiser
    late, practice = make_cases(organiser.person, 2)
    closed, withdrawn = study.raters[1:3]
    for name, method, path, body in (
        ("change the protocol", "PUT", f"{study.api}/protocol", study.protocol() | {"close_after_hours": 1}),
        ("add a case late", "POST", f"{study.api}/cases", {"case_ids": [late.id]}),
        ("exclude a case", "POST", f"{study.api}/cases/{late.id}/exclude", {}),
        ("add a practice case", "POST", f"{study.api}/phases/1/practice/cases", {"case_ids": [practice.id]}),
        ("close a rater's phase", "POST", f"{closed.api}/close-phase", {}),
        ("withdraw a rater", "POST", f"{withdrawn.api}/withdraw", {}),
    ):
        watch.write(name, organiser, method, path, body | REASON)
    last = {"read_ids": [read["id"] for read in closed.records() if read["state"] == "missed"][:1]}
    watch.write("reopen a read", organiser, "POST", f"{closed.api}/reopen", last | REASON)
    watch.write("freeze a review", organiser, "POST", f"{site.review.review_api()}/label-set", {"name": "Accepted"})
    watch.write("ask for a consensus", organiser, "POST", f"{study.api}/label-sets", {"name": "Agreed", "phase": "H&E"})
    watch.jobs("freeze the consensus")


def to_detectors(site, watch):
    """Their jobs are cancelled: `detect_cpu` and `detect_gpu` time those."""
    organiser, labels = site.study.organiser, site.parameters["label_set_id"]
    for kind, body in (
        ("models", {"name": "New", "label_set_id": labels}),
        ("detections", {"model_id": site.parameters["model_id"], "study_id": site.study.id}),
        ("experiments", {"name": "New", "label_set_ids": [labels], "study_id": site.study.id}),
    ):
        made = watch.write(f"start one of the {kind}", organiser, "POST", f"/api/v1/{kind}", body)
        watch.write(f"cancel one of the {kind}", organiser, "POST", f"/api/v1/{kind}/{made['id']}/cancel")
        watch.write(f"delete one of the {kind}", organiser, "DELETE", f"/api/v1/{kind}/{made['id']}")


def to_the_import(site, watch):
    organiser, api = site.study.organiser, f"/api/v1/imports/{site.parameters['import_id']}"
    watch.write("change an import", organiser, "PATCH", api, {"name": "Imported"})
    watch.write("accept an import", organiser, "POST", f"{api}/accept")
    watch.jobs("carry out the import")


def closing(site, watch):
    watch.write("close the study", site.study.organiser, "POST", f"{site.study.api}/close")
    watch.write("share the results", site.study.organiser, "PUT", f"{site.study.api}/sharing", {"shared": True})


def deleting(site, watch):
    organiser, person = site.study.organiser, site.study.raters[1].person
    watch.write("erase a person", organiser, "POST", f"/api/v1/people/{person.id}/erase", {"email": person.email})
    watch.write("delete detections", organiser, "DELETE", f"/api/v1/detections/{site.parameters['detection_id']}")
    watch.write("delete the study", organiser, "POST", f"{site.study.api}/deletion", {"title": "A study"})
