import os
import signal
import threading

import cv2
import numpy as np
import pytest

from mitostudy.slides import decoders, opening
from slides.helpers import SIZE, add_slide, difference, he, tile
from support.cases import section


@pytest.fixture
def tiles(organiser, monkeypatch):
    """Of a slide whose full resolution is not among the stored previews."""
    monkeypatch.setattr(opening, "PREVIEW_SIDE", 512)
    return f"/slides/{add_slide(organiser, 'a.tif', he())['id']}/tiles/he"


def test_a_slide_can_be_browsed_at_every_level(organiser, tiles):
    pixels = section(*SIZE).he
    assert difference(tile(organiser, f"{tiles}/0/1_0.jpg"), pixels[:, 512:]) < 4
    assert (
        difference(tile(organiser, f"{tiles}/1/0_0.jpg"), cv2.resize(pixels, (320, 240), None, 0, 0, cv2.INTER_AREA))
        < 6
    )
    for missing in ("0/2_0", "0/0_1", "2/0_0", "-1/0_0", "99999/0_0"):
        assert organiser.get(f"{tiles}/{missing}.jpg").status_code == 404


def test_a_decoder_that_crashes_or_hangs_costs_one_tile(organiser, tiles, monkeypatch):
    url = f"{tiles}/0/0_0.jpg"
    first = tile(organiser, url)

    def stopped_decoder():
        process = decoders._free.queue[-1].process
        os.kill(process.pid, signal.SIGSTOP)
        return process

    threading.Timer(1, stopped_decoder().kill).start()
    assert "decoder crashed" in organiser.refused("GET", url)["message"]
    assert np.array_equal(tile(organiser, url), first)
    stopped_decoder()
    monkeypatch.setattr(decoders, "PATIENCE_S", 0.1)
    assert "too long" in organiser.refused("GET", url)["message"]
