"""The application behind `rubric serve`, and the port that it is served on until Ctrl-C."""

import contextlib
import socket
from collections.abc import Collection

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from ..core.errors import RubricError, UsageError
from ..reports.history import History
from . import dashboard
from .dashboard import page
from .guard import HostCheck, KeyRequired
from .verify import api as verify_api
from .verify.service import Service


def create_app(
    history: History, *, hosts: Collection[str] = (), verify: Service | None = None
) -> FastAPI:
    """`hosts` are the names that it answers to, besides `localhost` and IP addresses."""
    app = FastAPI(title="Rubric", openapi_url=None)
    app.state.history = history
    app.state.nav = {"Runs": "/", "Running": "/running", "Evals": "/evals"}
    app.include_router(dashboard.router)
    if verify:
        app.state.verify = verify
        app.state.nav |= {"Packs": "/packs", "Audit log": "/audit"}
        app.include_router(verify_api.router)
        app.include_router(dashboard.verify_router)
        if verify.pages_need_key:
            app.add_middleware(KeyRequired, keys=verify.keys)
    for kind in (RubricError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _problem)
    app.add_middleware(HostCheck, hosts=hosts)  # added last, so that it is asked first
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


def listen(host: str, port: int) -> socket.socket:
    """Opened here, since uvicorn answers a port that is taken with a log line and an exit."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        raise UsageError(
            f"Cannot listen on {host} port {port}: {error}.",
            "Choose another --port (0 picks a free one) or --host.",
        ) from error


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve_forever(app: FastAPI, listener: socket.socket) -> None:
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", server_header=False))
    with listener, contextlib.suppress(KeyboardInterrupt):
        server.run(sockets=[listener])
