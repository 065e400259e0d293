"""The sample API in a process of its own, so that it does not share a core with the sender."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import TargetError


@contextmanager
def sample_server() -> Iterator[str]:
    """Yields its URL."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl-C must leave it up for the run's clean-up
    ) as server:
        try:
            assert server.stdout is not None
            if not (url := server.stdout.readline().strip()):
                raise TargetError("The sample API did not start.", "Its own error is above.")
            yield url
        finally:
            server.kill()


def tokens_at(url: str) -> dict[str, str]:
    """Each account's token, under the variable by which a curl command names it."""
    import httpx

    from ..sample_api.account import ACCOUNTS

    tokens = {}
    for number, account in ACCOUNTS.items():
        login = {name: account[name] for name in ("username", "password")}
        answer = httpx.post(f"{url}/login", json=login, trust_env=False).json()
        tokens["RUBRIC_AUTH_TOKEN" + f"_USER_{number}" * (number > 1)] = answer["access_token"]
    return tokens


def _serve() -> None:
    import uvicorn

    from ..sample_api import app

    # With the protocol named, asyncio turns off Nagle's 40 ms delay on each connection.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    # Silent, since its planted faults would fill the screen with tracebacks.
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _serve()
