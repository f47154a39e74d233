import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.cases import make_cases
from support.processes import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_the_api_pages_script_launches_a_study(organiser, tmp_path):
    make_cases(organiser.person, 2)
    *_, script = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    server = Server(tmp_path / "log").start()
    variables = {"API": f"{server.url}/api/v1", "TOKEN": organiser.ok("POST", "/account/tokens")["token"]}
    result = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True)
    server.kill()
    assert result.stdout.count("/join/") == 3, result.stderr
    assert result.stdout.endswith("running\n")
    assert organiser.ok("GET", "/api/v1/studies/1/protocol")["phases"][1]["washout_days"] == 42
