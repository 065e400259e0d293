"""Opening the port, and serving on it until Ctrl-C."""

import contextlib
import socket

import uvicorn
from fastapi import FastAPI

from ..core.errors import UsageError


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
