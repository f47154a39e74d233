"""What a route must answer to each of four people who have no business with its subject.

Each expect_*.py has `expected(world)`, which gives an `Expect` for each "METHOD path" of its feature, and adds what
its paths need to `world.parameters`.
"""

from dataclasses import dataclass, field

from support.clients import Client
from support.studies import Rater, Study

VISITORS = ("stranger", "another rater", "rater in washout", "another organiser")

PUBLIC = (200, 200, 200, 200)
SIGNED_IN = (401, 200, 200, 200)
HIDDEN = (401, 404, 404, 404)
ORGANISERS = (401, 403, 403, 200)
# Of one organiser: raters are turned away at the door, and other organisers do not find it.
OWNER = (401, 403, 403, 404)
ADMINISTRATORS = (401, 403, 403, 403)


@dataclass
class World:
    """A running study. `token` is a read that `reader` has open, but for the rater in washout it is their own last."""

    study: Study
    reader: Rater
    admin: Client
    parameters: dict


@dataclass
class Expect:
    # In the order of VISITORS.
    statuses: tuple
    # Whom the very same request must reach, to show that it is a real one: "organiser", "reader", "admin" or None.
    reaches: str | None = "organiser"
    # For the client's `request`, such as json=...
    request: dict = field(default_factory=dict)
    # In place of the world's.
    parameters: dict = field(default_factory=dict)


def sends(statuses, body, reaches="organiser"):
    return Expect(statuses, reaches, {"json": body})
