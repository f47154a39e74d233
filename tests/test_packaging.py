"""What people install: the pins, the wheel, and the password that Compose makes."""

import os
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]


def build(target, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder / target]
    subprocess.run(command, cwd=source, env=os.environ | {"npm_config_prefer_offline": "true"}, check=True)
    (artefact,) = (folder / target).iterdir()
    return artefact


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The package as it is in a wheel that was built from the sdist."""
    folder = tmp_path_factory.mktemp("packaging")
    with tarfile.open(build("sdist", ROOT, folder)) as sdist:
        sdist.extractall(folder / "source", filter="data")
    (source,) = (folder / "source").iterdir()
    with zipfile.ZipFile(build("wheel", source, folder)) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site" / "mitostudy"


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_the_wheel_holds_the_code_the_templates_and_the_migrations(installed):
    assert files(installed) > files(ROOT / "app/mitostudy")
    for folder in ("frontend/templates", "migrations"):
        assert files(installed / folder) == files(ROOT / folder)


def test_the_wheel_holds_a_bundle_for_each_page_and_the_notices_of_what_is_bundled(installed):
    bundles = {f"{page.stem}.js" for page in (ROOT / "frontend/src/pages").glob("*.ts")}
    bundles |= {sheet.name for sheet in (ROOT / "frontend/styles").glob("*.css")}
    assert bundles < {path.name for path in (installed / "frontend/dist").iterdir()}
    notices = (installed / "frontend/dist/third-party-licences.txt").read_text(encoding="utf-8")
    assert "OpenSeadragon contributors" in notices
    assert not list(installed.rglob("node_modules"))


def test_an_installed_package_finds_its_assets_inside_itself(installed):
    script = "from mitostudy.core.assets import *; print(STATIC, TEMPLATES, MIGRATIONS, sep='\\n')"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=installed.parent, text=True)
    expected = [installed / "frontend/dist", installed / "frontend/templates", installed / "migrations"]
    assert [Path(line) for line in printed.splitlines()] == expected


def test_every_dependency_is_pinned_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split(" ;")[0].split("==") for line in lines if not line.startswith("#"))
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            pin = pins.get(canonicalize_name(requirement.name))
            assert pin and pin in requirement.specifier, f"Run `make constraints` to pin {requirement}"


def make_password(folder):
    folder.mkdir(exist_ok=True)
    subprocess.run([ROOT / "scripts/make-database-password.sh", folder], check=True)
    return (folder / "password").read_text().strip()


def test_each_deployment_draws_its_own_database_password_once_and_keeps_it_private(tmp_path):
    password = make_password(tmp_path / "one")
    assert len(password) == 64
    assert make_password(tmp_path / "one") == password != make_password(tmp_path / "two")
    modes = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "one").iterdir()}
    assert modes == {"password": 0o600, "pgpass": 0o600}
