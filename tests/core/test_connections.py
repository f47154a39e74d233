import pytest
from sqlalchemy import func, select, text

from mitostudy.accounts import people
from mitostudy.accounts.tables import Person
from mitostudy.core.database import engine, glance, transaction


def test_a_transaction_after_a_glance_still_rolls_back(site):
    with glance() as db:
        db.scalar(select(1))
    with pytest.raises(ZeroDivisionError), transaction() as db:
        people.find_or_create(db, "nobody@example.org")
        db.flush()
        raise ZeroDivisionError
    with glance() as db:
        assert db.scalar(select(func.count(Person.id))) == 0


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_a_connection_that_the_server_has_ended_is_not_used(site):
    with engine().connect() as other:
        with transaction() as db:
            ended = db.scalar(select(func.pg_backend_pid()))
        assert other.scalar(text("SELECT pg_terminate_backend(:pid, 10000)"), {"pid": ended})
        with transaction() as db:
            assert db.scalar(select(func.pg_backend_pid())) != ended
