"""The protocols that a new study can start from."""

from dataclasses import dataclass
from typing import Literal

from mitostudy.studies.protocol import LabelSpec, PhaseSpec, Protocol
from mitostudy.studies.tables import PhaseKind, Practice

TemplateName = Literal["paper", "crossover", "single_expert", "review"]

_HE = PhaseSpec(
    name="H&E",
    labels=[LabelSpec(name="Mitotic figure", key="1", colour="#00e676")],
    instructions="Screen the whole region at high power, and click the centre of **every mitotic figure**.",
)
_WITH_PHH3 = PhaseSpec(
    name="H&E with PHH3",
    phh3=True,
    labels=[
        LabelSpec(name="H&E and PHH3", key="1", colour="#00e676"),
        LabelSpec(name="H&E only", key="2", colour="#00e5ff"),
        LabelSpec(name="PHH3 only", key="3", colour="#ffea00", counts=False),
    ],
    instructions=(
        "The PHH3 stain of the same section lies over the H&E, and turns dividing nuclei brown. "
        "Screen the whole region, and click each cell **where it lies in the H&E**:\n\n"
        "- **H&E and PHH3**: a mitotic figure in the H&E that is also brown.\n"
        "- **H&E only**: a mitotic figure in the H&E that is not brown.\n"
        "- **PHH3 only**: a brown nucleus that you would not call a mitotic figure in the H&E."
    ),
)
_EXPERT = PhaseSpec(
    name="H&E with PHH3",
    phh3=True,
    labels=_HE.labels,
    instructions=(
        "Use the PHH3 overlay to find dividing cells, and click each mitotic figure **where it lies in the H&E**. "
        "Skip brown cells that do not look mitotic in the H&E."
    ),
)
_REVIEW = PhaseSpec(
    name="Review",
    kind=PhaseKind.REVIEW,
    labels=[*_HE.labels, LabelSpec(name="Not a mitotic figure", key="2", colour="#ffea00", counts=False)],
    instructions="Judge the cell in the middle of each crop: is it a **mitotic figure**?",
)


@dataclass(frozen=True)
class Template:
    title: str
    summary: str
    protocol: Protocol


TEMPLATES: dict[TemplateName, Template] = {
    "paper": Template(
        "H&E, then H&E with PHH3",
        "The study of Ganz et al.: H&E alone, 28 days' washout and practice, then the overlay with three labels.",
        Protocol(phases=[_HE, _WITH_PHH3.model_copy(update={"practice": Practice.REQUIRED})]),
    ),
    "crossover": Template(
        "Crossover",
        "The same two phases, with raters randomised to their order, so that practice is not mistaken for PHH3.",
        Protocol(phases=[_HE, _WITH_PHH3], crossover=True),
    ),
    "single_expert": Template(
        "Single expert with the overlay",
        "One phase and one label, for making PHH3-assisted reference labels.",
        Protocol(phases=[_EXPERT]),
    ),
    "review": Template(
        "Candidate review",
        "Three raters judge a detector's or an import's candidates on H&E, and two must agree. For training labels.",
        Protocol(phases=[_REVIEW]),
    ),
}
