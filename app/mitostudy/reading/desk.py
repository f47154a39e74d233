"""The requests that a viewer makes all the time. Those of one kind that arrive together share one transaction."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial

from anyio import CapacityLimiter, to_thread
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.batches import Batches
from mitostudy.core.database import transaction
from mitostudy.core.errors import Refusal, missing
from mitostudy.core.outages import outage_of
from mitostudy.reading import reads
from mitostudy.reading.reads import Claim
from mitostudy.reading.tables import Read

# These may wait for a lock, and must leave connections for everyone else meanwhile.
_served_alone = CapacityLimiter(6)


class _Again(Enum):
    ALONE = auto()


class Desk[Given, Answer]:
    """`work` gets raters' own reads, each with what was sent, and gives an answer or a refusal for each.

    At a desk that writes, the raters' rows are locked, and no answer is given before the commit. A batch waits for no
    rater: a request whose row is in use is done alone, and so is each one of a batch that has failed.
    """

    def __init__(
        self,
        work: Callable[[Session, Sequence[tuple[Read, Given]]], Sequence[Answer | Refusal]],
        *,
        writes: bool,
        pause: float = 0,
    ) -> None:
        self._work, self._writes = work, writes
        self._batches = Batches(self._together, pause)

    async def __call__(self, person: Person, token: str, given: Given, *, alone: bool = False) -> Answer:
        request = Claim(person.id, token), given
        answer = _Again.ALONE if alone else await self._batches(request)
        if answer is _Again.ALONE:
            [answer] = await to_thread.run_sync(partial(self._serve, [request], waits=True), limiter=_served_alone)
        assert answer is not _Again.ALONE
        if isinstance(answer, Refusal):
            raise answer
        return answer

    def _together(self, requests: Sequence[tuple[Claim, Given]]) -> Sequence[Answer | Refusal | _Again]:
        try:
            return self._serve(requests, waits=False)
        except Exception as error:
            if outage_of(error):
                raise
            return [_Again.ALONE] * len(requests)

    def _serve(self, requests: Sequence[tuple[Claim, Given]], *, waits: bool) -> list[Answer | Refusal | _Again]:
        claims = [claim for claim, _ in requests]
        with transaction(writes=self._writes) as db:
            locked = reads.lock_raters(db, claims, waits=waits) if self._writes else None
            own = reads.own_reads(db, claims)
            free = {claim for claim, read in own.items() if locked is None or read.assignment.member_id in locked}
            served = [(own[claim], given) for claim, given in requests if claim in free]
            answers = iter(self._work(db, served) if served else ())
        return [next(answers) if one in free else _Again.ALONE if one in own else missing("case") for one in claims]
