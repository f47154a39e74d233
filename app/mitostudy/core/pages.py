"""Renders the Jinja templates."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markupsafe import Markup

from mitostudy.core.assets import TEMPLATES

_markdown = MarkdownIt("commonmark", {"html": False}).enable("table")


def markdown(text: str) -> Markup:
    return Markup(_markdown.render(text))


def local_time(moment: datetime, zone: str) -> str:
    local = moment.astimezone(ZoneInfo(zone))
    return f"{local.day} {local:%B %Y, %H:%M %Z}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@pass_context
def _when(context: Context, moment: datetime) -> Markup:
    text = local_time(moment, context["me"].time_zone if context["me"] else "UTC")
    return Markup('<time datetime="{}">{}</time>').format(moment.astimezone(UTC).isoformat(timespec="seconds"), text)


_templates = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(when=_when, markdown=markdown, counted=counted)


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """Every template also gets `me` (the person signed in, or None), `csrf` and `path`."""
    shared = {
        "me": getattr(request.state, "person", None),
        "csrf": getattr(request.state, "csrf", ""),
        "path": request.url.path,
    }
    return HTMLResponse(_templates.get_template(template).render(shared | values), status)


def see_other(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)
