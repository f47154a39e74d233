"""Lists in the REST API: a page of items, and the address of the next page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query, Request
from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from mitostudy.core.inputs import Id
from mitostudy.core.settings import settings

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = None


@dataclass(frozen=True)
class Pager:
    request: Request
    after: int | None
    limit: int

    def page(
        self, db: Session, query: Select[Any], key: InstrumentedAttribute[int], show: Callable[[Any], Item]
    ) -> Page[Item]:
        rows = db.scalars(query.where(key > (self.after or 0)).order_by(key).limit(self.limit + 1)).all()
        page: Page[Item] = Page(items=[show(row) for row in rows[: self.limit]])
        if len(rows) > self.limit:
            url = self.request.url.include_query_params(after=getattr(rows[self.limit - 1], key.key))
            page.next = settings().link(f"{url.path}?{url.query}")
        return page


async def _pager(request: Request, after: Id | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Pager:
    return Pager(request, after, limit)


Paging = Annotated[Pager, Depends(_pager)]
