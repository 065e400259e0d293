"""Keeps other sites' pages away from the server: the Host check, and the security headers."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..reports.html.pages import policy

_REFUSAL = "Rubric does not answer to this Host. To allow it: rubric serve --allow-host NAME\n"


class HostCheck:
    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app = app
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._headers = {
            "Content-Security-Policy": f"{policy()}; frame-ancestors 'none'",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        refused = scope["type"] == "http" and not self._allows(Headers(scope=scope).get("host", ""))
        app = PlainTextResponse(_REFUSAL, 400) if refused else self._app
        await app(scope, receive, send_guarded)

    def _allows(self, header: str) -> bool:
        """DNS rebinding needs a name, so an address is always safe."""
        try:
            host = urlsplit(f"//{header}").hostname or ""
            return "@" not in header and (host in self._hosts or bool(ipaddress.ip_address(host)))
        except ValueError:
            return False
