"""A session that Rubric obtained is kept alive through a run, and its login is not worn out."""

from itertools import count

import pytest

from support.serving import serve
from support.tiny import Tiny, fields
from support.watched import Watched, report_of

LOGIN = ("--username", "bob", "--password", "hunter2pass")


def shop(refusal, lasts):
    """The first session ends after `lasts` requests. With none, every session is refused then."""
    api = Tiny(components={"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}})
    sessions, calls = count(1), count(1)

    @api.route("POST /login", fields("username", "password"))
    def login(call):
        if call.body != {"username": "bob", "password": "hunter2pass"}:
            return 401, {"error": "wrong"}
        return 200, {"access_token": f"session-{next(sessions)}"}

    @api.route("GET /items", security=[{"token": []}])
    def items(call):
        is_first = call.headers.get("authorization") == "Bearer session-1"
        is_over = next(calls) > (lasts or 50) and (is_first or not lasts)
        return refusal if is_over or "authorization" not in call.headers else (200, [])

    return Watched(api)


def run(api):
    load = ("--duration", "2.5s", "--rate", 100, "--min-success", "50%")
    with serve(api) as url:
        return report_of("run", url, *LOGIN, *load)


@pytest.mark.parametrize("refusal", [(401, {}), (403, {}), (302, "", {"location": "/login"})])
def test_a_lapsed_session_is_renewed_however_the_server_says_so(refusal):
    api = shop(refusal, lasts=50)
    report = run(api)
    assert (report.result.code, api.sent("GET", "/items")[-1].status) == (0, 200)
    assert [seen.status for seen in api.sent("POST")].count(200) == 2


def test_a_403_that_a_new_session_does_not_cure_is_no_reason_to_log_in_again_and_again():
    api = shop((403, {}), lasts=0)
    report = run(api)
    assert (report.result.code, report.endpoints["GET /items"]["status"]) == (1, "FAILED")
    assert [seen.status for seen in api.sent("POST")].count(200) == 2


def test_failed_logins_are_not_sent_as_load():
    api = shop((401, {}), lasts=10**6)
    login = run(api).endpoints["POST /login"]
    assert (login["status"], login["requests"]) == ("SKIPPED", 0)
    assert len(api.sent("POST")) < 20
