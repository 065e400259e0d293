"""Asks for a key on every page. It is a middleware, so a page added later is covered too."""

import contextlib
from base64 import b64decode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ...core.errors import StoreError
from .keys import Keys
from .messages import DOCUMENT_PATH, KEY_HEADER, PATH

_HOW = """Give it as the password, with any user name.
To make one: rubric keys create NAME --dashboard
"""


class KeyRequired:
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


def given_key(headers: Headers) -> str:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    if KEY_HEADER not in headers and scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            username, _, password = b64decode(encoded).decode().partition(":")
            return password or username
    return headers.get(KEY_HEADER, "")
