"""Lists in the REST API: a page of items, and the address of the next page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from mitostudy.core.inputs import Id
from mitostudy.core.settings import settings


class Page[Item](BaseModel):
    items: list[Item]
    next: str | None = None


@dataclass(frozen=True)
class Pager:
    request: Request
    after: int | None
    limit: int

    def page[Item](
        self, db: Session, query: Select[Any], key: InstrumentedAttribute[int], show: Callable[[Any], Item]
    ) -> Page[Item]:
        rows = db.scalars(query.where(key > (self.after or 0)).order_by(key).limit(self.limit + 1)).all()
        following = self._after(getattr(rows[self.limit - 1], key.key)) if len(rows) > self.limit else None
        return Page(items=[show(row) for row in rows[: self.limit]], next=following)

    def part_of[Item](self, items: Sequence[Item]) -> Page[Item]:
        """For a list that is worked out whole. Here `after` counts the items that went before."""
        start = self.after or 0
        end = start + self.limit
        return Page(items=list(items[start:end]), next=self._after(end) if len(items) > end else None)

    def _after(self, last: int) -> str:
        url = self.request.url.include_query_params(after=last)
        return settings().link(f"{url.path}?{url.query}")


async def _pager(request: Request, after: Id | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Pager:
    return Pager(request, after, limit)


Paging = Annotated[Pager, Depends(_pager)]
