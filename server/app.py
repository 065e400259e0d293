"""The application behind `rubric serve`, and the port that it is served on until Ctrl-C."""

import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ..core.errors import RubricError, UsageError
from ..reports.history import History
from . import dashboard
from .guard import HostCheck, KeyRequired, SmallBodies
from .problems import problem
from .routes import api, oci, openapi, pages
from .routes import verify as verify_api
from .service import Service


def create_app(
    history: History, *, hosts: Collection[str] = (), verify: Service | None = None
) -> FastAPI:
    """`hosts` are the names that it answers to, besides `localhost` and IP addresses."""

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        if verify:
            verify.blobs.close()

    app = FastAPI(title="Rubric", openapi_url=None, lifespan=lifespan)
    app.state.history = history
    app.state.nav = {"Runs": "/", "Running": "/running", "Evals": "/evals"}
    app.include_router(dashboard.router)
    if verify:
        app.state.verify = verify
        app.state.nav |= {"Packs": "/packs", "Audit log": "/audit"}
        app.state.nav |= {"Catalogue": pages.CATALOGUE, "Workspace": pages.PREFIX}
        for module in (verify_api, openapi, api, oci, pages):
            app.include_router(module.router)
        app.include_router(dashboard.verify_router)
        app.add_middleware(SmallBodies)
        if verify.pages_need_key:
            app.add_middleware(KeyRequired, service=verify)
    for kind in (RubricError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, problem)
    app.add_middleware(HostCheck, hosts=hosts)  # added last, so that it is asked first
    return app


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


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path | None  # None if it is in the certificate's file

    def __post_init__(self) -> None:
        try:
            # Without a password, OpenSSL would prompt for one.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, "")
        except OSError as error:
            raise UsageError(
                f"Cannot use the certificate {self.certificate}: {error.strerror}.",
                "Give a PEM certificate, and with --tls-key its own key, without a passphrase.",
            ) from error


def address(listener: socket.socket, tls: Tls | None = None) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def serve_forever(app: FastAPI, listener: socket.socket, tls: Tls | None = None) -> None:
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run(sockets=[listener])
