"""What counts as a success, and what rests on it: reach, percentiles and an endpoint's status."""

import asyncio
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.serving import serve
from support.tiny import TEXT, Tiny, crud, fields
from support.watched import Watched, report_of

HTML = {"content-type": "text/html"}
PAGE = 200, "<html><h1>Down for maintenance</h1></html>", HTML
TO_LOGIN = 302, "", {"location": "/login?next=secret-place"}


def gives(media_type, schema=TEXT):
    return {"200": {"description": "", "content": {media_type: {"schema": schema}}}}


DATA = gives("application/json", fields("a"))


def one(handler, **operation):
    api = Tiny()
    api.route("GET /a", **operation)(handler)
    return api


def run(api, *flags, command="run"):
    with serve(api) as url:
        return report_of(command, url, *flags)


def every(nth, answer, usual=(200, {"a": "b"})):
    calls = count(1)
    return lambda call: usual if next(calls) % nth else answer


@pytest.mark.parametrize("command", ["run", "fuzz"])
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (TO_LOGIN, "302 redirect to /login;"),
        ((308, "", {"location": "https://api.example/a"}), "redirect to https://api.example/a"),
        (PAGE, "200 with a page or an error in place of its data"),
        ((200, "Down for maintenance"), "200 with a page or an error in place of its data"),
    ],
)
def test_a_redirect_or_a_page_reaches_nothing(command, answer, words):
    report = run(one(lambda call: answer, responses=DATA), "--requests", 20, command=command)
    result = report.endpoints["GET /a"]
    assert (result["status"], result["reached"], report.result.code) == ("UNREACHED", False, 1)
    assert words in result["reason"]
    assert "0 of 1 operation tested" in report.result.out


@pytest.mark.parametrize(
    ("answer", "responses"),
    [
        (TO_LOGIN, {"302": {"description": ""}}),
        (TO_LOGIN, {"3XX": {"description": ""}}),
        (PAGE, gives("text/html")),
        (PAGE, {"200": {"description": ""}}),
        ((200, '{"a": "b"}', HTML), DATA),
        ((200, "pong", HTML), gives("text/plain")),
        ((204, ""), DATA),
    ],
)
def test_what_the_document_allows_or_a_framework_mislabels_succeeds(answer, responses):
    result = run(one(lambda call: answer, responses=responses)).endpoints["GET /a"]
    assert (result["status"], result["success_pct"], result["sample_size"]) == ("PASSED", 100, 100)


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ((429, {}), "429"),
        ((404, {}), "404"),
        (TO_LOGIN, "302 redirect to /login"),
        (PAGE, "200 with a page or an error in place of its data"),
    ],
)
def test_an_endpoint_that_succeeds_too_seldom_fails_and_says_how(answer, name):
    report = run(one(every(2, answer)), "--junit", "junit.xml")
    result = report.endpoints["GET /a"]
    assert (result["status"], result["success_pct"], report.result.code) == ("FAILED", 50, 1)
    assert (result["unsuccessful"], result["sample_size"]) == ({name: 50}, 50)
    assert result["reason"] == f"50% of 100 happy requests succeeded, below 90%: 50 got {name}"
    failure = ElementTree.parse("junit.xml").find(".//testcase[@name='GET /a']/failure")
    assert failure.get("message") == result["reason"]


def test_min_success_is_set_for_the_suite_or_for_one_endpoint():
    api = one(every(2, (409, {})))
    api.route("GET /b")(every(2, (409, {})))
    assert run(api, "--min-success", "40%").result.code == 0
    Path("rubric.toml").write_text('[endpoints."GET /a"]\nmin_success = "40%"\n')
    report = run(api)
    assert [entry["status"] for entry in report["endpoints"]] == ["PASSED", "FAILED"]
    assert report.endpoints["GET /a"]["thresholds"]["min_success_pct"] == 40


def test_quick_refusals_do_not_flatter_the_percentiles():
    calls = count()

    async def handler(call):
        if next(calls) % 4:
            return 409, {}
        await asyncio.sleep(0.05)
        return 200, {}

    assert run(one(handler), "--min-success", 0).endpoints["GET /a"]["p50_ms"] >= 49


def respelling(app, status, location):
    """Serves each route under the other spelling, and redirects the documented one there."""

    async def moved(scope, receive, send):
        path = scope.get("path", "/openapi.json")
        if path == "/openapi.json" or path.endswith("/"):
            await app(scope | {"path": path.removesuffix("/")}, receive, send)
            return
        headers = [(b"location", location.format(path=path).encode())]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body"})

    return Watched(moved)


@pytest.mark.parametrize("status", [301, 307, 308])
def test_a_redirect_that_adds_a_slash_is_adopted_in_set_up(status):
    api = Tiny()
    rows = crud(api, "/notes")
    api.route("GET /broken")(lambda call: (500, {}))
    server = respelling(api, status, "{path}/")
    report = run(server)
    assert (report["summary"]["passed"], report["summary"]["failed"], rows) == (5, 1, {})
    assert sum(entry["status_3xx"] for entry in report["endpoints"]) == 0
    assert "/broken/" in report.findings("error")[0]["curl"]
    assert report.requests() == len(server.log)


def test_a_slash_on_another_origin_is_named_and_not_followed():
    elsewhere = Watched(Tiny())
    with serve(elsewhere) as other:
        server = respelling(one(lambda call: (200, {})), 307, other + "{path}/")
        report = run(server)
    assert f"307 redirect to {other}/a/" in report.unreached()["GET /a"]
    assert (elsewhere.log, server.sent("GET", "/a/")) == ([], [])


@pytest.mark.parametrize("description", ["Not logged in", ""])
def test_a_declared_redirect_to_the_login_is_no_success_beside_data(description):
    api = one(lambda call: TO_LOGIN, responses=DATA | {"302": {"description": description}})
    report = run(api, "--requests", 20)
    assert (report.result.code, report.endpoints["GET /a"]["status"]) == (1, "UNREACHED")


@pytest.mark.parametrize(
    ("text", "status"),
    [("", "UNREACHED"), ("null", "PASSED"), ("Service is being upgraded", "UNREACHED")],
)
def test_a_read_that_is_declared_as_json_needs_json(text, status):
    report = run(one(lambda call: (200, text), responses=DATA), "--requests", 20)
    assert report.endpoints["GET /a"]["status"] == status


@pytest.mark.parametrize(
    ("text", "status"), [("OK", "PASSED"), ("", "PASSED"), ("Down for maintenance", "UNREACHED")]
)
def test_a_write_that_is_declared_as_json_may_give_a_bare_receipt(text, status):
    api = Tiny()
    api.route("POST /translate", fields("text"), responses=DATA)(lambda call: (200, text))
    assert run(api, "--requests", 20).endpoints["POST /translate"]["status"] == status
