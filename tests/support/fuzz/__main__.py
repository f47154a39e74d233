"""Runs schemathesis against a seeded server of its own, on loopback, as an organiser who is an administrator.

    PYTHONPATH=tests .venv/bin/python -m support.fuzz sqlite|postgresql SCHEMATHESIS [its options]

No worker runs, so nothing that is asked for is trained or computed.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import uvicorn

from mitostudy import server
from mitostudy.core.migrate import migrate
from support.cases import make_cases
from support.clients import Client, make_person, run_jobs
from support.configuration import configured
from support.models import detected, stand_in_model
from support.postgres import throwaway_postgres
from support.processes import free_port, wait_until
from support.studies import make_review, make_study
from transfer.importing import Draft

# What takes away the things that other routes are to be tried on comes later.
REMOVING = "^DELETE |/(close-phase|withdraw|exclude|delete|erase|disable|launch|accept)$"
ENDING = "/(close|deletion)$"
PASSES = (f"--exclude-name-regex={REMOVING}|{ENDING}", *(f"--include-name-regex={one}" for one in (REMOVING, ENDING)))


def seed():
    """A token, and the values that exist, by the name of the parameter."""
    me = Client(make_person("organiser@example.org", organiser=True, admin=True))
    cases = make_cases(me.person, 4, size=(320, 240))
    running = make_study(me, cases[:2], raters=3)
    for rater in running.raters[:2]:
        rater.read_all()
    draft = make_study(me, cases[:2], raters=1, launch=False, each_phase={"practice": "optional"})
    draft.add_practice(cases[2], [(50, 50, draft.protocol()["phases"][1]["labels"][0]["name"])])
    review = make_review(me, cases[:1], [[(50, 50)]], raters=3)
    me.ok("POST", f"{running.api}/label-sets", {"name": "Consensus", "phase": "H&E"})
    analysis = me.ok("POST", f"{running.api}/analyses", {})
    run_jobs()
    marks = {"marks.csv": f"rater,case,x,y\nAnn,{cases[0].name},10,10"}
    imports = [Draft(me, marks, kind=kind).id for kind in ("study", "candidates")]
    model = stand_in_model(me.person)
    detection = detected(me, model, {cases[0].id: [(100, 100, 0.9)]})

    def ids(path):
        return [item["id"] for item in me.ok("GET", path)["items"]]

    return me.ok("POST", "/account/tokens")["token"], {
        "study_id": [running.id, running.id, running.id, draft.id, review.id],
        "member_id": ids(f"{running.api}/members")[1:] + ids(f"{draft.api}/members")[1:],
        "case_id": [case.id for case in cases],
        "analysis_id": [analysis["id"]],
        "import_id": imports,
        "model_id": [model],
        "detection_id": [me.ok("GET", detection)["id"]],
        "position": [0, 1],
        "phase": ["H&E"],
        "rater": ["R01"],
        # Not the first, who is the one asking.
        "person_id": ids("/api/v1/people")[1:],
        **{f"{kind.replace('-', '_')}_id": ids(f"/api/v1/{kind}s") for kind in ("slide", "label-set", "job")},
    }


def main(database, schemathesis, *options):
    with ExitStack() as stack:
        folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), ""
        if database == "postgresql":
            url = stack.enter_context(throwaway_postgres()).url("postgres")
        (folder / "import").mkdir()
        stack.enter_context(configured(folder / "data", url, MITOSTUDY_IMPORT_FOLDER=folder / "import"))
        migrate()
        token, ids = seed()
        port = free_port()
        web = uvicorn.Server(uvicorn.Config(server.create_app(), "127.0.0.1", port, log_level="error"))
        threading.Thread(target=web.run, daemon=True).start()
        wait_until(lambda: web.started)
        command = [schemathesis, "run", f"http://127.0.0.1:{port}/openapi.json", "-H", f"Authorization: Bearer {token}"]
        command += ["--checks=not_a_server_error,response_schema_conformance", "--phases=examples,fuzzing"]
        command += ["--seed=1", "--max-examples=10", "--no-shrink", "--max-redirects=0", "--warnings=off"]
        variables = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("hooks.py")), "FUZZ_IDS": json.dumps(ids)}
        runs = [subprocess.run([*command, part, *options], cwd=folder, env=os.environ | variables) for part in PASSES]
        return max(run.returncode for run in runs)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
