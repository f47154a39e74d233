from contextlib import ExitStack
from itertools import count

import pytest

from imaging.synthetic import save
from mitostudy.imaging.slide import open_slide


@pytest.fixture
def slide_of(tmp_path):
    """Opens an array as a slide, by way of a TIFF."""
    numbers = count()
    with ExitStack() as stack:
        yield lambda pixels, **options: stack.enter_context(
            open_slide(save(tmp_path / f"{next(numbers)}.tif", pixels, **options))
        )
