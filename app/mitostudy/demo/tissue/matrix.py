"""All that lies between the nuclei: cytoplasm, clefts, collagen, vessels and red cells."""

import cv2
import numpy as np
from numpy.random import Generator

from mitostudy.demo.tissue.drawing import Plane, Section, Shape, blur, fill, noise, outlines, ramp, resize
from mitostudy.demo.tissue.layout import COARSE, Layout
from mitostudy.demo.tissue.looks import Look


def paint(rng: Generator, layout: Layout, look: Look) -> Section:
    # Nothing here is sharper than two pixels, so it is drawn at half size.
    half = (layout.shape[0] // 2, layout.shape[1] // 2)
    depth, lumen = resize(layout.depth, half), resize(layout.lumen, half)
    grain, mottle, patches = noise(rng, half, 1.3), noise(rng, half, 4), noise(rng, half, 22)
    fibres = _fibres(rng, resize(layout.flow, half))
    tone, border = _cell_bodies(rng, layout, half)

    streaks = fibres * min(0.1 * (look.elongation - 1), 0.16)
    cytoplasm = 1 + 0.14 * tone + 0.12 * grain + 0.11 * mottle + 0.06 * patches + streaks
    opening = 0.75 * noise(rng, half, 8) + 0.5 * patches + 0.3 * mottle + (look.clefts * 4.5 - 1.7)
    cleft = ramp(opening.clip(None, 1.2) * 2.2 - border + 0.25 * grain, -0.9, 0.6)
    cytoplasm *= (1 + 0.16 * ramp(border, 1.5, 0)) * (1 - 0.92 * cleft)
    cytoplasm *= 1 - 0.75 * ramp(mottle + 0.35 * grain + 0.4 * tone, 1.7, 2.7)  # vacuoles

    collagen = ramp(0.8 * fibres + 0.5 * patches + 0.45 * mottle + 0.3 * grain + ramp(lumen, -30, -10), -1.7, 0.1)
    collagen *= 0.52 + 0.11 * fibres + 0.07 * grain + 0.2 * ramp(lumen, -24, -6)
    collagen += 0.05

    nest = ramp(depth + 2 * mottle, -2, 2)
    retraction = ramp(np.abs(depth + mottle) - 4 * patches, 0, -3)
    solid = (1 - 0.9 * retraction) * ramp(lumen + mottle, 1.5, -1.5)
    cytoplasm *= nest * solid
    collagen *= (1 - nest) * solid
    lining = ramp(np.abs(lumen + 3), 4, 0) * ramp(mottle + patches, -1.5, 1.5)

    haematoxylin = look.cytoplasm[0] * cytoplasm * (1 + 0.2 * noise(rng, half, 9)) + 0.09 * collagen + 0.5 * lining
    return Section(
        nuclear=np.zeros(layout.shape, np.float32),
        cytoplasmic=resize(haematoxylin, layout.shape),
        eosin=resize(look.cytoplasm[1] * cytoplasm + collagen, layout.shape),
        blood=resize(_red_cells(rng, layout, half) + 0.1 * collagen, layout.shape),
        dab=np.zeros(layout.shape, np.float32),
    )


def _fibres(rng: Generator, flow: Plane) -> Plane:
    """Noise that changes quickly across the contours of `flow` and slowly along them."""
    texture = noise(rng, (1024, 1024), 1.4)
    along = 512 + 30 * noise(rng, flow.shape, 260) + 1.2 * noise(rng, flow.shape, 14)
    return np.asarray(cv2.remap(texture, flow * 0.8, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP), np.float32)


def _cell_bodies(rng: Generator, layout: Layout, half: Shape) -> tuple[Plane, Plane]:
    """Give each pixel to its nearest tumour nucleus: that cell's own tone, and the distance to its border."""
    cores = np.ones(half, np.uint8)
    for outline in outlines(rng, layout.tumour_nuclei * (0.5, 0.5, 0.3, 1, 1), 0):
        fill(cores, outline, 0)
    _, labels = cv2.distanceTransformWithLabels(cores, cv2.DIST_L2, 5)
    tone = rng.standard_normal(int(labels.max()) + 1, np.float32)[labels.astype(np.intp)]
    interior = cv2.dilate(tone, np.ones((2, 2), np.uint8)) == cv2.erode(tone, np.ones((2, 2), np.uint8))
    return blur(tone, 1.5), blur(cv2.distanceTransform(interior.astype(np.uint8), cv2.DIST_L2, 3), 0.8)


def _red_cells(rng: Generator, layout: Layout, half: Shape) -> Plane:
    rows, columns = np.nonzero(layout.lumen > 9)
    sites = rng.permutation(len(rows))[: len(rows) // 26]
    sizes = rng.uniform((4.2, 1, 0), (5.6, 2.2, np.pi), (len(sites), 3))
    bodies = np.column_stack([columns[sites] * COARSE / 2, rows[sites] * COARSE / 2, sizes])
    canvas = np.zeros(half, np.uint8)
    for edge, body, pallor in zip(
        *(outlines(rng, bodies * (1, 1, s, 1, 1), 0.04) for s in (1, 0.85, 0.3)), strict=True
    ):
        density = rng.uniform(170, 255)
        fill(canvas, edge, density * 0.55)
        fill(canvas, body, density)
        fill(canvas, pallor, density * 0.75)
    return blur(canvas, 0.6) / np.float32(255)
