"""A training recipe on the real H&E fields, each of which is scored by a model that has not seen it.

One split has too few test figures to tell two recipes apart. This takes seven folds and pools their 115 figures. Each
fold trains FCOS ResNet18 on 30 fields and keeps its last weights, so no choice rests on the five that it is scored on.
It takes a minute or two on a GPU, and needs no OpenSlide.

    python benchmarks/cross_validate.py [--fields FOLDER] [--processes N] ['{"patches": 900}' ...]

Each argument changes some settings of the `cpu` recipe.
"""

import argparse
import csv
import json
import multiprocessing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch

from detector_support import WEIGHTS_FOLDER
from harness import DATA
from mitostudy.detection.cases import Case
from mitostudy.detection.inference import Detector
from mitostudy.detection.scoring import Judged, precision_recall
from mitostudy.detection.settings import RECIPES
from mitostudy.detection.splits import Split
from mitostudy.detection.training import train

FOLDS = 7


def run_fold(order: tuple[Path, str, int]) -> list[Judged]:
    fields, changes, fold = order
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with (fields / "marks.csv").open() as file:
        rows = list(csv.DictReader(file))
    names = sorted({row["case"] for row in rows})
    labels = {
        name: np.reshape([(float(row["x"]), float(row["y"])) for row in rows if row["case"] == name], (-1, 2))
        for name in names
    }
    images = {name: cv2.imread(fields / f"images/{name}.jpg", cv2.IMREAD_COLOR_RGB) for name in names}
    cases = {name: Case.from_arrays(name, image, None, mpp=0.25) for name, image in images.items()}
    unseen = names[fold::FOLDS]
    training = tuple(name for name in names if name not in unseen)
    # Training needs a validation case. With one validation, at the end, it only sets the threshold, which AP ignores.
    cases["again"], labels["again"] = replace(cases[training[0]], name="again"), labels[training[0]]
    settings = replace(RECIPES["cpu"], **json.loads(changes), validate_every=10**8)
    split = Split(training, ("again",))
    model = train(list(cases.values()), labels, "fcos-resnet18", settings, split=split, weights_folder=WEIGHTS_FOLDER)
    detector = Detector(model, exhaustive=True)
    return [(detector.detect(cases[name]), labels[name], cases[name].mpp) for name in unseen]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--fields", type=Path, default=DATA / "mitoses")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("changes", nargs="*", default=["{}"])
    given = parser.parse_args()
    orders = [(given.fields, changes, fold) for changes in given.changes for fold in range(FOLDS)]
    with multiprocessing.get_context("spawn").Pool(given.processes) as pool:
        results = pool.imap(run_fold, orders)
        for changes in given.changes:
            folds = list(islice(results, FOLDS))
            pooled = precision_recall(case for fold in folds for case in fold)
            each = ", ".join(f"{precision_recall(fold).ap:.2f}" for fold in folds)
            print(f"{changes}: AP {pooled.ap:.3f} on {pooled.figures} figures; by fold {each}", flush=True)


if __name__ == "__main__":
    main()
