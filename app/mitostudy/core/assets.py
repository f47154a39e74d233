"""Where the built frontend, the page templates and the migrations lie."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries these folders inside the package; a checkout has them beside app/.
_ROOT = _PACKAGE if (_PACKAGE / "frontend").is_dir() else _PACKAGE.parents[1]

STATIC = _ROOT / "frontend" / "dist"
TEMPLATES = _ROOT / "frontend" / "templates"
MIGRATIONS = _ROOT / "migrations"
