import json
import os
import shutil

import pytest
import torch
from safetensors.torch import save_file

from detection.dots import trained, trained_file
from mitostudy.detection.model import load_model
from mitostudy.detection.record import MAX_FILE_BYTES, RECORD_KEY, read_record
from mitostudy.errors import InputError


def with_header(path, change):
    """A file as long as the trained model's, with its header changed and no weights written."""
    with trained_file().open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    record = json.loads(header["__metadata__"][RECORD_KEY])
    change(record, header)
    header["__metadata__"][RECORD_KEY] = json.dumps(record)
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text)
    os.truncate(path, trained_file().stat().st_size - length + len(text))
    return path


def test_one_file_holds_the_weights_and_the_record():
    model = load_model(trained_file())
    assert model.record == read_record(trained_file()) == trained().record
    expected = trained().network.state_dict()
    assert all(value.equal(expected[name]) for name, value in model.network.state_dict().items())


def test_a_pickle_is_never_opened(tmp_path):
    class Touching:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    torch.save(Touching(), tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="never opened"):
        load_model(tmp_path / "model.safetensors")
    assert not (tmp_path / "touched").exists()


def test_other_weights_are_no_model(tmp_path):
    save_file({"weight": torch.zeros(3)}, tmp_path / "other")
    with pytest.raises(InputError, match="not a model that"):
        read_record(tmp_path / "other")


@pytest.mark.parametrize(
    ("size", "words"),
    [(0, "not a safetensors"), (100, "damaged"), (10**6, "cut short"), (MAX_FILE_BYTES + 1, "larger")],
)
def test_a_file_of_the_wrong_length_is_refused(tmp_path, size, words):
    os.truncate(with_header(tmp_path / "model", lambda *_: None), size)
    with pytest.raises(InputError, match=words):
        read_record(tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"architecture": "yolo"}, "unknown"),
        ({"architecture": "fcos-resnet18"}, "not those of FCOS ResNet18"),
        ({"threshold": 7}, "between 0 and 1"),
        ({"threshold": float("nan")}, "damaged"),
        ({"settings": {"mpp": 1e-9}}, "Resolution"),
        ({"seen": "all"}, "damaged"),
        ({"started_from": "\0"}, "damaged"),
        ({"validation": {"figures": 1}}, "damaged"),
    ],
)
def test_a_record_that_makes_no_sense_is_refused(tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        read_record(with_header(tmp_path / "model", lambda record, _: record.update(change)))


def test_a_shape_with_countless_sides_is_not_multiplied_out(tmp_path):
    hostile = with_header(tmp_path / "model", lambda _, header: header["scout.0.bias"].update(shape=[9] * 10**5))
    with pytest.raises(InputError, match="header cannot be read"):
        read_record(hostile)


def test_weights_under_other_names_or_that_are_no_numbers_are_refused(tmp_path):
    renamed = with_header(tmp_path / "renamed", lambda _, header: header.update(other=header.pop("scout.0.bias")))
    with pytest.raises(InputError, match="not those of DI-FCOS"):
        load_model(renamed)
    with shutil.copy(trained_file(), tmp_path / "spoilt").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\xff" * 4)
    with pytest.raises(InputError, match="not numbers"):
        load_model(tmp_path / "spoilt")
