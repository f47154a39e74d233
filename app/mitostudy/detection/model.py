"""A trained detector, and its one file."""

import json
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from mitostudy.detection.networks import Network
from mitostudy.detection.record import RECORD_KEY, Record, read_record
from mitostudy.errors import InputError


@dataclass(frozen=True, eq=False)
class Model:
    network: Network
    record: Record

    def save(self, path: Path) -> None:
        write_tensors(path, self.network.state_dict(), {RECORD_KEY: json.dumps(self.record.to_data())})


def load_model(path: Path) -> Model:
    record = read_record(path)
    network = Network(record.kind, record.mpp)
    try:
        weights = load_file(path)
        network.load_state_dict(weights)
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"The file's weights are not those of {record.kind.title}.") from error
    if not all(torch.isfinite(value.sum()) for value in weights.values()):
        raise InputError("The model's file is damaged: some of its weights are not numbers.")
    return Model(network.eval(), record)


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    """The file appears whole or not at all."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            file.write(save({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, metadata))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
