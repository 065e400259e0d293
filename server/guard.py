"""The checks that a request passes before it reaches a page: its Host, and its key."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import StoreError
from ..reports.html.pages import policy
from .verify.api import given_key
from .verify.document import DOCUMENT_PATH, PATH
from .verify.store import Keys

_REFUSAL = "Rubric does not answer to this Host. To allow it: rubric serve --allow-host NAME\n"
_HOW = """Give it as the password, with any user name.
To make one: rubric keys create NAME --dashboard
"""


class HostCheck:
    """Keeps other sites' pages away from the server, and adds the security headers."""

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


class KeyRequired:
    """Asks for a key on every page. It is a middleware, so a page added later is covered too."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The verify call checks its own key, so that a refusal reaches the audit log.
        checks_itself = (scope.get("method"), scope.get("path")) == ("POST", PATH)
        refusal = None
        if scope["type"] != "lifespan" and not checks_itself:
            refusal = await run_in_threadpool(self._refusal, scope)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        try:
            key = self._keys.find(given_key(Headers(scope=scope)))
        except StoreError:
            return PlainTextResponse("The key store cannot be read. Try: rubric keys list\n", 503)
        if key and not key.revoked_at:
            if key.dashboard or scope["path"] == DOCUMENT_PATH:
                return None
            return PlainTextResponse(f"This page needs a dashboard key. {_HOW}", 403)
        # Basic makes a browser ask, and needs no form, cookie or session.
        challenge = {"WWW-Authenticate": 'Basic realm="Rubric", charset="UTF-8"'}
        return PlainTextResponse(f"This page needs a key. {_HOW}", 401, challenge)
