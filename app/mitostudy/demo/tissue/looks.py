"""The kinds of tumour that can be drawn."""

from dataclasses import dataclass

Absorbance = tuple[float, float, float]  # of red, green and blue light, by one unit of a dye


@dataclass(frozen=True)
class Look:
    nucleus_radius: float
    pleomorphism: float  # SD of the logarithm of the radius
    elongation: float  # a nucleus's usual length over its width
    spacing: float  # the room that a cell takes, in radii of its nucleus
    chromatin: float  # haematoxylin in a nucleus
    nucleoli: float  # the share of nuclei that have a prominent one
    stroma: float  # the share of the section that is not tumour
    clefts: float  # the share of cell borders that have pulled apart
    cytoplasm: tuple[float, float]  # haematoxylin and eosin
    haematoxylin: Absorbance
    eosin: Absorbance


LOOKS = {
    "carcinoma": Look(
        nucleus_radius=17,
        pleomorphism=0.2,
        elongation=1.3,
        spacing=1.22,
        chromatin=0.72,
        nucleoli=0.7,
        stroma=0.3,
        clefts=0.08,
        cytoplasm=(0.16, 0.52),
        haematoxylin=(0.86, 1.15, 0.48),
        eosin=(0.1, 0.8, 0.33),
    ),
    "small cell": Look(
        nucleus_radius=15,
        pleomorphism=0.15,
        elongation=1.2,
        spacing=1.04,
        chromatin=0.88,
        nucleoli=0.05,
        stroma=0.12,
        clefts=0.33,
        cytoplasm=(0.28, 0.38),
        haematoxylin=(0.84, 1.22, 0.6),
        eosin=(0.12, 0.85, 0.5),
    ),
    "spindle cell": Look(
        nucleus_radius=13.5,
        pleomorphism=0.2,
        elongation=2.7,
        spacing=1.25,
        chromatin=0.85,
        nucleoli=0.25,
        stroma=0.1,
        clefts=0.12,
        cytoplasm=(0.11, 0.52),
        haematoxylin=(0.82, 1.25, 0.5),
        eosin=(0.11, 0.82, 0.4),
    ),
    "round cell": Look(
        nucleus_radius=13,
        pleomorphism=0.13,
        elongation=1.15,
        spacing=1.25,
        chromatin=0.8,
        nucleoli=0.4,
        stroma=0.2,
        clefts=0.2,
        cytoplasm=(0.2, 0.44),
        haematoxylin=(0.8, 1.3, 0.48),
        eosin=(0.11, 0.82, 0.4),
    ),
}
