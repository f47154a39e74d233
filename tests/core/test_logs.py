import json
import logging
import sys

import pytest
from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from mitostudy.accounts.tables import Person
from mitostudy.core import logs
from mitostudy.core.database import transaction

SECRET = "5ec2e7" * 8
only_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"])


def formatted(message, exc_info=None, **fields):
    record = {"name": "any", "levelname": "ERROR", "msg": message, "exc_info": exc_info, "fields": fields}
    return logs.Formatter().format(logging.makeLogRecord(record))


@only_sqlite
def test_links_queries_passwords_and_tokens_are_hidden(set_setting):
    set_setting("SMTP_URL", "smtp://me:p%40ss-word@mail.example.org")
    set_setting("METRICS_TOKEN", "for-prometheus")
    expected = {
        f"GET /enter/{SECRET} failed": "GET /enter/[hidden] failed",
        f"'https://a.example/join/{SECRET}'": "'https://a.example/join/[hidden]'",
        f"/read/{SECRET[:32]}/tiles/he": "/read/[hidden]/tiles/he",
        "'/callback?state=1&code=abc' failed": "'/callback?[hidden]' failed",
        f"Authorization: Bearer {SECRET}": "Authorization: Bearer [hidden]",
        "postgresql://user:p@ss@db/name": "postgresql://user:[hidden]@db/name",
        "535 p@ss-word is wrong, as is for-prometheus": "535 [hidden] is wrong, as is [hidden]",
        "Is http://localhost:8000/jobs up? It is.": "Is http://localhost:8000/jobs up? It is.",
    }
    assert {text: logs.redacted(text) for text in expected} == expected


def test_a_traceback_shows_the_statement_but_none_of_its_values(set_setting):
    set_setting("LOG_FORMAT", "json")
    with pytest.raises(IntegrityError) as caught, transaction() as db:
        for _ in range(2):
            db.execute(insert(Person).values(email=f"first line\n\n{SECRET}"))
    event = json.loads(formatted(f"It failed: {caught.value}", (caught.type, caught.value, caught.tb), job=7))
    assert (event["level"], event["job"]) == ("error", 7)
    assert "INSERT INTO person" in event["message"] and "INSERT INTO person" in event["traceback"]
    assert __file__ in event["traceback"] and SECRET not in str(event)


@only_sqlite
def test_text_from_outside_cannot_pass_for_a_line_of_its_own(site):
    try:
        raise ValueError("name\n2030-01-01 ERROR forged")
    except ValueError:
        first, *others = formatted("one\rtwo", sys.exc_info()).splitlines()
    assert first.endswith("ERROR any: one") and all(line.startswith("    ") for line in others)
