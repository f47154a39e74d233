import os
import re
import socket
import subprocess
import sys

import pytest

from support.clients import PASSWORD, Client
from support.processes import Server, wait_until


@pytest.fixture
def database_kind():
    return "sqlite"


def mitostudy(*arguments, **variables):
    command = [sys.executable, "-m", "mitostudy", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def test_invite_prints_a_link_and_token_prints_a_token(site):
    link = mitostudy("invite", "IT@example.org", "--admin").stdout.strip()
    assert Client().submit(link, name="IT", password=PASSWORD).status_code == 303
    [token] = mitostudy("token", "it@example.org").stdout.splitlines()
    me = Client().ok("GET", "/api/v1/me", headers={"Authorization": f"Bearer {token}"})
    assert (me["is_admin"], me["can_organise"]) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["token", "nobody@example.org"], {}, "no account for nobody@example.org"),
        (["invite", "nobody"], {}, "not an email address"),
        (["serve"], {"MITOSTUDY_DATABASE_URL": "mysql://x"}, "MITOSTUDY_DATABASE_URL cannot be used"),
        (["serve"], {"MITOSTUDY_DATABASE_URL": "postgresql://x:y@localhost:port/z"}, "MITOSTUDY_DATABASE_URL"),
    ],
)
def test_an_error_is_one_plain_message(site, arguments, variables, cause):
    result = mitostudy(*arguments, **variables)
    [message] = result.stderr.splitlines()
    assert (result.returncode, result.stdout, cause in message) == (1, "", True)


def test_a_port_in_use_and_a_database_that_does_not_answer_are_named(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Try another --port" in mitostudy("serve", "--port", str(port)).stderr
    result = mitostudy("worker", MITOSTUDY_DATABASE_URL=f"postgresql://user:hidden@127.0.0.1:{port}/name")
    assert result.stderr.startswith("The database cannot be used")
    assert "hidden" not in result.stderr


def test_a_first_start_prints_the_administrators_link(site, tmp_path):
    server = Server(tmp_path / "log", "serve", "--data", str(tmp_path / "fresh")).start()
    try:
        assert re.search(rf"first administrator.*\n  {server.url}/enter/\w+", server.output())
        server.process.terminate()
        wait_until(lambda: server.process.poll() is not None)
        assert "Traceback" not in server.output()
    finally:
        server.kill()


def test_the_demo_refuses_a_folder_in_real_use(organiser):
    assert "in real use" in mitostudy("demo").stderr


def test_the_web_process_loads_no_heavy_library():
    heavy = "{'torch', 'cv2', 'openslide', 'matplotlib', 'scipy'}"
    code = f"import sys, mitostudy.server; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
