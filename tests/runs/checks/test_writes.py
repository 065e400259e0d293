"""Writes that do too much or too little, and correct ones that look alike."""

import asyncio
import os
import subprocess
import time

import pytest

from support.cli import rubric
from support.serving import serve
from support.site import GONE, Site, checked, logic, users_file
from support.tiny import FLAG, NUMBER, TEXT, fields

LOGIN = ("--token", "token-of-first")
ITEM = "PUT /notes/{id}"
TAGS = {"type": "array", "items": TEXT}


def with_update(update, body=None, extra=None):
    """`update(row, body)` may return a refusal."""
    site, body = Site(), body or fields("title", size=NUMBER, pinned=FLAG)
    site.kind("/notes", body, extra=extra)
    names = body["properties"]

    def handler(call, row):
        if not all(isinstance(call.body.get(name), str) for name in body["required"]):
            return 422, {"error": "invalid"}
        site.sent = call.body
        return update(row, {k: v for k, v in call.body.items() if k in names}) or (200, row)

    site.reroute(ITEM, body, numbers=["id"])(site.on_row("PUT", handler))
    return site


def causes(site):
    report = checked(site, *LOGIN)
    return [(it["kind"], it["cause"]) for it in report.findings("error")]


def test_a_false_that_is_taken_for_absent_is_a_lost_write():
    site = with_update(
        lambda row, body: row.update({k: v for k, v in body.items() if v is not False})
    )
    assert causes(site) == [
        ("lost_write", "pinned was sent as false and got 200, but still reads true")
    ]


def test_normalised_clamped_and_counted_values_are_no_finding():
    def update(row, body):
        size = body.get("size")
        row["size"] = min(size, 20) // 5 * 5 if type(size) is int else 20
        row.update(title=body["title"].strip().upper(), pinned=bool(body.get("pinned")))
        row.update(version=row["version"] + 1, history=[*row["history"], "changed"])

    assert causes(with_update(update, extra={"version": 0, "history": [], "size": 20})) == []


def test_a_write_that_shows_a_moment_later_is_not_lost():
    def later(row, body):
        asyncio.get_running_loop().call_later(0.4, row.update, body)

    assert causes(with_update(later, fields("title"))) == []


def test_a_read_from_a_cache_is_not_a_lost_write():
    site, cache = with_update(lambda row, body: row.update(body), fields("title")), {}

    def read(call, row):
        return 200, cache.setdefault((row["id"], time.monotonic() // 3600), dict(row))

    site.reroute("GET /notes/{id}", numbers=["id"])(site.on_row("GET", read))
    assert causes(site) == []


def test_a_field_that_the_document_calls_ignored_is_not_lost():
    body = fields("title", code=TEXT | {"description": "Ignored on update."})
    assert causes(with_update(lambda row, body: row.update(title=body["title"]), body)) == []


def test_a_put_that_appends_is_not_idempotent():
    def update(row, body):
        tags = body.get("tags") if isinstance(body.get("tags"), list) else []
        row.update(title=body["title"], tags=[*(row["tags"] or []), *tags])

    site = with_update(update, fields("title", tags=TAGS))
    assert logic(checked(site, *LOGIN)) == [("not_idempotent", ITEM)]


def test_a_refused_create_that_leaves_its_row_is_found_and_the_row_deleted():
    site, body = Site(), fields("title", "size", size=NUMBER)
    rows = site.kind("/notes", body)

    @site.reroute("POST /notes", body, 201)
    def create(call):
        key = next(site.numbers)
        rows[key] = {
            "title": call.body.get("title"),
            "size": call.body.get("size"),
            "id": key,
            "owner": call.user,
        }
        return (
            (422, {"error": "size is negative"})
            if call.body.get("size") == -1
            else (201, rows[key])
        )

    before = site.state()
    with serve(site) as url:
        report = checked(site, *LOGIN, url=url)
        assert logic(report) == [("failed_write_applied", "POST /notes")]
        assert "1 reproduced" in rubric("replay", report.path, *LOGIN).out
    assert site.state() == before


@pytest.mark.parametrize("method", ["POST", "PUT"])
def test_an_owner_that_a_client_can_set_is_found_and_the_row_deleted_by_its_new_owner(method):
    site = Site()
    rows = site.kind("/notes")

    def store(call, row):
        owner = call.body.get("owner")
        row.update(
            title=call.body.get("title"),
            owner=owner if owner in ("first", "second") else row["owner"],
        )
        return row

    def create(call):
        key = next(site.numbers)
        return 201, store(call, rows.setdefault(key, {"id": key, "owner": call.user}))

    if method == "POST":
        site.reroute("POST /notes", fields("title"), 201)(create)
    else:
        update = site.on_row("PUT", lambda call, row: (200, store(call, row)))
        site.reroute(ITEM, fields("title"), numbers=["id"])(update)
    before = site.state()
    with serve(site) as url:
        report = checked(site, "--users", users_file(), url=url)
        assert logic(report) == [("mass_assignment", "POST /notes" if method == "POST" else ITEM)]
        assert "1 reproduced" in rubric("replay", report.path, "--users", "users.csv").out
        tokens = {
            "RUBRIC_AUTH_TOKEN": "token-of-first",
            "RUBRIC_AUTH_TOKEN_USER_2": "token-of-second",
        }
        command = ["sh", "-c", report.findings("error")[0]["curl"]]
        pasted = subprocess.run(command, env=os.environ | tokens, capture_output=True, text=True)
        assert '"owner": "second"' in pasted.stdout
    assert site.state() == before


@pytest.mark.parametrize("is_locked", [True, False])
def test_a_balance_that_can_be_spent_twice_at_once_is_a_race(is_locked):
    site = Site()
    rows = site.kind("/wallets", extra={"balance": 5000})
    amount = fields("amount", amount=NUMBER | {"minimum": 1})

    @site.route("POST /wallets/{id}/withdraw", amount, numbers=["id"])
    async def withdraw(call):
        row, amount = rows.get(int(call.path["id"])), call.body.get("amount")
        if row is None:
            return GONE
        if type(amount) is not int or not 0 < amount <= row["balance"]:
            return 409, {"error": "not enough"}
        if not is_locked:
            await asyncio.sleep(0.02)
        row["balance"] -= amount
        return 200, row

    found = [] if is_locked else [("race", "POST /wallets/{id}/withdraw")]
    assert logic(checked(site, *LOGIN)) == found
