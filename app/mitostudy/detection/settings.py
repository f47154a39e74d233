"""The architectures, and the settings of a training run with their defaults and limits."""

import re
from dataclasses import dataclass, field, fields
from typing import Any

from mitostudy.errors import InputError

BOX_UM = 12.5  # a point becomes a box of 50 px at 0.25 µm/px
RADIUS_UM = 7.5  # within which a detection is a hit, and two detections are one
MIN_SCORE = 0.3  # below which no detection is reported
GRID = 32  # the backbone's stride; every input's sides are multiples of it


@dataclass(frozen=True)
class Architecture:
    name: str
    title: str
    backbone: str
    stains: int
    stored_values: int  # in a model's file

    @property
    def needs_phh3(self) -> bool:
        return self.stains == 2


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("fcos-resnet18", "FCOS ResNet18", "resnet18", 1, 19_144_319),
        Architecture("fcos-resnet101", "FCOS ResNet101", "resnet101", 1, 51_251_923),
        Architecture("di-fcos", "DI-FCOS", "resnet18", 2, 31_023_059),
    )
}


def find_architecture(name: str) -> Architecture:
    """By its name in any letter case and punctuation. Plain “fcos” is the one with ResNet18."""
    spellings = {known.replace("-", ""): known for known in ARCHITECTURES} | {"fcos": "fcos-resnet18"}
    known = spellings.get(re.sub(r"[\W_]", "", name.casefold()))
    if known is None:
        raise InputError(
            f"There is no architecture “{name[:40]}”. Choose from: {', '.join(ARCHITECTURES)}.", "architecture"
        )
    return ARCHITECTURES[known]


@dataclass(frozen=True)
class Limit:
    """What a form needs to know of one setting."""

    title: str
    help: str
    low: float
    high: float
    step: int | None = None  # a whole number must be a multiple of this; None for a fraction


def _setting(default: float, limit: Limit) -> Any:
    return field(default=default, metadata={"limit": limit})


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults are the paper's recipe, where it gives one."""

    mpp: float = _setting(0.25, Limit("Resolution", "The µm/px to which cases are resampled.", 0.2, 1.0))
    patch_size: int = _setting(512, Limit("Patch size", "A patch's side, in pixels.", 64, 1024, GRID))
    batch_size: int = _setting(8, Limit("Batch size", "Patches to a step of the optimiser.", 1, 256, 1))
    patches: int = _setting(200_000, Limit("Budget", "The most patches to train on.", 1, 100_000_000, 1))
    validate_every: int = _setting(
        2000, Limit("Validation interval", "Patches between two measurements of validation AP.", 1, 100_000_000, 1)
    )
    patience: int = _setting(10, Limit("Patience", "Stop after this many validations without a gain.", 1, 10_000, 1))
    learning_rate: float = _setting(1e-4, Limit("Learning rate", "Of AdamW.", 1e-7, 0.01))
    decay: float = _setting(
        0.0, Limit("Decay", "The last share of the budget, in which the learning rate falls to 0.", 0, 1)
    )
    box_weight: float = _setting(
        1.0, Limit("Box weight", "Of the box and centre-ness losses, against the classification loss.", 0.01, 1)
    )
    mosaic: int = _setting(1, Limit("Mosaic", "Crops along a patch's side, each from a place of its own.", 1, 8, 1))
    figure_share: float = _setting(0.5, Limit("Figure share", "The share of crops drawn around a figure.", 0.1, 0.9))
    hard_share: float = _setting(
        0.0, Limit("Hard share", "The share of the other crops drawn around the model's false alarms.", 0, 0.9)
    )
    seed: int = _setting(0, Limit("Seed", "Decides the split, the first weights and the patches.", 0, 2**31 - 1, 1))

    def __post_init__(self) -> None:
        for name, limit in LIMITS.items():
            value = getattr(self, name)
            if not limit.low <= value <= limit.high:
                raise InputError(f"{limit.title} is {value}. It must be from {limit.low:,} to {limit.high:,}.", name)
            if limit.step and (not isinstance(value, int) or value % limit.step):
                wanted = f"a multiple of {limit.step}" if limit.step > 1 else "a whole number"
                raise InputError(f"{limit.title} is {value}. It must be {wanted}.", name)
        if self.patch_size % self.mosaic:
            raise InputError(f"A patch of {self.patch_size} px does not divide into {self.mosaic} crops.", "mosaic")
        if self.crop_size * self.mpp < 1.25 * BOX_UM:
            raise InputError(
                f"A crop of {self.crop_size} px is too small for a mitotic figure at {self.mpp:g} µm/px. "
                "Choose a larger patch or a smaller mosaic.",
                "patch_size",
            )

    @property
    def crop_size(self) -> int:
        return self.patch_size // self.mosaic

    @property
    def steps(self) -> int:
        return -(-self.patches // self.batch_size)


LIMITS: dict[str, Limit] = {setting.name: setting.metadata["limit"] for setting in fields(TrainingSettings)}

RECIPES = {
    "paper": TrainingSettings(),
    "cpu": TrainingSettings(
        mpp=0.33,
        patch_size=256,
        batch_size=2,
        patches=2600,
        validate_every=1300,
        learning_rate=4e-4,
        decay=0.7,
        box_weight=0.5,
        mosaic=4,
        figure_share=0.28,
        hard_share=0.5,
    ),
    "trial": TrainingSettings(
        mpp=0.5,
        patch_size=192,
        batch_size=1,
        patches=120,
        validate_every=40,
        learning_rate=4e-4,
        decay=0.7,
        box_weight=0.5,
        mosaic=4,
        figure_share=0.4,
        hard_share=0.5,
    ),
}
