"""The application behind `rubric serve`."""

from collections.abc import Collection

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from ..core.errors import RubricError, UsageError
from ..reports.history import History
from . import dashboard
from .guard import Guard
from .pages import page


def create_app(history: History, *, hosts: Collection[str] = ()) -> FastAPI:
    """`hosts` are the names that it answers to, besides `localhost` and IP addresses."""
    app = FastAPI(title="Rubric", openapi_url=None)
    app.state.history = history
    app.state.nav = {"Runs": "/"}
    app.include_router(dashboard.router)
    for kind in (RubricError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _problem)
    app.add_middleware(Guard, hosts=hosts)  # added last, so that it is asked first
    return app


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
