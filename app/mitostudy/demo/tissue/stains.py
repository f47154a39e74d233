"""From amounts of dye to the colours that a scanner sees: absorbances add up, and light falls off exponentially."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mitostudy.demo.tissue.drawing import Plane, Section, noise
from mitostudy.demo.tissue.looks import Absorbance, Look

_BLOOD: Absorbance = (0.16, 1.55, 1.15)
_COUNTERSTAIN: Absorbance = (0.7, 0.62, 0.36)
_DAB: Absorbance = (0.55, 1.0, 1.55)
_UNSTAINED: Absorbance = (0.22, 0.22, 0.18)  # tissue scatters some light even where it takes no dye
_BAND = 64  # rows mixed at a time, so that the working copies stay small


def he(rng: Generator, section: Section, look: Look) -> NDArray[np.uint8]:
    dyes = [section.nuclear + section.cytoplasmic, section.eosin, section.blood]
    return _scan(rng, dyes, [look.haematoxylin, look.eosin, _BLOOD], glass=246)


def phh3(rng: Generator, section: Section) -> NDArray[np.uint8]:
    shape = section.dab.shape
    counterstain = (0.85 * section.nuclear + 0.5 * section.cytoplasmic) * (1 + 0.07 * noise(rng, shape, 9))
    background = section.eosin * (0.03 + 0.015 * noise(rng, shape, 90))
    dyes = [counterstain, section.dab + background, section.eosin + section.blood]
    return _scan(rng, dyes, [_COUNTERSTAIN, _DAB, _UNSTAINED], glass=238)


def _scan(rng: Generator, dyes: list[Plane], absorbances: list[Absorbance], glass: int) -> NDArray[np.uint8]:
    height, width = dyes[0].shape
    batch = rng.uniform(0.92, 1.08, (len(dyes), 1))  # no two slides take up the dyes alike
    mixing = -(np.array(absorbances) * batch).T
    image = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, _BAND):
        band = np.s_[top : top + _BAND]
        light = cv2.exp(cv2.transform(cv2.merge([dye[band] for dye in dyes]), mixing))
        sensor = rng.integers(0, 256, light.shape, np.uint8)
        image[band] = cv2.addWeighted(light, glass, sensor, 6 / 256, -3, dtype=cv2.CV_8U)
    return image
