import copy
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from detection.dots import MPP, paint, trained
from mitostudy.detection.cases import ArrayScan, Case
from mitostudy.detection.devices import choose_device, fast_precision
from mitostudy.detection.inference import Detector, canvas_of, read_stains
from mitostudy.detection.networks import Backbone, Network
from mitostudy.detection.pixels import stacked
from mitostudy.detection.scoring import find_hits
from mitostudy.errors import InputError
from mitostudy.imaging.pyramid import cut_he
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import open_slide
from mitostudy.imaging.tiles import Pyramid

# With tiles of 160, the borders lie at x = 128 and y = 64, and these dots on them.
POINTS = np.array([(128, 64), (127, 20), (40, 64), (70, 110), (200, 65), (230, 14), (180, 115)]) + 0.5
CASE = Case.from_arrays("new", *paint(256, 128, POINTS, seed=9), mpp=MPP)


@cache
def detector():
    return Detector(trained(), "cpu")


@cache
def untiled():
    return Detector(trained(), "cpu", exhaustive=True).detect(CASE, trained().record.threshold)


def counted(chosen, case=CASE):
    return chosen.detect(case, chosen.record.threshold)


def assert_same(found, expected, pixels, score):
    assert len(found) == len(expected)
    distances = np.linalg.norm(found.case_xy[:, None] - expected.case_xy, axis=2)
    assert distances.min(axis=0).max() <= pixels
    np.testing.assert_allclose(found.scores[distances.argmin(axis=0)], expected.scores, atol=score)


def assert_finds(found, points, case):
    assert find_hits((found, points, case.mpp), radius_um=3).tolist() == [True] * len(points)


def test_a_trained_model_finds_each_figure_of_a_new_case_once():
    assert_finds(untiled(), POINTS, CASE)
    assert untiled().scores.tolist() == sorted(untiled().scores, reverse=True)


def test_tiles_leave_no_seams_and_no_doubles():
    shares = []
    tiled = Detector(trained(), "cpu", tile=160).detect(CASE, trained().record.threshold, shares.append)
    assert shares == [0.25, 0.5, 0.75, 1]
    assert_same(tiled, untiled(), pixels=3, score=0.02)


def test_the_scout_spares_the_head_work_and_changes_no_detection(monkeypatch):
    shares, logits_at = [], Network.logits_at

    def watched(self, places, *rest):
        shares.append(places.float().mean())
        return logits_at(self, places, *rest)

    monkeypatch.setattr(Network, "logits_at", watched)
    assert_same(counted(detector()), untiled(), pixels=0.2, score=0.01)
    assert 0 < max(shares) < 0.7


@torch.no_grad()
def test_detections_are_those_of_torchvisions_own_forward(monkeypatch):
    network, canvas = trained().network, canvas_of(CASE, MPP)
    monkeypatch.setattr(network.transform, "resize", lambda image, target: (image, target))
    pixels = torch.from_numpy(stacked(read_stains(CASE, trained().record.kind, MPP, canvas)))
    (theirs,) = network([pixels.permute(2, 0, 1) / 255])
    centres = theirs["boxes"].view(-1, 2, 2).mean(dim=1).numpy() + np.array([canvas.x, canvas.y])
    distances = np.linalg.norm(untiled().case_xy[:, None] - centres, axis=2)
    assert distances.min(axis=1).max() < 0.5
    np.testing.assert_allclose(untiled().scores, theirs["scores"][distances.argmin(axis=1)], atol=0.01)


def test_a_case_is_resampled_to_the_models_resolution_on_each_axis():
    stains = [ArrayScan(cv2.resize(scan.pixels, None, fx=2, fy=1.25)) for scan in (CASE.he, CASE.phh3)]
    finer = Case("finer", *stains, stains[0].whole, MPP / 2, MPP / 1.25)
    assert_finds(counted(detector(), finer), POINTS * (2, 1.25), finer)


def test_stored_tiles_give_points_in_the_case_and_none_in_its_margin(tmp_path):
    frame, region = Region(-10, -10, 276, 148), Region(110, 10, 110, 128)
    pyramids = []
    for name, scan in (("he", CASE.he), ("phh3", CASE.phh3)):
        Image.fromarray(scan.pixels).save(tmp_path / f"{name}.png")
        with open_slide(tmp_path / f"{name}.png") as slide:
            cut_he(slide, frame, tmp_path / name)
        pyramids.append(Pyramid(tmp_path / name))
    stored = Case("stored", *pyramids, region, MPP, MPP)
    assert_finds(counted(detector(), stored), POINTS[[0, 1, 4, 6]] - (100, 0), stored)


def test_blank_glass_needs_no_network_and_is_read_in_pieces(monkeypatch):
    class Glass:
        largest = 0

        def read(self, region):
            self.largest = max(self.largest, region.width, region.height)
            return np.full((region.height, region.width, 3), 238, np.uint8)

    glass, ready = Glass(), detector()
    monkeypatch.delattr(Backbone, "stages")
    assert len(ready.detect(Case("glass", glass, glass, Region(0, 0, 9000, 5000), 0.25, 0.25))) == 0
    assert glass.largest <= 2048


def test_a_case_that_the_model_cannot_read_is_refused():
    with pytest.raises(InputError, match="DI-FCOS reads both stains, but case new has no PHH3"):
        detector().detect(replace(CASE, phh3=None))
    with pytest.raises(InputError, match="too coarse"):
        detector().detect(replace(CASE, mpp_x=4, mpp_y=4))
    with pytest.raises(InputError, match="not plausible"):
        replace(CASE, mpp_x=352.8)


def test_tiles_shrink_when_memory_runs_out(monkeypatch):
    stages, room = Backbone.stages, 256

    def cramped(self, images):
        if images.shape[3] > room:
            raise torch.OutOfMemoryError
        return stages(self, images)

    expected, shrinking = untiled(), Detector(trained(), "cpu", tile=2 * 160)
    monkeypatch.setattr(Backbone, "stages", cramped)
    assert_same(counted(shrinking), expected, pixels=3, score=0.02)
    room = 0
    with pytest.raises(InputError, match="too little free memory"):
        shrinking.detect(CASE)


@pytest.mark.parametrize("present", [True, False])
def test_bf16_is_used_only_where_the_processor_has_it(monkeypatch, present):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": present})
    with fast_precision(torch.device("cpu"), training=False):
        assert (torch.ones(1, 1) @ torch.ones(1, 1)).dtype == (torch.bfloat16 if present else torch.float32)


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="no device “cuda:99”"):
        choose_device("cuda:99")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_a_gpu_finds_what_the_cpu_finds():
    assert_same(counted(Detector(trained(), "cuda")), untiled(), pixels=0.5, score=0.01)


def test_a_model_that_gives_no_numbers_is_an_error_and_not_a_case_without_figures():
    network = copy.deepcopy(trained().network)
    network.backbone.resnets[0].bn1.running_var.fill_(-1)
    with pytest.raises(InputError, match="not numbers"):
        Detector(replace(trained(), network=network), "cpu").detect(CASE)
