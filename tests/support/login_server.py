"""A server whose routes and OpenAPI document a test writes inline."""

import base64
import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from rubric.core.settings import parse_settings
from rubric.runs.configure import build_options
from support.documents import load_data
from support.serving import serve

BEARER = {"type": "http", "scheme": "bearer"}
BASIC = {"type": "http", "scheme": "basic"}
OK = {"200": {"description": "Done"}}


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    query: dict
    cookies: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Site:
    """A route takes a Seen, and returns a Response, a status, or data to send as JSON."""

    routes: dict
    url: str = ""
    seen: list = field(default_factory=list)

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        parts = dict(request.headers), dict(request.query_params), request.cookies
        seen = Seen(request.method, scope["path"], *parts, await request.body())
        self.seen.append(seen)
        answer = self.routes.get(seen.path, lambda seen: 404)(seen)
        if isinstance(answer, int):
            answer = JSONResponse({"status": answer}, answer)
        elif not isinstance(answer, Response):
            answer = JSONResponse(answer)
        await answer(scope, receive, send)

    def paths(self):
        return [seen.path for seen in self.seen]


@contextmanager
def site(routes, **uvicorn):
    app = Site(routes)
    with serve(app, lifespan="off", **uvicorn) as app.url:
        yield app


def guarded(header, value):
    return lambda seen: 200 if seen.headers.get(header.lower()) == value else 401


def basic(name, password):
    return "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()


def jwt(**claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJIUzI1NiJ9.{payload}.c2lnbmF0dXJl"


def takes(*required, media_type="application/json", **others):
    """A POST whose body has these required strings, and these other schemas."""
    properties = {name: {"type": "string"} for name in required} | others
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"post": {"requestBody": {"content": {media_type: {"schema": schema}}}, "responses": OK}}


def document(scheme=None, paths=None):
    """`GET /me` needs the scheme."""
    me = {"responses": OK, "security": [{"main": []}] if scheme else []}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Club", "version": "1"},
        "paths": {"/me": {"get": me}, **(paths or {})},
        "components": {"securitySchemes": {"main": scheme} if scheme else {}},
    }


def api(scheme=None, paths=None):
    return load_data(document(scheme, paths))


def options(url, **settings):
    return build_options(parse_settings({"url": url, **settings}, str), "run")
