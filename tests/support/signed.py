"""An API whose writes need an HMAC signature, and a create whose body no schema hints at."""

import hmac
import itertools
import time
from pathlib import Path

from .tiny import Tiny, fields

HOOKS = """\
import hmac, time
from rubric import hooks

@hooks.before("^(POST|PUT|DELETE) ")
def sign(request: hooks.Request) -> None:
    request.headers["X-Time"] = now = str(time.time_ns())
    text = f"{request.method} {request.target} {now} ".encode() + request.body
    request.headers["X-Signature"] = hmac.new(b"the key", text, "sha256").hexdigest()
"""
CURL = """\
# how we make a rule
curl -sS -X POST "$API/rules" \\
  -H 'Authorization: Bearer recorded-token-1234' -H 'X-Signature: 0ld51gnature' \\
  -H 'Content-Type: application/json' \\
  -d '{"name": "night", "spec": {"when": "load>=3/5m", "then": ["page"]}}' | jq .
"""


def write(name, text):
    Path(name).write_text(text)
    return name


class Signed:
    """Also refuses a signature that it has seen before."""

    def __init__(self, app):
        self.app, self.used, self.refused = app, set(), 0

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self.app(scope, receive, send)
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body")
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        target = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]])).decode()
        text = f"{scope['method']} {target} {headers.get('x-time')} ".encode() + body
        signature = hmac.new(b"the key", text, "sha256").hexdigest()
        if headers.get("x-signature") != signature or signature in self.used:
            self.refused += 1
            await send({"type": "http.response.start", "status": 401, "headers": []})
            return await send({"type": "http.response.body", "body": b"bad signature"})
        self.used.add(signature)

        async def again():
            return {"type": "http.request", "body": body}

        return await self.app(scope, again, send)


def rules_api():
    """Returns the application and its rows."""
    api, keys = Tiny(), itertools.count(3)
    spec = {"when": "load>=1/5m", "then": ["page"]}
    rows = {str(n): {"id": n, "name": name, "spec": spec} for n, name in ((1, "day"), (2, "night"))}
    api.route("GET /rules")(lambda call: (200, list(rows.values())[:50]))

    @api.route("POST /rules", {"type": "object"}, 201)
    def create(call):
        given = call.body.get("spec")
        if not isinstance(given, dict) or not str(given.get("when")).startswith("load>="):
            return 400, {"error": "no"}
        key = next(keys)
        rows[str(key)] = {"id": key, "name": str(call.body.get("name")), "spec": given}
        return 201, rows[str(key)]

    def on_row(endpoint, handle, body=None, status=200):
        @api.route(endpoint, body, status, numbers=["id"])
        def handler(call):
            row = rows.get(call.path["id"])
            return (status, handle(row, call)) if row else (404, {"error": "no such rule"})

    on_row("GET /rules/{id}", lambda row, call: row)
    on_row(
        "PUT /rules/{id}",
        lambda row, call: row.update(name=call.body["name"][:200], at=time.time()) or row,
        fields("name"),
    )
    on_row("DELETE /rules/{id}", lambda row, call: rows.pop(call.path["id"]), status=204)
    return api, rows
