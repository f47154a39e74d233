import pytest

from mitostudy.agreement.report import drawing


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture(autouse=True)
def blank_figures(monkeypatch):
    """Drawing takes most of an analysis's time. The report's own tests and the browser's see the real figures."""
    monkeypatch.setattr(drawing, "draw", lambda figure, analysis: (b"<svg/>", b"PNG"))
