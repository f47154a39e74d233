"""The real images and marks, which lie beside the checkout and are no part of it."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_real_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data in ../shared/data is absent")
