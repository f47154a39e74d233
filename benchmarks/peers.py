"""Peers from PyPI, each in an environment of its own beside .venv, so that none is a dependency of the product."""

import subprocess
import sys
from pathlib import Path


def python_with(name: str, *requirements: str) -> Path:
    """The environment's Python. The first call installs it."""
    folder = Path(__file__).resolve().parents[1] / f".venv-{name}"
    python, uv = folder / "bin/python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *requirements], check=True)
    return python
