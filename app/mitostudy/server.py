"""The web application."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mitostudy.accounts import routes as accounts
from mitostudy.accounts.gate import page_router
from mitostudy.core import error_responses, openapi
from mitostudy.core.assets import STATIC
from mitostudy.core.headers import SecurityHeaders
from mitostudy.core.pages import render
from mitostudy.detectors import routes as detectors
from mitostudy.labelsets import routes as labelsets
from mitostudy.operations import routes as operations
from mitostudy.operations.request_counts import NotedRequests
from mitostudy.reading import routes as reading
from mitostudy.reading.tiles import RaterTiles
from mitostudy.results import routes as results
from mitostudy.slides import routes as slides
from mitostudy.studies import routes as studies
from mitostudy.transfer.exports import routes as exports
from mitostudy.transfer.imports import routes as imports

# Routes that take files set a limit of their own.
LARGEST_BODY = 4 * 2**20

_own = page_router()


@_own.get("/api/docs")
def api_docs(request: Request) -> Response:
    return render(request, "api_docs.html")


def create_routes() -> FastAPI:
    app = FastAPI(
        title="Mitostudy",
        version=version("mitostudy"),
        openapi_url=None,
        max_body_size=LARGEST_BODY,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    error_responses.install(app)
    openapi.install(app)
    for feature in (reading, studies, slides, results, labelsets, detectors, exports, imports, operations, accounts):
        for router in feature.ROUTERS:
            app.include_router(router)
    app.include_router(_own)
    app.mount("/static", GZipMiddleware(StaticFiles(directory=STATIC), compresslevel=6))
    return app


def create_app() -> ASGIApp:
    return RaterTiles(NotedRequests(SecurityHeaders(create_routes())))
