import json
import sys

import numpy as np
import pytest

from imaging.synthetic import moved, noise, save, tissue
from mitostudy.cli import main
from mitostudy.imaging.transform import Transform


@pytest.fixture
def mitostudy(monkeypatch, capsys):
    """Runs the command, and gives its output and what it exited with."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mitostudy", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return capsys.readouterr().out, stop.value.code

    return run


@pytest.mark.parametrize(("per_cm", "mpp", "words"), [(40_000, 0.25, "0.25 × 0.25 µm/px"), (10, None, "implausible")])
def test_inspect_gives_size_and_resolution(mitostudy, tmp_path, per_cm, mpp, words):
    path = save(tmp_path / "a.tif", noise(90, 60), resolution=(per_cm, per_cm), resolutionunit="centimeter")
    output, code = mitostudy("inspect", path, "--json")
    assert code == 0
    assert json.loads(output).items() >= {"width": 90, "height": 60, "mpp": mpp}.items()
    assert words in mitostudy("inspect", path)[0]


def test_a_broken_image_gives_one_message_that_names_it(mitostudy, tmp_path):
    path = save(tmp_path / "a.tif", noise(90, 60))
    path.write_bytes(path.read_bytes()[:5000])
    assert mitostudy("inspect", path, "--json") == ("", f"{path}: The file is cut short. Copy or upload it again.")


def test_register_maps_the_points_of_a_table_as_people_save_it(mitostudy, tmp_path):
    phh3, pairs = moved(tissue().phh3, angle=20, wave=5)
    images = save(tmp_path / "he.tif", tissue().he), save(tmp_path / "phh3.tif", phh3)
    rows = [f"{x:.2f};{y:.2f}".replace(".", ",") for x, y in pairs[:, :2]]
    (tmp_path / "points.csv").write_text("\n".join(["My points", "HE_X;HE_Y", "", *rows]))
    output, code = mitostudy("register", *images, "--mpp", 0.25, "--points", tmp_path / "points.csv", "--json")
    result = json.loads(output)
    assert (code, result["ok"]) == (0, True)
    assert result["p95_um"] < 0.5
    assert np.abs(result["points"] - pairs[:, 2:]).max() < 2
    assert Transform.from_data(result["transform"]).map(pairs[:, :2]) == pytest.approx(
        np.array(result["points"]), abs=0.02
    )


def test_register_takes_a_region_and_landmarks(mitostudy, tmp_path):
    images = save(tmp_path / "he.tif", tissue().he), save(tmp_path / "phh3.tif", tissue().phh3[::-1])
    (tmp_path / "marks.csv").write_text("he_x,he_y,phh3_x,phh3_y\n100,100,103,598\n800,500,799,204\n")
    output, _ = mitostudy("register", *images, "--region", 100, 100, 400, 300, "--landmarks", tmp_path / "marks.csv")
    assert output.startswith("Registered.")
    assert "mirrored" in output


def test_register_refuses_a_bad_resolution_or_point(mitostudy, tmp_path):
    image = save(tmp_path / "a.tif", noise(90, 60))
    assert "implausible" in mitostudy("register", image, image, "--mpp", 0)[1]
    (tmp_path / "points.csv").write_text("he_x,he_y\n1,2\n3,\n")
    assert (
        mitostudy("register", image, image, "--points", tmp_path / "points.csv")[1]
        == "points.csv, row 3: he_y is empty."
    )
