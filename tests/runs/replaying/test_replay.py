"""`replay` leaves what was there as it was, and says "fixed" only of what it could see."""

import copy
import json
from pathlib import Path

import pytest

from rubric.core.case import Inputs
from rubric.core.operation import Body, Operation, Parameter
from rubric.fuzzer.wire import encode
from rubric.fuzzer.wire.damage import DAMAGES
from rubric.fuzzer.wire.parsing import read_request
from support.cli import rubric
from support.serving import serve
from support.tiny import NUMBER, TEXT, Tiny, crud, fields
from support.watched import Watched, report_of

RELEASED = Path(__file__).parents[2] / "reports/format1/report.json"
CRASH, MISSING = (500, {"error": "boom"}), (404, {"error": "not found"})
PAGE = (200, "<html>Back soon</html>", {"content-type": "text/html"})
SERVER = Watched(Tiny())
FAR = 1_234_567_891
NAME, ID = {"name": "unique1", "escape": "json"}, {"name": "id1", "escape": "url"}


def step(endpoint, *target, body=None, media_type="application/json", **more):
    method, path = endpoint.split()
    request = {"method": method, "target": list(target) or [path]}
    if body is not None:
        pieces = body if isinstance(body, list) else [json.dumps(body)]
        request |= {"headers": {"Content-Type": [media_type]}, "body": pieces}
    return {"endpoint": endpoint, "request": request, **more}


def create(collection, key="id", rest="", **more):
    """As the release wrote it, with its guess at the key."""
    source = {"kind": "body", "keys": [key]}
    delete = {"method": "DELETE", "target": [f"{collection}/", {"name": "key0", "escape": "url"}]}
    usual = {
        "uniques": {"unique1": {"style": "lower"}},
        "captures": {"id1": source},
        "undo": {"request": delete, "keys": {"key0": source}, "statuses": [200, 201]},
    }
    return step(f"POST {collection}", body=['{"name":', NAME, rest + "}"], **usual | more)


def replay(api, steps, *flags, kind="server_error", was=500, **recipe):
    report = json.loads(RELEASED.read_text())
    response = {"status": was, "headers": {"content-type": "application/json"}, "body": ""}
    found = {"kind": kind, "endpoint": steps[-1]["endpoint"], "response": response}
    report["findings"] = [report["findings"][0] | found | {"replay": {"steps": steps, **recipe}}]
    Path("report.json").write_text(json.dumps(report))
    SERVER.app, SERVER.log = api, []
    result = rubric("replay", "report.json", "--url", SERVER.url, *flags)
    result.writes = [(seen.method, seen.path) for seen in SERVER.log if seen.method != "GET"]
    return result


@pytest.fixture(scope="module", autouse=True)
def one_server():
    with serve(SERVER) as SERVER.url:
        yield


def old(*keys, **more):
    return {str(key): {"id": key, "name": f"old {key}", **more} for key in keys}


@pytest.fixture(params=["document", "no document"])
def api(request):
    api = Tiny()
    if request.param == "no document":
        answer = api._answer

        async def without_document(scope, data):
            return MISSING if scope["path"] == "/openapi.json" else await answer(scope, data)

        api._answer = without_document
    return api


def test_its_rows_are_made_journaled_and_deleted(api):
    journals = []

    @api.route("POST /notes/{id}/pin", numbers=["id"])
    def pin(call):
        journals.extend(path.read_text() for path in Path(".rubric/journals").glob("*.jsonl"))
        return CRASH

    rows = crud(api, "/notes", old(1, 2))
    result = replay(api, [create("/notes"), step("POST /notes/{id}/pin", "/notes/", ID, "/pin")])
    assert (result.code, rows) == (1, old(1, 2)), result.text
    assert '"/notes/3"' in journals[0]
    assert not Path(".rubric/journals").exists()


def test_a_row_that_cannot_be_deleted_is_named_and_left_to_cleanup():
    api, refusals = Tiny(), [(503, {})]
    api.route("DELETE /notes/{id}", numbers=["id"])(
        lambda call: refusals[0] if refusals else (204, rows.pop(call.path["id"]))
    )
    rows = crud(api, "/notes", old(1))
    result = replay(api, [create("/notes"), step("GET /notes/{id}", "/notes/", ID)])
    assert "Left 1 note from POST /notes, because its DELETE answered 503: 2" in result.err
    assert "`rubric cleanup` tries again" in result.err


@pytest.mark.parametrize("then", ["GET", "PUT", "DELETE"])
def test_a_key_that_the_report_guessed_wrongly_harms_no_old_row(api, then):
    @api.route("POST /users", fields("name"))
    def add(call):
        key = max(map(int, rows)) + 1
        rows[str(key)] = {**call.body, "id": key}
        return 200, {"code": 200}

    rows = crud(api, "/users", old(199, 200), status=200)
    last = step(f"{then} /users/{{id}}", "/users/", ID, body={"name": ""})
    result = replay(api, [create("/users", "code"), last])
    assert rows == old(199, 200), result.text
    assert then == "GET" or (result.code, "was not sent" in result.out) == (2, True)


@pytest.mark.parametrize(
    "body",
    [
        ['{"name":"x","tag_ids":[1]}'],
        ['{"tag_ids":[1],"name":"x"}}'],
        ['\xef\xbb\xbf{"name":"x","tag_ids":[1]}'],
        ['{"name":"x","tag_ids":[', {"name": "id1", "escape": "json"}, ",1]}"],
    ],
    ids=["plain", "broken", "byte-order mark", "beside its own key"],
)
def test_an_existing_id_is_not_taken_for_the_replays_own(api, body):
    tags = crud(api, "/tags", old(1))
    posts = crud(api, "/posts", body=fields("name", tag_ids={"type": "array", "items": NUMBER}))
    result = replay(api, [create("/posts"), step("PUT /posts/{id}", "/posts/", ID, body=body)])
    assert result.writes == [("POST", "/posts"), ("DELETE", "/posts/1")]
    assert (result.code, tags, posts) == (2, old(1), {})
    assert "] could name an existing row" in result.out


@pytest.mark.parametrize(
    ("stored", "why"),
    [
        (step("PUT /settings", body={"theme": ""}), "setting"),
        (step("POST /theme", body={"theme": ""}), "setting"),
        (step("GET /notes/{id}/archive", "/notes/1/archive"), "named or described as a write"),
        (step("PATCH /notes", body={"name": ""}), "whole collection|every row|setting"),
        (step("DELETE /notes/{id}", "/notes/1"), "could name an existing row"),
    ],
    ids=lambda it: it["endpoint"] if isinstance(it, dict) else "",
)
def test_what_a_run_would_not_send_needs_allow_destructive(api, stored, why):
    sent = []
    for path in ("/settings", "/theme"):
        api.route(f"GET {path}")(lambda call: (200, {"theme": "dark"}))
    api.route(stored["endpoint"], fields(theme=TEXT) if "body" in stored["request"] else None)(
        lambda call: sent.append(call) or CRASH
    )
    crud(api, "/notes", old(1))
    result = replay(api, [stored])
    assert (result.code, sent) == (2, [])
    assert any(part in result.out for part in why.split("|")), result.out
    assert replay(api, [stored], "--allow-destructive").code == 1


def test_with_no_document_a_write_with_no_id_is_not_sent():
    result = replay(Tiny(), [step("POST /admin/smtp", body={"host": ""})])
    assert (result.code, result.writes, "give --spec" in result.out) == (2, [], True)


def test_a_step_is_judged_by_its_request_and_not_by_its_label(api):
    rows = crud(api, "/notes", old(1))
    stored = step("DELETE /notes/{id}", "/notes/1") | {"endpoint": "GET /notes/{id}"}
    assert (replay(api, [stored]).code, rows) == (2, old(1))


def test_a_recipe_that_lacks_a_step_cannot_tell():
    result = replay(Tiny(), [step("GET /notes/{id}", "/notes/", ID)])
    assert (result.code, "no step before" in result.out) == (2, True)


def test_a_create_may_name_an_existing_row_that_it_requires():
    api = Tiny()
    api.route("GET /regions")(lambda call: (200, list(old(1, 2).values())))
    api.route("POST /shops/{id}/open", numbers=["id"])(lambda call: CRASH)
    shops = crud(api, "/shops", body=fields("name", "region_id", region_id=NUMBER))
    steps = [create("/shops", rest=',"region_id":2')]
    result = replay(api, [*steps, step("POST /shops/{id}/open", "/shops/", ID, "/open")])
    assert (result.code, shops) == (1, {}), result.text


def test_a_create_that_resembles_an_old_row_is_sent_once_it_is_seen_to_add_one():
    api = Tiny()
    api.route("POST /notes/{id}/pin", numbers=["id"])(lambda call: CRASH)
    body = fields("name", "colour", colour={"enum": ["red", "blue"]})
    rows = crud(api, "/notes", old(1, colour="red"), body)
    steps = [create("/notes", rest=',"colour":"blue"')]
    last = step("POST /notes/{id}/pin", "/notes/", ID, "/pin")
    assert replay(api, [*steps, last]).code == 1
    red = create("/notes", rest=',"colour":"red"')
    assert replay(api, [red | {"inserts": [["colour"]]}, last]).code == 1
    assert rows == old(1, colour="red")


def test_a_key_that_no_read_shows_is_proved_by_a_second_create():
    api, rows = Tiny(), {}

    @api.route("POST /jobs", fields("name"), 201)
    def add(call):
        rows[key := str(len(rows) + 1)] = call.body
        return 201, {"id": int(key)}

    api.route("DELETE /jobs/{id}", numbers=["id"])(lambda call: (204, rows.pop(call.path["id"])))
    api.route("PUT /jobs/{id}", fields("name"), numbers=["id"])(lambda call: CRASH)
    result = replay(api, [create("/jobs"), step("PUT /jobs/{id}", "/jobs/", ID, body={"name": ""})])
    assert (result.code, rows) == (1, {}), result.text


def test_a_key_that_only_a_list_shows_is_found_again():
    api = Tiny()

    @api.route("POST /notes", fields("name"), 201)
    def add(call):
        key = max(map(int, rows)) + 1
        rows[str(key)] = {**call.body, "id": key}
        return 201, {}

    api.route("POST /notes/{id}/pin", numbers=["id"])(
        lambda call: CRASH if call.path["id"] in rows else MISSING
    )
    rows = crud(api, "/notes", old(1))
    with serve(api) as url:
        report = report_of("run", url, "--requests", 10)
        (found,) = report.findings("error")
        assert found["replay"]["steps"][0]["listed"]
        assert (rubric("replay", report.path).code, rows) == (1, old(1))


@pytest.mark.parametrize("key", ["wordbhkgjmnpqa", "00000000-7ab1-4c0d-9e57-00a1b2c3d4e5"])
def test_a_key_that_the_run_made_up_is_made_up_again(api, key):
    api.route("DELETE /files/{name}")(lambda call: CRASH)
    result = replay(api, [step("DELETE /files/{name}", f"/files/{key}")])
    assert result.code == 1, result.text
    assert result.writes != [("DELETE", f"/files/{key}")]


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (CRASH, 1),
        ((500, *PAGE[1:]), 1),
        ((200, {}), 0),
        ((422, {}), 2),  # the plain request itself is refused
        (MISSING, 2),
        ((401, {}), 2),
        ((403, {}), 2),
        ((405, {}), 2),
        ((429, {}, {"retry-after": "0"}), 2),
        ((302, {}, {"location": "/login"}), 2),
        (PAGE, 2),
        ((503, *PAGE[1:]), 2),
    ],
)
def test_only_the_handler_can_show_a_fix(answer, code):
    api = Tiny()
    api.route("GET /report")(lambda call: answer)
    api.route("GET /ok")(lambda call: (200, {}))
    assert replay(api, [step("GET /report")]).code == code


def test_a_404_for_a_missing_row_is_a_fix_where_the_route_is_there(api):
    stored = step("GET /notes/{id}", f"/notes/{FAR}")
    assert replay(api, [stored]).code == 2
    api.route("GET /notes/{id}")(lambda call: (404, {"error": "there is no such note"}))
    assert replay(api, [stored]).code == 0
    assert replay(api, [stored | {"names_existing": True}]).code == 2
    assert replay(api, [stored], kind="accepted_invalid", was=200).code == 2


def test_a_sibling_or_an_earlier_step_is_the_control_for_a_404():
    api = Tiny()
    rows = crud(api, "/notes")
    read = step("GET /notes/{id}", "/notes/", ID)
    result = replay(api, [step("GET /notes/{id}", f"/notes/{FAR}")])
    assert (result.code, "GET /notes works" in result.out) == (0, True)
    deleted = [create("/notes"), step("DELETE /notes/{id}", "/notes/", ID), read]
    assert replay(api, deleted, kind="use_after_delete", was=200).code == 0
    gone_route = step("POST /notes/{id}/pin", "/notes/", ID, "/pin")
    assert (replay(api, [create("/notes"), gone_route]).code, rows) == (2, {})


@pytest.mark.parametrize(("answer", "code"), [((200, {}), 1), ((401, {}), 0), (PAGE, 2)])
def test_a_refusal_is_the_fix_for_an_ignored_login(answer, code):
    api = Tiny()
    api.route("GET /open")(lambda call: answer)
    result = replay(api, [step("GET /open")], kind="auth_ignored", was=200, anonymous=True)
    assert result.code == code


@pytest.mark.parametrize(("loser", "code"), [((409, {}), 0), ((429, {}), 2), (CRASH, 1)])
def test_a_race_is_fixed_only_if_its_requests_raced(loser, code):
    api, seen = Tiny(), []
    api.route("POST /names/check", fields("name"))(
        lambda call: loser if call.body in seen else seen.append(copy.copy(call.body)) or (200, {})
    )
    racer = step("POST /names/check", body=['{"name":', NAME, "}"])
    first = racer | {"uniques": {"unique1": {"style": "lower"}}}
    assert replay(api, [first], kind="race", together=[racer], detail="repeat").code == code


@pytest.mark.parametrize(
    "media_type",
    ["application/json", "application/x-www-form-urlencoded", "multipart/form-data", "text/xml"],
)
def test_an_id_is_read_back_however_the_request_travels(media_type):
    schema = fields("user_id", "name", user_id=NUMBER)
    parameters = (Parameter("id", "path", TEXT, True, "simple"), Parameter("n", "query", NUMBER))
    operation = Operation("PUT", "/a/{id}", "/v1", parameters=parameters)
    operation = Operation(**vars(operation) | {"bodies": (Body(media_type, schema),)})
    body = {"user_id": 7, "name": "long enough to be cut in half, well after the first field" * 3}
    inputs = Inputs({"id": "x/é y"}, {"n": 5}, body=body, media_type=media_type)
    assert read_request(operation, encode(operation, inputs)) == inputs
    kind = {"json": "json", "oded": "form", "data": "multipart", "/xml": "xml"}[media_type[-4:]]
    for name, damage in DAMAGES.items():
        if kind in damage.kinds and name not in ("not_json", "empty", "deep", "unknown_entity"):
            damaged = encode(operation, Inputs(**vars(inputs) | {"damage": name}))
            assert read_request(operation, damaged).body["user_id"] == 7, name


@pytest.mark.parametrize("status", [400, 421])
def test_a_refusal_that_any_route_gets_is_no_fix(status):
    api = Tiny()
    api.route("GET /{anything}")(lambda call: (status, {"error": "unknown host"}))
    api.route("GET /{anything}/{more}")(lambda call: (status, {"error": "unknown host"}))
    result = replay(api, [step("GET /report")])
    assert (result.code, "a route that does not exist" in result.out) == (2, True)


@pytest.mark.parametrize(
    ("quota", "said"), [(True, "and so did a plain request"), (False, "FIXED")]
)
def test_a_refusal_that_a_plain_request_gets_too_is_no_fix(quota, said):
    api = Tiny()

    @api.route("POST /notes", fields("name"), 201)
    def add(call):
        return (409, {"error": "no"}) if quota or not call.body.get("name") else (201, {})

    result = replay(api, [step("POST /notes", body={"name": ""})])
    assert said in result.text
    assert (result.code == 0) is not quota
