"""Limits on guessing passwords and on asking for mail. The counts are in the database, so all processes share them.

They are kept by the address that was typed, whether or not it has an account.
"""

import ipaddress
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import case, delete, select, update
from sqlalchemy.orm import Session

from mitostudy.accounts.credentials import hashed
from mitostudy.accounts.tables import Attempts
from mitostudy.core import clock
from mitostudy.core.database import upsert
from mitostudy.core.errors import Refusal
from mitostudy.core.pages import counted

PERIOD = timedelta(minutes=15)


class TooMany(Refusal):
    status = 429
    code = "too_many"


@dataclass(frozen=True)
class Limit:
    what: str
    most: int
    period: timedelta = PERIOD

    @property
    def key(self) -> str:
        return hashed(self.what)


def _network(client: str) -> str:
    """One subscriber has a whole /64 of IPv6 addresses."""
    try:
        address = ipaddress.IPv6Address(client)
    except ValueError:
        return client
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def for_stranger(email: str, client: str) -> list[Limit]:
    """One machine cannot use up an account's allowance, and a hospital behind one address has room for its typos."""
    network = _network(client)
    return [Limit(f"guesses {email} {network}", 10), Limit(f"guesses {email}", 30), Limit(f"guesses {network}", 100)]


def for_known_browser(email: str) -> list[Limit]:
    """An allowance that only the person's own browsers can spend, so that no stranger can lock them out."""
    return [Limit(f"own guesses {email}", 10)]


def for_mail_requests(client: str) -> list[Limit]:
    return [Limit(f"requests for mail {_network(client)}", 20)]


def for_mail_to(email: str) -> list[Limit]:
    """Shorter than a link's life: whoever uses this up has sent the person links that work until it ends."""
    return [Limit(f"mail to {email}", 5, timedelta(days=1))]


def spend(db: Session, limits: Sequence[Limit]) -> None:
    """Count one attempt against each, or refuse. The caller rolls a refusal back, so that it costs nothing."""
    now = clock.now()
    has_ended = Attempts.ends_at <= now
    # In one order, so that two requests cannot wait for each other.
    for limit in sorted(limits, key=lambda limit: limit.key):
        ends_at = now + limit.period
        first = upsert(db, Attempts).values(key=limit.key, number=1, ends_at=ends_at)
        further = {
            "number": case((has_ended, 1), else_=Attempts.number + 1),
            "ends_at": case((has_ended, first.excluded.ends_at), else_=Attempts.ends_at),
        }
        counting = first.on_conflict_do_update(index_elements=["key"], set_=further)
        number, ends_at = db.execute(counting.returning(Attempts.number, Attempts.ends_at)).one()
        if number > limit.most:
            minutes = math.ceil((ends_at - now) / timedelta(minutes=1))
            raise TooMany(f"There have been too many attempts. Try again in {counted(minutes, 'minute')}.")
    ended = select(Attempts.key).where(has_ended).with_for_update(skip_locked=True)
    db.execute(delete(Attempts).where(Attempts.key.in_(ended)))


def give_back(db: Session, limits: Sequence[Limit]) -> None:
    for key in sorted(limit.key for limit in limits):
        db.execute(update(Attempts).where(Attempts.key == key, Attempts.number > 0).values(number=Attempts.number - 1))


def forget(db: Session, email: str) -> None:
    """Once the person has shown by a link who they are, or is erased."""
    keys = [limit.key for limit in (*for_known_browser(email), *for_mail_to(email))]
    db.execute(delete(Attempts).where(Attempts.key.in_(keys)))
