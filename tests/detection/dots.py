"""Pictures so plain that a detector learns them in seconds from random weights: dark dots on speckled pink."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from safetensors.torch import save_file

from mitostudy.detection.cases import Case
from mitostudy.detection.settings import TrainingSettings
from mitostudy.detection.training import train

# Test processes run side by side, and torch's threads spin while they wait for each other.
torch.set_num_threads(1)

MPP = 0.5
BRIEF = TrainingSettings(mpp=MPP, patch_size=64, batch_size=2, patches=4)
ENOUGH = TrainingSettings(
    mpp=MPP, patch_size=96, mosaic=2, batch_size=1, patches=40, validate_every=20, learning_rate=3e-4, decay=0.7
)


def paint(width, height, points, seed=0):
    """The H&E and the PHH3."""
    rng = np.random.default_rng(seed)
    stains = []
    for ground, dot in (((225, 160, 200), (60, 20, 90)), ((200, 205, 225), (110, 60, 20))):
        speckle = cv2.GaussianBlur(rng.normal(0, 30, (height, width)), (0, 0), 1.5)
        pixels = (np.array(ground) + speckle[..., None]).clip(0, 255).astype(np.uint8)
        for x, y in points:
            cv2.circle(pixels, (int(x), int(y)), 7, dot, cv2.FILLED)
        stains.append(pixels)
    return stains


def scattered(width, height, seed, spacing=64):
    corners = np.array([(x, y) for x in range(0, width, spacing) for y in range(0, height, spacing)])
    return corners + np.random.default_rng(seed).integers(14, spacing - 14, corners.shape) + 0.5


def dotted_cases(count=4, side=128):
    labels = {f"c{seed}": scattered(side, side, seed) for seed in range(count)}
    cases = [
        Case.from_arrays(name, *paint(side, side, labels[name], seed), mpp=MPP) for seed, name in enumerate(labels)
    ]
    return cases, labels


@cache
def weights_folder():
    """Random weights, laid out as ImageNet's would be."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    torch.manual_seed(0)
    save_file(timm.create_model("resnet18", zero_init_last=False).state_dict(), folder / "resnet18.safetensors")
    return folder


@cache
def trained():
    return train(*dotted_cases(6), "di-fcos", ENOUGH, weights_folder=weights_folder(), device="cpu")


@cache
def trained_file():
    path = weights_folder() / "trained.safetensors"
    trained().save(path)
    return path
