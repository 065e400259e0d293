"""`rubric try`, `--wait`, and choosing by tag."""

import shlex
import socket
import threading
from contextlib import ExitStack

import httpx
import pytest

from rubric.sample_api import create_app
from support.cli import rubric
from support.serving import serve
from support.signed import rules_api
from support.tiny import Tiny, crud
from support.watched import Watched, report_of

ORDERS = "POST /users/{user_id}/orders"


def rows_at(url):
    return [httpx.get(url + path).json() for path in ("/users", "/products")]


def test_it_shows_the_parents_and_where_each_value_came_from_and_cleans_up():
    with serve(create_app()) as url:
        before, result = rows_at(url), rubric("try", url, ORDERS)
        assert (result.code, rows_at(url)) == (0, before)
    text = " ".join(result.out.split())
    for words in (
        f"3. {ORDERS}",
        "the id of the user, from step",
        "made unique",
        "< 201",
        "Clean-up DELETE",
    ):
        assert words in text


@pytest.mark.parametrize("operation", [ORDERS, "DELETE /products/7", "get /users/{user_id}/orders"])
def test_a_dry_run_sends_no_write(operation):
    with serve(watched := Watched(create_app())) as url:
        result = rubric("try", url, operation, "--dry-run")
    assert result.code == 0 and {seen.method for seen in watched.log} == {"GET"}
    assert ("< 200" if operation[0] == "g" else "the key that step 1 would give") in result.out


def test_it_is_the_next_step_of_an_unreached_line():
    with serve(rules_api()[0]) as url:
        shown = report_of("run", url, "--include", "^POST").result.out
        [command] = [line.partition("Next: ")[2] for line in shown.splitlines() if "Next: " in line]
        result = rubric(*shlex.split(command)[1:])
    assert result.code == 1 and '< {"error": "no"}' in result.out and "FAILED" in result.out


def test_an_unknown_or_guarded_operation_is_not_sent():
    with serve(watched := Watched(create_app())) as url:
        assert "The nearest: POST /users" in rubric("try", url, "POST /user").err
        assert "POST /reset is not sent" in rubric("try", url, "POST /reset").err
        assert "No operation was given" in rubric("try", url).err
    assert not watched.sent("POST")


def test_a_server_that_is_starting_is_waited_for():
    api, turns = Tiny(), iter([503, 502])
    api.route("GET /a")(lambda call: (200, {}))

    async def app(scope, receive, send):
        if scope["type"] == "http" and (status := next(turns, None)):
            await send({"type": "http.response.start", "status": status})
            return await send({"type": "http.response.body"})
        return await api(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    early = rubric("run", url, "--wait", "0.3s")
    assert early.code == 2 and "not up after 0.30 s" in early.err and "refused" in early.err
    with ExitStack() as stack:
        starter = threading.Timer(0.4, lambda: stack.enter_context(serve(app, port=port)))
        starter.start()
        assert report_of("run", url, "--wait", "60s").result.code == 0
        starter.join()


def test_tags_choose_and_an_excluded_one_is_never_sent():
    api = Tiny()
    for name in ("pets", "bills"):
        crud(api, f"/{name}")
    for path, methods in api.document["paths"].items():
        for method, operation in methods.items():
            operation["tags"] = [path.split("/")[1].title(), *["risky"] * (method == "put")]
    with serve(watched := Watched(api)) as url:
        report = report_of("run", url, "--tag", "pets", "--exclude-tag", "risky")
        mistyped = rubric("run", url, "--exclude-tag", "riksy")
    assert len(report.endpoints) == 4 and all("/pets" in name for name in report.endpoints)
    assert not watched.sent("PUT") and not watched.sent("POST", "/bills")
    assert mistyped.code == 2 and "Did you mean 'risky'?" in mistyped.err
