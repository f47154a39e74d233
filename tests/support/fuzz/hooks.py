"""Loaded by schemathesis. Most requests get ids that exist, and some a value that a database cannot store."""

import atexit
import json
import os
import random
from collections import Counter

import schemathesis

IDS = json.loads(os.environ["FUZZ_IDS"])
AWKWARD = {str: ["a\0b", "9" * 5000], int: [2**31, 2**63, -(2**63) - 1, 10**400], float: [1e308, -1e308]}
chance = random.Random(1)
statuses = Counter()
atexit.register(lambda: print("Answers by status:", dict(sorted(statuses.items()))))


def real(name, value, awkward):
    if isinstance(value, dict):
        return {key: real(key, part, awkward) for key, part in value.items()}
    if isinstance(value, list):
        return [real(name.removesuffix("s"), part, awkward) for part in value]
    if type(value) in awkward and chance.random() < 0.1:
        return chance.choice(awkward[type(value)])
    known = IDS.get(name.removeprefix("he_").removeprefix("phh3_"))
    return chance.choice(known) if known and value is not None and chance.random() < 0.9 else value


@schemathesis.hook
def before_call(context, case, kwargs):
    # With a length that is not the body's, the server would rightly wait for the rest.
    case.headers.pop("content-length", None)
    case.path_parameters = real("", dict(case.path_parameters or {}), {int: AWKWARD[int]})
    case.query = real("", dict(case.query or {}), AWKWARD)
    if any(parameter.name == "wait" for parameter in case.operation.query):
        case.query["wait"] = 0
    if case.media_type == "application/json" and isinstance(case.body, dict):
        case.body = real("", case.body, AWKWARD)


@schemathesis.hook
def after_call(context, case, response):
    statuses[response.status_code] += 1
