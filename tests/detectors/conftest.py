import pytest


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def weights(set_setting):
    from detection import dots

    set_setting("WEIGHTS_FOLDER", dots.weights_folder())
