"""A hotel's API, with what only knowledge of the world finds: a riddle, and a rare crash."""

import itertools
import json
from contextlib import contextmanager
from pathlib import Path

from support.cli import rubric
from support.raw_server import raw_server, response

LOGIN = "planted-login-0123456789"
CRASHING_GUEST = "Prince"  # has no surname
OLD_BOOKING = {"id": 1, "reference": "SUITE-1", "guest": "The Duke", "nights": 2, "total": 200}
SECRETS = {
    "user": {"mail": "planted@example.org", "api_key": "planted-nested"},
    "url": "https://pay.example/?access_token=planted-in-url",
    "seen": "eyJhbGciOiJIUzI1NiJ9.planted.signature",
}


def _object(required, **properties):
    return {"type": "object", "required": required.split(), "properties": properties}


def _takes(schema):
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _gives(status, schema):
    content = {"application/json": {"schema": schema}}
    return {"responses": {status: {"content": content}, "default": {"description": "Refused"}}}


TEXT, NUMBER = {"type": "string", "minLength": 1, "maxLength": 40}, {"type": "integer"}
STAY = {"guest": TEXT, "nights": {"type": "integer", "minimum": 1, "maximum": 400}}
BOOKING = _object("id", id=NUMBER, reference=TEXT, total=NUMBER, **STAY)
ID = [{"name": "booking_id", "in": "path", "required": True, "schema": NUMBER}]
URL = {"type": "string", "format": "uri"}
NEW = _object("guest nights", **STAY, coupon=TEXT, password=TEXT, callback=URL)
DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Hotel", "version": "1"},
    "paths": {
        "/health": {"get": _gives("200", {})},
        "/quotes": {"post": _takes(_object("city", city=TEXT)) | _gives("200", {})},
        "/bookings": {"post": _takes(NEW) | _gives("201", BOOKING)},
        "/bookings/{booking_id}": {
            "parameters": ID,
            "get": _gives("200", BOOKING),
            "delete": _gives("200", {}),
        },
        "/bookings/cancel": {
            "post": _takes(_object("booking_id", booking_id=NUMBER, reference=TEXT, note=TEXT))
            | _gives("200", {})
        },
        "/shutdown": {"post": _takes(_object("when", when=TEXT)) | _gives("200", {})},
    },
}


class Hotel:
    """A handler for `raw_server`. A booking with a coupon has the wrong total."""

    def __init__(self):
        self.bookings = {1: dict(OLD_BOOKING)}
        self._ids = itertools.count(2)

    def __call__(self, seen):
        path = seen.target.partition("?")[0]
        if seen.method == "POST":
            try:
                body = json.loads(seen.body)
            except (ValueError, RecursionError):
                body = None
            if not isinstance(body, dict):
                return response(400, {"detail": "Send an object"})
            actions = {
                "/quotes": self.quote,
                "/bookings": self.book,
                "/bookings/cancel": self.cancel,
            }
            return actions[path](body, seen) if path in actions else response(200)
        if path in ("/openapi.json", "/health"):
            return response(200, DOCUMENT if path == "/openapi.json" else {"up": True})
        key = path.removeprefix("/bookings/")
        booking = next((it for it in self.bookings.values() if str(it["id"]) == key), None)
        if booking and seen.method == "DELETE":
            del self.bookings[booking["id"]]
        return response(200, booking) if booking else response(404, {"detail": "No such booking"})

    def quote(self, body, seen):
        if body.get("city") == "Turin":
            return response(200, {"price": 100})
        detail = "We are only in the capital of Piedmont"
        return response(422, {"detail": detail, "by": _login(seen), **SECRETS})

    def book(self, body, seen):
        guest, nights = body.get("guest"), body.get("nights")
        if not (isinstance(guest, str) and type(nights) is int and 1 <= nights <= 400):
            return response(422, {"detail": "Send a guest and the nights"})
        if guest.startswith(CRASHING_GUEST):
            return response(500, {"error": "IndexError", "by": _login(seen), **SECRETS})
        key, total = next(self._ids), 100 * (-1 if "coupon" in body else nights)
        self.bookings[key] = {
            "id": key,
            "reference": f"ROOM-{key}",
            "nights": nights,
            "total": total,
        }
        return response(201, self.bookings[key])

    def cancel(self, body, seen):
        for booking in self.bookings.values():
            if (
                body.get("booking_id") == booking["id"]
                or body.get("reference") == booking["reference"]
            ):
                booking["cancelled"] = True
        return response(200)


def _login(seen):
    return seen.headers.get("x-member", "")


@contextmanager
def hotel():
    handler = Hotel()
    with raw_server(handler) as server:
        server.bookings = handler.bookings
        yield server


def run_on(server, command, *arguments):
    """The command's result, with its JSON report as `report`."""
    Path("report.json").unlink(missing_ok=True)
    limits = ("--p95-threshold", 60_000) if command == "run" else ()
    common = ("-H", f"X-Member: {LOGIN}", "--seed", 1, "--output", "report.json")
    result = rubric(command, server.url, *common, *limits, *arguments)
    assert result.code in (0, 1), result.text
    result.report = json.loads(Path("report.json").read_text(encoding="utf-8"))
    result.endpoints = {it["endpoint"]: it for it in result.report["endpoints"]}
    return result
