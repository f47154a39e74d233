import pytest


@pytest.fixture
def database_kind():
    return "sqlite"
