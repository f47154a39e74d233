import json

import numpy as np
import pytest

from mitostudy.errors import InputError
from mitostudy.imaging.transform import Field, Transform

FIELD = Field(100, 200, 50, np.array([[[0, 0], [10, 0]], [[0, 4], [10, 4]]], float))
TURNED = Transform(np.array([[0, -2, 1000], [2, 0, 0]], float), FIELD)


def test_a_point_is_shifted_by_the_field_and_then_mapped_by_the_matrix():
    assert TURNED.map([125, 225]).tolist() == [1000 - 2 * 227, 2 * 130]
    assert TURNED.map([[900, 0]]).tolist() == [[1000, 2 * 910]]
    assert (TURNED.scale, TURNED.rotation, TURNED.mirrored) == (pytest.approx(2), 90, False)
    assert FIELD.stretch() == pytest.approx(0.2)


@pytest.mark.parametrize("transform", [TURNED, Transform.identity(), Transform.scaling(0.5, 0.6)])
def test_a_transform_survives_json(transform):
    points = np.random.default_rng(0).uniform(0, 400, (50, 2))
    restored = Transform.from_data(json.loads(json.dumps(transform.to_data())))
    assert np.array_equal(restored.map(points), transform.map(points))


@pytest.mark.parametrize(
    "data",
    [
        {},
        {"matrix": [[1, 0], [0, 1]]},
        {"matrix": [[0, 0, 0], [0, 0, 0]]},
        {"matrix": [[1, 0, float("nan")], [0, 1, 0]]},
        {"matrix": [[1, 0, 0], [0, 1, 0]], "field": {"x": 0, "y": 0, "spacing": 1, "shifts": [[[0, 0]]]}},
    ],
)
def test_data_that_is_no_transform_is_refused(data):
    with pytest.raises(InputError, match="not valid"):
        Transform.from_data(data)
