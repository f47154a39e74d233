"""Builds the frontend, and puts it and the migrations into the wheel, which then runs without Node."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHIPPED_FOLDERS = ("frontend/dist", "frontend/templates", "migrations")


class FrontendHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        frontend = Path(self.root) / "frontend"
        if version == "editable":
            _build(frontend)
            return
        shutil.rmtree(frontend / "dist", ignore_errors=True)  # or bundles of deleted sources would be shipped
        _build(frontend)
        (frontend / "dist" / "third-party-licences.txt").write_text(_licences(frontend), encoding="utf-8")
        build_data["force_include"].update({folder: f"mitostudy/{folder}" for folder in SHIPPED_FOLDERS})


def _build(frontend: Path) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise SystemExit("Building Mitostudy from source needs Node.js 26 or later, and npm is not on the PATH.")
    installed = frontend / "node_modules" / ".package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < (frontend / "package-lock.json").stat().st_mtime:
        subprocess.run([npm, "ci"], cwd=frontend, check=True)
    subprocess.run([npm, "run", "build"], cwd=frontend, check=True)


def _licences(frontend: Path) -> str:
    """The notices of every package that a bundle can hold: minifying drops them, and their licences require them."""
    notices = []
    for path, package in json.loads((frontend / "package-lock.json").read_bytes())["packages"].items():
        if not path or package.get("dev"):
            continue
        name = path.rpartition("node_modules/")[2]
        notices.append(f"{'=' * 80}\n{name} {package['version']} ({package.get('license', 'no licence declared')})\n")
        for file in sorted((frontend / path).iterdir()):
            if file.is_file() and any(word in file.name.lower() for word in ("license", "licence", "notice")):
                notices.append(file.read_text(encoding="utf-8"))
    return "\n".join(notices)
