"""docker-compose.yml's own commands and variables, run as plain processes. Only hosts, ports and folders differ."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx2
import psycopg
import pytest
import yaml

from mitostudy.core.settings import Settings
from slides.helpers import begin, send, speck
from support.clients import PASSWORD
from support.outage import away
from support.postgres import server_binaries
from support.processes import free_port, wait_until

ROOT = Path(__file__).parents[2]
INNERMOST = re.compile(r"(?<!\$)\$\{(\w+)(?::([-+])([^{}]*))?\}")


def composed(dot_env):
    def value(match):
        given = dot_env.get(match[1], "")
        return {None: given, "-": given or match[3], "+": given and match[3]}[match[2]]

    text = (ROOT / "docker-compose.yml").read_text()
    while INNERMOST.search(text):
        text = INNERMOST.sub(value, text)
    return yaml.safe_load(text)


def services(dot_env):
    return composed(dot_env)["services"]


class Container:
    def __init__(self, service, dot_env, places, log):
        self.service, self.places, self.log = service, places, log
        own = dot_env | {name: self.here(value or "") for name, value in service.get("environment", {}).items()}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = own | {"PATH": path, "OPENBLAS_NUM_THREADS": "1"}
        command = service["command"]
        with log.open("w") as file:
            self.process = self.run(shlex.split(command) if isinstance(command, str) else command, file)

    def here(self, text):
        return re.sub("|".join(map(re.escape, self.places)), lambda match: str(self.places[match[0]]), text)

    def run(self, command, output):
        return subprocess.Popen(
            [self.here(part) for part in command], env=self.environment, stdout=output, stderr=output
        )

    def is_healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.run(self.service["healthcheck"]["test"][1:], subprocess.DEVNULL).wait() == 0

    def has_said(self, words):
        assert self.process.poll() is None, self.log.read_text()
        return words in self.log.read_text()


def test_nothing_but_the_web_server_is_published_and_that_on_loopback():
    plain = {name: service for name, service in services({}).items() if "profiles" not in service}
    assert {name: service["ports"] for name, service in plain.items() if "ports" in service} == {
        "web": ["127.0.0.1:8000:8000"]
    }


def test_every_setting_can_come_from_dot_env_and_is_in_the_docs():
    names = {f"MITOSTUDY_{name.upper()}" for name in Settings.model_fields}
    documented = re.findall(r"^\| `(MITOSTUDY_\w+)` \|", (ROOT / "docs/operating.md").read_text(), re.MULTILINE)
    assert sorted(set(documented)) == sorted(names)
    given = services({name: f"/given/{name}" for name in names})
    for service in (given["web"], given["worker"], given["gpu-worker"]):
        assert service["env_file"][0]["path"] == ".env"
        mounted = {volume.split(":")[1]: volume.split(":")[0] for volume in service["volumes"]}
        for name in names & set(service["environment"]):
            value = service["environment"][name]
            assert mounted.get(value, value) == f"/given/{name}"


def set_up_database(postgres, password):
    """As PostgreSQL's image does at its first start, with a superuser that the other tests do not need."""
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE ROLE image SUPERUSER LOGIN PASSWORD '{password}'")
    superuser = f"postgresql://image:{password}@127.0.0.1:{postgres.port}/postgres"
    subprocess.run(
        [server_binaries() / "psql", "--quiet", "--no-psqlrc", "--variable=ON_ERROR_STOP=1", superuser],
        input=composed({})["configs"]["first-start"]["content"].encode(),
        env=os.environ | {"POSTGRES_PASSWORD": password},
        check=True,
    )
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(superuser)


@pytest.fixture
def start(postgres, tmp_path):
    dot_env = {
        "MITOSTUDY_PUBLIC_URL": "https://study.example.org",
        "MITOSTUDY_METRICS_TOKEN": "for-prometheus",
        "NETWORK_SUBNET": "127.0.0.0/24",
    }
    places = {"/data": tmp_path / "data", "/secrets": tmp_path, "/usr/local/bin": ROOT / "scripts"}
    places |= {"@db/": f"@127.0.0.1:{postgres.port}/", "0.0.0.0": "127.0.0.1"}
    started = []

    def start_one(name):
        own = places | {"8000": free_port()}
        started.append(Container(services(dot_env)[name], dot_env, own, tmp_path / f"{len(started)}.log"))
        return started[-1]

    assert start_one("password").process.wait() == 0
    password_file = services(dot_env)["db"]["environment"]["POSTGRES_PASSWORD_FILE"]
    set_up_database(postgres, Path(started[0].here(password_file)).read_text().strip())
    yield start_one
    for container in started:
        container.process.kill()
        container.process.wait()
    postgres.drop_database("mitostudy")


def test_two_web_servers_and_two_workers_start_together_on_an_empty_database_and_act_as_one(start, postgres, tmp_path):
    webs, workers = [start("web"), start("web")], [start("worker"), start("worker")]
    wait_until(lambda: all(web.has_said("/enter/") for web in webs), 180)
    wait_until(lambda: all(worker.has_said("The worker has started") for worker in workers), 180)
    assert webs[0].is_healthy() and workers[0].is_healthy()
    proxied = {"X-Forwarded-For": "192.0.2.7", "X-Forwarded-Proto": "https"}
    one, two = clients = [
        httpx2.Client(base_url=web.here("http://0.0.0.0:8000"), headers=proxied, trust_env=False, timeout=60)
        for web in webs
    ]

    links = [re.search(r"https://study.example.org(/enter/\w+)", web.log.read_text())[1] for web in webs]
    assert two.get(links[1]).is_success
    link, page = links[0], one.get(links[0])
    form = {"email": "it@example.org", "name": "IT", "password": PASSWORD}
    form["csrf"] = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
    cookie = two.post(link, data=form, headers={"Cookie": page.headers["set-cookie"].split(";")[0]}).headers[
        "set-cookie"
    ]
    assert "Secure" in cookie
    for client in clients:
        client.headers["Cookie"] = cookie.split(";")[0]
        client.headers["X-CSRF-Token"] = client.get("/session").json()["csrf"]
    assert len(one.get("/api/v1/workers").json()["items"]) == 2

    with away(postgres, "mitostudy"):
        assert [one.get(path).status_code for path in ("/healthz", "/readyz", "/api/v1/me")] == [200, 503, 503]
        assert not workers[0].is_healthy()

    image = speck(1)
    upload = httpx2.URL(begin(one, "one.tif", len(image)).headers["location"]).path
    assert send(one, upload, 0, image[:999]).status_code == send(two, upload, 999, image[999:]).status_code == 204
    slide = two.post("/api/v1/slides", json={"uploads": [upload.split("/")[-1]]}).json()
    one.post("/api/v1/cases", json={"name": "A case", "he_slide_id": slide["id"]}).raise_for_status()
    wait_until(lambda: [job["state"] for job in two.get("/api/v1/jobs").json()["items"]] == ["done", "done"], 120)
    assert one.get("/api/v1/cases/1").json()["he_state"] == "ready"

    patches = re.compile(r'_count\{method="PATCH".*\} 2\.0')
    for client in clients * 2:
        metrics = client.get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).text
    assert patches.search(metrics)

    events = [json.loads(line) for container in webs + workers for line in container.log.read_text().splitlines()]
    assert {event["client"] for event in events if event.get("route") == "/enter/{secret}"} == {"192.0.2.7"}
    assert str(events).count(link) == 1
    secrets = (
        (tmp_path / "password").read_text().strip(),
        PASSWORD,
        cookie.split(";")[0].split("=")[1],
        "for-prometheus",
    )
    assert not [secret for secret in secrets if secret in str(events)]
