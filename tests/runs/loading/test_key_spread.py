"""A load goes to many rows, and leaves the existing ones as they were."""

import copy
from collections import Counter

import pytest

from support.serving import serve
from support.shop import Shop, loaded, paged
from support.site import FORBIDDEN, GONE, Site, checked, query, users_file
from support.tiny import TEXT, Tiny, crud, fields
from support.watched import Watched, report_of

ONE = "GET /products/{id}"


def catalogue(rows, read):
    api = Tiny()
    paged(api, "/products", rows)
    api.route(ONE, numbers=["id"])(
        lambda call: read(rows[int(call.path["id"])]) if int(call.path["id"]) in rows else GONE
    )
    return api


def run(api, *flags):
    with serve(api) as url:
        return report_of("run", url, "--no-races", *flags)


@pytest.mark.parametrize("flags", [(), ("--requests", 300), ("--requests", 300, "--workers", 2)])
def test_each_read_goes_to_a_row_that_set_up_has_not_warmed(flags):
    shop = Shop(products=1000)
    result = loaded(shop, "", "--include", "/products/", *flags).endpoints[ONE]
    assert result["distinct_keys"] == result["requests"]
    assert sum(count == 1 for count in shop.read.values()) >= result["requests"]


def test_few_keys_bring_a_caution():
    report = loaded(Shop(products=3), "", "--include", "/products/")
    assert report.endpoints[ONE]["distinct_keys"] == 3
    assert "A cache may be all that was timed" in report.result.text


def test_listed_rows_that_cannot_be_read_are_left_out():
    rows = {n: {"id": n, "status": "live" if n % 4 else "draft"} for n in range(1, 401)}
    api = catalogue(rows, lambda row: (200, row) if row["status"] == "live" else FORBIDDEN)
    result = run(api, "--include", "/products/", "--requests", 200).endpoints[ONE]
    assert result["success_pct"] == 100
    assert result["distinct_keys"] > 150


def test_a_crash_on_some_existing_rows_is_blamed_on_a_key_that_brings_it_about():
    rows = {n: {"id": n} for n in range(1, 201)}
    api = catalogue(rows, lambda row: (500 if row["id"] == 77 else 200, row))
    [finding] = run(api, "--include", "/products/", "--requests", 400).findings("error")
    assert "/products/77" in finding["curl"]
    assert "77" in finding["cause"]


def test_children_are_read_under_their_own_parents():
    api = Tiny()
    paged(api, "/shelves", {n: {"id": n} for n in range(1, 31)})

    def books(call):
        return [{"id": int(call.path["shelf"]) * 100 + n} for n in range(5)]

    @api.route("GET /shelves/{shelf}/books/{id}", numbers=["shelf", "id"])
    def book(call):
        row = {"id": int(call.path["id"])}
        return (200, row) if row in books(call) else GONE

    api.route("GET /shelves/{shelf}/books", numbers=["shelf"])(lambda call: (200, books(call)))
    report = run(api, "--requests", 600)
    assert [it["distinct_keys"] for it in report["endpoints"][1:]] == [150, 30]
    assert report["suite_result"] == "SUITE PASSED"


@pytest.mark.parametrize("trace", [{"read": True}, {"views": 1}])
@pytest.mark.parametrize("can_make", [True, False])
def test_a_read_that_changes_its_row_is_kept_to_one(trace, can_make):
    api, blank = Tiny(), {"read": False, "views": 0}
    rows = {str(n): {"id": n, "name": f"n{n}", **blank} for n in range(1, 41)}
    before = copy.deepcopy(rows)
    crud(api, "/messages", rows)

    @api.reroute("GET /messages/{id}", numbers=["id"])
    def read(call):
        if (row := rows.get(call.path["id"])) is None:
            return GONE
        [(name, value)] = trace.items()
        row[name] = value is True or row.get(name, 0) + 1
        return 200, row

    report = run(api, "--include", "^GET" if not can_make else "^GET|^POST", "--requests", 200)
    assert report.endpoints["GET /messages/{id}"]["distinct_keys"] == 1
    assert sum(rows[key] != row for key, row in before.items()) <= 3  # as the census reads them
    assert any("changes the row that it reads" in text for text in report["warnings"])


def test_a_search_gets_words_that_its_rows_hold():
    api, asked = Tiny(), Counter()
    words = [a + b + c for a in "bcdfg" for b in "aeiou" for c in "lmnr"]
    rows = [{"id": n, "title": word} for n, word in enumerate(words)]

    @api.route("GET /titles", parameters=[query("q", TEXT)])
    def search(call):
        asked[call.query.get("q")] += 1
        return 200, [row for row in rows if call.query.get("q", "") in row["title"]]

    assert run(api, "--requests", 400)["endpoints"][0]["distinct_keys"] > 80
    assert len(asked.keys() & words) > 60


def test_updates_go_to_many_rows_of_the_runs_own():
    api = Tiny()
    rows = crud(api, "/notes", {"1": {"id": 1, "name": "kept"}})
    report = run(api, "--include", "^PUT", "--requests", 100)
    assert report["endpoints"][0]["distinct_keys"] == 50
    assert (rows, report["suite_result"]) == ({"1": {"id": 1, "name": "kept"}}, "SUITE PASSED")


def test_an_update_that_leaves_its_row_impossible_to_delete_is_kept_to_one():
    api = Tiny()
    rows = crud(api, "/notes")
    api.route("POST /notes/{id}/seal", numbers=["id"])(
        lambda call: (200, rows[call.path["id"]].update(sealed=True) or {})
    )
    api.reroute("DELETE /notes/{id}", status=204, numbers=["id"])(
        lambda call: (
            (409, {}) if rows[call.path["id"]].get("sealed") else (204, rows.pop(call.path["id"]))
        )
    )
    assert run(api, "--include", "seal", "--requests", 100)["endpoints"][0]["distinct_keys"] == 1
    assert len(rows) < 6


def test_each_user_loads_rows_of_their_own_and_keeps_their_settings():
    site = Site()
    site.kind("/notes")
    themes = site.tables["themes"] = {name: {"theme": f"{name}'s"} for name in site.accounts}
    site.route("GET /preferences")(lambda call: (200, themes[call.user]))
    site.route("PUT /preferences", fields("theme"))(
        lambda call: (200, themes[call.user].update(call.body) or themes[call.user])
    )
    watched = Watched(site)
    with serve(watched) as url:
        flags = "--users", users_file(), "--requests", 420, "--concurrency", 6, "--no-races"
        report = checked(site, *flags, command="run", url=url)
    assert {it["success_pct"] for it in report["endpoints"] if it["requests"]} == {100}
    for method in ("POST", "PUT", "DELETE"):
        good = (it for it in watched.sent(method, "/notes") if it.status < 300)
        senders = Counter(it.headers["authorization"] for it in good)
        assert len(senders) == 3
        assert min(senders.values()) > 10
