import pytest
from pwdlib import PasswordHash
from pwdlib.hashers.argon2 import Argon2Hasher

from mitostudy.accounts import people
from support.clients import Client, make_person


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    monkeypatch.setattr(people, "_argon2", PasswordHash([Argon2Hasher(time_cost=1, memory_cost=64, parallelism=1)]))


@pytest.fixture
def admin(site):
    return Client(make_person("admin@example.org", admin=True))
