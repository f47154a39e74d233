"""All that a training run needs to go on after it was killed."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim import Optimizer

from mitostudy.detection.model import write_tensors
from mitostudy.detection.plain import from_data
from mitostudy.detection.record import Measurement
from mitostudy.detection.scoring import Curve
from mitostudy.errors import InputError

FILE = "checkpoint.safetensors"


class UnusableCheckpoint(InputError):
    """The run can only start from the beginning."""


@dataclass(frozen=True)
class Best:
    """The validation of the weights that will be kept, unless better ones come."""

    patches: int
    curve: Curve
    scout_cutoff: float


@dataclass
class State:
    inputs: str  # a digest of them
    started_from: str = ""
    step: int = 0
    losses: tuple[Measurement, ...] = ()
    unreported_losses: tuple[float, ...] = ()
    validation_aps: tuple[Measurement, ...] = ()
    best: Best | None = None
    hard_places: tuple[tuple[float, ...], ...] = ()


@dataclass
class Checkpoint:
    network: nn.Module
    optimiser: Optimizer
    state: State
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        parts = {"network": self.network.state_dict(), "best": self.best_weights}
        parts |= {str(number): moments for number, moments in self.optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}
        write_tensors(folder / FILE, tensors, {"state": json.dumps(asdict(self.state))})

    def restore(self, folder: Path) -> bool:
        """Whether there was a checkpoint to go on from."""
        for abandoned in folder.glob(f".{FILE}.*.partial"):
            abandoned.unlink()
        if not (folder / FILE).exists():
            return False
        try:
            with safe_open(folder / FILE, "pt") as file:
                state = from_data(State, json.loads(file.metadata()["state"]))
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise UnusableCheckpoint(f"The checkpoint is damaged. Delete {folder / FILE} to start again.") from error
        if state.inputs != self.state.inputs:
            raise UnusableCheckpoint(
                f"{folder} holds the checkpoint of a run with other cases, labels or settings. "
                "Give the same ones to resume it, or delete the folder."
            )
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, value in load_file(folder / FILE).items():
            part, _, name = key.partition("/")
            parts[part][name] = value
        self.network.load_state_dict(parts.pop("network"))
        self.state, self.best_weights = state, parts.pop("best", {})
        fresh = self.optimiser.state_dict()
        self.optimiser.load_state_dict(fresh | {"state": {int(number): moments for number, moments in parts.items()}})
        # The fused optimiser walks its moments and the weights together, so they must lie alike in memory.
        for weight, moments in self.optimiser.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                moments[name] = weight.detach().clone().copy_(moments[name])
        return True
