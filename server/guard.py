"""The checks that a request passes before it reaches a page: its Host, its size and its key."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import StoreError
from ..reports.html.pages import policy
from .access import RefusedError
from .callers import given_key
from .routes import api, oci, pages
from .service import Service
from .verify.document import DOCUMENT_PATH, PATH

_MAX_JSON_BYTES = 1 << 16
# Their routes check their own callers, some of whom need no key.
_SELF_GUARDED = (f"{api.PREFIX}/", f"{oci.PREFIX}/", pages.PREFIX, f"{pages.CATALOGUE}/")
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

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        checks_itself = (
            scope.get("method") == "POST" if path == PATH else f"{path}/".startswith(_SELF_GUARDED)
        )
        refusal = None
        if scope["type"] != "lifespan" and not checks_itself:
            refusal = await run_in_threadpool(self._refusal, scope)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        try:
            key = self._service.keys.find(given_key(Headers(scope=scope)))
            if key:
                self._service.rates.spend(key)
        except RefusedError as error:
            return PlainTextResponse(f"{error.message}\n", error.status, error.headers)
        except StoreError:
            return PlainTextResponse("The key store cannot be read. Try: rubric keys list\n", 503)
        if key and not key.revoked_at:
            if key.dashboard or scope["path"] == DOCUMENT_PATH:
                return None
            if key.org and scope["path"] == "/":
                return RedirectResponse(pages.PREFIX)
            return PlainTextResponse(f"This page needs a dashboard key. {_HOW}", 403)
        # Basic makes a browser ask, and needs no form, cookie or session.
        challenge = {"WWW-Authenticate": 'Basic realm="Rubric", charset="UTF-8"'}
        return PlainTextResponse(f"This page needs a key. {_HOW}", 401, challenge)


class SmallBodies:
    """For the workspace's API, where FastAPI reads a whole body before it asks who sent it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, path = self._app, scope.get("path", "")
        if scope["type"] == "http" and path.startswith(f"{api.PREFIX}/") and path != PATH:
            headers = Headers(scope=scope)
            if "transfer-encoding" in headers:
                app = JSONResponse({"detail": "Send a Content-Length."}, 411)
            elif int(headers.get("content-length", 0)) > _MAX_JSON_BYTES:
                app = JSONResponse({"detail": "The body is past the limit of 64 KB."}, 413)
        await app(scope, receive, send)
