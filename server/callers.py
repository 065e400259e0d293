"""From a request to its key and its body, within their limits."""

import contextlib
from base64 import b64decode
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from .access import Key, RefusedError
from .service import Served, Service
from .verify.document import KEY_HEADER


def given_key(headers: Headers, *, basic: bool = True) -> str:
    """Without `basic`, only in ways that a browser does not send by itself."""
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    if KEY_HEADER not in headers and scheme.lower() == "bearer":
        return encoded.strip()
    if KEY_HEADER not in headers and scheme.lower() == "basic" and basic:
        with contextlib.suppress(ValueError):
            username, _, password = b64decode(encoded).decode().partition(":")
            return password or username
    return headers.get(KEY_HEADER, "")


def _caller(request: Request, service: Service, secret: str) -> Key | None:
    key = service.keys.find(secret) if secret else None
    key = None if key is None or key.revoked_at else key
    service.rates.spend(key, request.client.host if request.client else "")
    if secret and key is None:
        raise RefusedError(401, "This key is unknown or revoked.")
    return key


def _any_caller(request: Request, service: Served) -> Key | None:
    return _caller(request, service, given_key(request.headers))


def _api_caller(request: Request, service: Served) -> Key | None:
    return _caller(request, service, given_key(request.headers, basic=False))


AnyCaller = Annotated[Key | None, Depends(_any_caller)]
ApiCaller = Annotated[Key | None, Depends(_api_caller)]


async def read_body(request: Request, limit: int) -> bytes:
    too_large = RefusedError(413, f"The body is past the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise RefusedError(422, "The body ended early.") from None
    return bytes(body)
