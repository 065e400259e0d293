"""The application behind `rubric serve`."""

from collections.abc import Collection

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from ..core.errors import RubricError, UsageError
from ..reports.history import History
from . import dashboard, evals
from .guard import HostCheck
from .pages import page
from .verify import api as verify_api
from .verify import pages as verify_pages
from .verify.access import KeyRequired
from .verify.service import Service


def create_app(
    history: History, *, hosts: Collection[str] = (), verify: Service | None = None
) -> FastAPI:
    """`hosts` are the names that it answers to, besides `localhost` and IP addresses."""
    app = FastAPI(title="Rubric", openapi_url=None)
    app.state.history = history
    app.state.nav = {"Runs": "/", "Evals": "/evals"}
    app.include_router(dashboard.router)
    app.include_router(evals.router)
    if verify:
        _add_verify(app, verify)
    for kind in (RubricError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _problem)
    app.add_middleware(HostCheck, hosts=hosts)  # added last, so that it is asked first
    return app


def _add_verify(app: FastAPI, service: Service) -> None:
    app.state.verify = service
    app.state.nav |= {"Packs": "/packs", "Audit log": "/audit"}
    app.include_router(verify_api.router)
    app.include_router(verify_pages.router)
    if service.pages_need_key:
        app.add_middleware(KeyRequired, keys=service.keys)


def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RubricError):
        status = 404 if isinstance(error, UsageError) else 500
        return page(request, "problem.html", status, message=error.message, hint=error.hint)
    if isinstance(error, HTTPException):
        response = page(request, "problem.html", error.status_code, message=error.detail, hint="")
        response.headers.update(error.headers or {})
        return response
    hint = "A part of it is missing, or is not the number that it should be."
    return page(request, "problem.html", 400, message="This address is not valid.", hint=hint)
