"""What a model's file says about it. Reading and checking that needs no torch."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from mitostudy.detection.plain import from_data
from mitostudy.detection.scoring import Curve
from mitostudy.detection.settings import ARCHITECTURES, Architecture, TrainingSettings
from mitostudy.detection.splits import Split, same_patient_key
from mitostudy.errors import InputError

RECORD_KEY = "mitostudy.detector.1"  # in the safetensors metadata; the number is the format's version
MAX_HEADER_BYTES = 16_000_000
MAX_FILE_BYTES = 250_000_000
_BYTES = {"F32": 4, "I64": 8}


@dataclass(frozen=True)
class Measurement:
    """A point of the loss curve or of the validation AP curve."""

    patches: int
    value: float


@dataclass(frozen=True)
class SeenCase:
    name: str
    patient: str | None


@dataclass(frozen=True)
class Record:
    architecture: str
    settings: TrainingSettings
    threshold: float  # the best F1 on the validation cases
    started_from: str
    split: Split
    seen: tuple[SeenCase, ...]  # the training and validation cases, also those of the model that it started from
    patches: int  # that these weights were trained on
    losses: tuple[Measurement, ...]
    validation_aps: tuple[Measurement, ...]
    validation: Curve
    scout_cutoff: float
    test: Curve | None = None
    trained_on_before: tuple[str, ...] = ()  # the validation cases that the model it started from had learnt from

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise InputError(f"The architecture “{self.architecture[:40]}” is unknown.")
        if not 0 <= self.threshold <= 1:
            raise InputError("The threshold does not lie between 0 and 1.")

    @property
    def mpp(self) -> float:
        return self.settings.mpp

    @property
    def kind(self) -> Architecture:
        return ARCHITECTURES[self.architecture]

    @property
    def learnt_from(self) -> tuple[SeenCase, ...]:
        """What it has seen other than in its own validation, and so what would flatter that."""
        only_validated = set(self.split.validation) - set(self.trained_on_before)
        return tuple(case for case in self.seen if case.name not in only_validated)

    def has_seen(self, case: str, patient: str | None) -> Literal["case", "patient"] | None:
        """Why a score on this case would flatter the model, if it would."""
        if any(seen.name == case for seen in self.seen):
            return "case"
        patients = {same_patient_key(seen.patient) for seen in self.seen if seen.patient}
        return "patient" if patient and same_patient_key(patient) in patients else None

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Any) -> "Record":
        return from_data(cls, data)


def _count(shape: list[int]) -> int:
    # The product of a stranger's million sides would take hours.
    if len(shape) > 4 or not all(0 <= side <= MAX_FILE_BYTES for side in shape):
        raise ValueError(shape)
    return math.prod(shape)


def read_record(path: Path) -> Record:
    """Check that a file is a whole model, from its header alone. No message holds the path."""
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise InputError(f"The file is larger than {MAX_FILE_BYTES // 10**6} MB, which no model is.")
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(length) if length <= MAX_HEADER_BYTES else b""
    if not header.startswith(b"{"):
        raise InputError("This is not a safetensors file. Pickled weights (.pt, .pth, .ckpt) are never opened.")
    try:
        tensors = json.loads(header)
        metadata = tensors.pop("__metadata__", {})
        if RECORD_KEY not in metadata:
            raise InputError("This file is not a model that this version of Mitostudy trained.")
        record = Record.from_data(json.loads(metadata[RECORD_KEY]))
        counts = [(_count(tensor["shape"]), _BYTES[tensor["dtype"]]) for tensor in tensors.values()]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise InputError("The model's file is damaged: its header cannot be read.") from None
    if sum(count for count, _ in counts) != record.kind.stored_values:
        raise InputError(f"The file's weights are not those of {record.kind.title}.")
    if 8 + length + sum(count * width for count, width in counts) != size:
        raise InputError("The model's file is cut short or damaged. Copy or upload it again.")
    return record
