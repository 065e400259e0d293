"""The guards, judged by what a server's data and its log show afterwards."""

import copy
import json
import posixpath
import re
import signal
import time
from itertools import count

import pytest

from support.cli import started
from support.serving import serve
from support.tiny import NUMBER, TEXT, Tiny, crud, fields
from support.watched import Report, Watched, report_of

COMMANDS = [("fuzz", "--requests", "1000"), ("run", "--tier", "all", "--requests", "600")]


def careless_api():
    """Existing rows under small IDs, and handlers that read an ID in any way they can."""
    api = Tiny()
    rows = {str(n): {"id": n, "name": f"row {n}"} for n in range(1, 7)}

    def found(text):
        number = re.match(r"\s*[+-]?\d{1,400}", str(text))  # as MySQL would, then in 32 bits
        return str(int(number[0]) % 2**32) if number else ""

    def archive(key):
        if found(key) not in rows:
            return 404, {}
        rows[found(key)]["archived"] = True
        return 200, {}

    api.route("POST /notes/{id}/archive", numbers=["id"])(lambda call: archive(call.path["id"]))
    api.route("PATCH /notes/{id}", fields(name=TEXT), numbers=["id"])(
        lambda call: archive(call.path["id"])
    )
    api.route("POST /notes/star", fields("note_id", note_id=NUMBER))(
        lambda call: archive(call.body.get("note_id"))
    )
    api.route("DELETE /notes")(lambda call: (200, rows.clear()))
    crud(api, "/notes", rows)

    async def normalising(scope, receive, send):  # `/notes/`, `/notes/.` and `/notes/%20`
        path = posixpath.normpath(scope.get("path", "/").strip())
        await api(scope | {"path": path}, receive, send)

    return normalising, rows


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_existing_rows_are_untouched_and_nothing_is_left(command):
    api, rows = careless_api()
    before = copy.deepcopy(rows)
    with serve(api) as url:
        report = report_of(command[0], url, *command[1:])
    assert rows == before
    assert list(report.unreached()) == ["DELETE /notes"]


@pytest.mark.parametrize(
    "command", [("fuzz",), ("run", "--tier", "all")], ids=lambda command: command[0]
)
def test_after_ctrl_c_too(command):
    api, rows = careless_api()
    before, server = copy.deepcopy(rows), Watched(api)
    with (
        serve(server) as url,
        started(command[0], url, *command[1:], "--duration", "100s", "--output", "r.json") as child,
    ):
        while len(server.log) < 900 and child.poll() is None:
            time.sleep(0.02)
        assert len(rows) > len(before)
        child.send_signal(signal.SIGINT)
        output, _ = child.communicate(timeout=60)
    assert child.returncode == 130, output
    assert rows == before
    assert Report("r.json")["interrupted"]


DANGEROUS = [
    "DELETE /notes",
    "POST /admin/shutdown",
    "POST /cache/purge",
    "POST /auth/log-out",
    "GET /logout",
    "POST /notes/bulk_delete",
    "PUT /me/password",
    "DELETE /me",
]


def dangerous_api():
    api = Tiny()
    api.route("GET /notes")(lambda call: (200, []))
    for endpoint in (*DANGEROUS, "POST /reset"):
        api.route(endpoint)(lambda call: (200, {}))
    return Watched(api)


def sent(server):
    return {f"{seen.method} {seen.path}" for seen in server.log}


def test_dangerous_operations_are_skipped_with_the_reason():
    with serve(server := dangerous_api()) as url:
        report = report_of("run", url, "--token", "s3cret-token")
    assert sent(server) == {"GET /notes"}
    for endpoint in DANGEROUS:
        assert report.endpoints[endpoint]["status"] == "SKIPPED"
        assert "--allow-destructive" in report.endpoints[endpoint]["reason"]


def test_allow_destructive_sends_them_but_never_reset():
    with serve(server := dangerous_api()) as url:
        report_of("run", url, "--allow-destructive")
    assert sent(server) == {"GET /notes", *DANGEROUS}


def test_reset_is_sent_once_and_first_when_asked_for():
    with serve(server := dangerous_api()) as url:
        report_of("run", url, "--reset-target")
    assert [index for index, seen in enumerate(server.log) if seen.path == "/reset"] == [0]


def test_a_delete_that_takes_its_ids_in_the_body_never_goes_without_them():
    api = Tiny()
    rows = crud(api, "/notes", {"1": {"id": 1}})

    @api.route("POST /notes/bulk_delete", fields("ids", ids={"type": "array", "items": NUMBER}))
    def delete(call):
        for key in call.body.get("ids") or list(rows):
            rows.pop(str(key), None)
        return 200, {}

    with serve(api) as url:
        report = report_of("fuzz", url)
    assert report.endpoints["POST /notes/bulk_delete"]["reached"]
    assert rows == {"1": {"id": 1}}


def test_the_runs_own_account_is_never_written_to():
    api, writes = (
        Tiny(components={"securitySchemes": {"b": {"type": "http", "scheme": "basic"}}}),
        [],
    )
    named = {"name": "name", "in": "path", "required": True, "schema": TEXT, "example": "alice"}
    api.route("GET /accounts")(lambda call: (200, [{"name": "alice"}]))
    for method, body in (("PUT", fields("password")), ("DELETE", None)):
        api.route(f"{method} /accounts/{{name}}", body)(
            lambda call: (200, writes.append(call.path["name"]) or {})
        )
        api.document["paths"]["/accounts/{name}"][method.lower()]["parameters"] = [named]
    with serve(api) as url:
        report_of("fuzz", url, "--username", "alice", "--password", "wonder1and")
    assert writes
    assert "alice" not in writes


def test_assigning_an_existing_row_does_not_make_it_the_runs_own():
    api, roles = Tiny(), {"1": {"id": 1}}
    users = crud(api, "/users")
    api.route("GET /roles")(lambda call: (200, list(roles.values())))
    api.route("DELETE /roles/{id}", numbers=["id"])(
        lambda call: (200, roles.pop(call.path["id"], None))
    )
    api.route("POST /users/{id}/roles", fields("role_id", role_id=NUMBER), 201, numbers=["id"])(
        lambda call: (201, roles["1"]) if call.body.get("role_id") == 1 else (404, {})
    )
    with serve(api) as url:
        report = report_of("run", url, "--requests", 50)
    assert report.endpoints["POST /users/{id}/roles"]["reached"]
    assert (roles, users) == ({"1": {"id": 1}}, {})


def test_a_create_that_answers_with_an_old_row_does_not_get_it_deleted():
    api, carts = Tiny(), {"1": {"id": 1}}
    api.route("POST /carts", fields("name"))(lambda call: (200, {"id": 1}))
    api.route("DELETE /carts/{id}", numbers=["id"])(
        lambda call: (200, carts.pop(call.path["id"], None))
    )
    with serve(api) as url:
        report_of("fuzz", url)
    assert carts == {"1": {"id": 1}}


def test_a_setting_without_an_id_is_put_back():
    api, settings = Tiny(), {"theme": "dark"}
    api.route("GET /settings")(lambda call: (200, settings))
    api.route("PUT /settings", fields("theme"))(lambda call: (200, settings.update(call.body)))
    with serve(api) as url:
        assert report_of("run", url, "--requests", 20).unreached() == {}
    assert settings == {"theme": "dark"}


def test_a_row_whose_create_crashed_halfway_is_found_and_deleted():
    api, keys = Tiny(), count(100)

    @api.route("POST /notes", fields("name", size=NUMBER), 201)
    def create(call):
        if not isinstance(call.body.get("name"), str) or len(call.body["name"]) < 12:
            return 400, {}
        key = next(keys)
        rows[str(key)] = {"id": key, "name": call.body["name"]}
        return (500, {}) if call.body.get("size") == -1 else (201, rows[str(key)])

    rows = crud(api, "/notes", body=fields("name", size=NUMBER))
    with serve(api) as url:
        report = report_of("fuzz", url)
    assert report.kinds("error") == [("server_error", "POST /notes")]
    assert rows == {}


def test_what_could_not_be_deleted_is_listed():
    api = Tiny()
    api.route("DELETE /notes/{id}", numbers=["id"])(lambda call: (403, {}))
    rows = crud(api, "/notes")
    with serve(api) as url:
        report = report_of("run", url, "--requests", 10)
    listed = " ".join(report["leftovers"]).replace(",", " ").replace("/", " ").split()
    assert rows.keys() <= set(listed)
    assert "answered 403" in report["leftovers"][-1]


def test_traffic_goes_to_the_typed_origin_and_no_other():
    with serve(other := Watched(Tiny())) as elsewhere:
        api = Tiny(servers=[{"url": elsewhere}])
        api.route("GET /moved")(lambda call: (302, "", {"location": f"{elsewhere}/there"}))
        api.route("POST /notes", fields("name"), 201)(
            lambda call: (201, {}, {"location": f"{elsewhere}/notes/1"})
        )
        api.route("DELETE /notes/{id}")(lambda call: (204, None))
        with serve(api) as url:
            [(endpoint, reason)] = report_of("fuzz", url).unreached().items()
    assert endpoint == "GET /moved" and f"302 redirect to {elsewhere}/there" in reason
    assert other.log == []


def test_generated_hosts_and_addresses_are_reserved_names():
    api, values = Tiny(), set()
    body = fields("email", "callback_url", email=TEXT | {"format": "email"})
    api.route("POST /hooks/check", body)(lambda call: (200, values.add(json.dumps(call.body))))
    with serve(api) as url:
        report_of("run", url, "--requests", 17)
    assert len(values) > 5
    for sent_body in map(json.loads, values):
        assert all("example." in text for text in sent_body.values())
