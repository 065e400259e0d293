"""Each test is one way in which real APIs hand out keys. All must be reached, and left clean."""

import asyncio
import uuid
from itertools import count

import pytest

from support.serving import serve
from support.tiny import NUMBER, Tiny, crud, fields
from support.watched import report_of

MISSING = 404, {"error": "not found"}


def reaches_all(api, *flags):
    with serve(api) as url:
        report = report_of("run", url, "--requests", 60, "--no-races", *flags)
    assert report.unreached() == {}
    assert report["leftovers"] == []
    return report


def all_succeed(report):
    assert {name: e["requests"] - e["status_2xx"] for name, e in report.endpoints.items()} == (
        dict.fromkeys(report.endpoints, 0)
    )


def items(api, path, rows, key, **more):
    """The read and the delete of one kind of row."""
    api.route(f"GET {path}", **more)(
        lambda call: (200, rows[call.path[key]]) if call.path[key] in rows else MISSING
    )
    api.route(f"DELETE {path}", status=204, **more)(
        lambda call: (204, rows.pop(call.path[key])) if call.path[key] in rows else MISSING
    )


@pytest.mark.parametrize(
    "answer",
    [
        lambda key: (201, {"id": key}),
        lambda key: (200, {"data": {"id": key, "type": "note"}, "meta": {}}),
        lambda key: (201, {"note": {"uuid": key}}),
        lambda key: (201, {"ok": True, "result": {"noteId": key}}),
        lambda key: (201, [{"_id": key}]),
        lambda key: (201, {"ids": "other", "id": key, "_id": "another"}),
        lambda key: (201, "", {"location": f"https://example.invalid/notes/{key}"}),
        lambda key: (201, key),
    ],
)
def test_the_new_key_is_found_wherever_the_answer_holds_it(answer):
    api, rows, keys = Tiny(), {}, (f"n-{n}" for n in count(1))

    @api.route("POST /notes", fields("text"), 201)
    def create(call):
        key = next(keys)
        rows[key] = {"id": key}
        return answer(key)

    items(api, "/notes/{note_id}", rows, "note_id")
    all_succeed(reaches_all(api))
    assert rows == {}


def test_a_child_is_used_with_its_own_parent_three_levels_deep():
    api, rows, keys = Tiny(), set(), count(1)
    path = ""
    for noun in ("org", "team", "board"):

        def create(call):
            parent = tuple(call.path.values())
            if parent and parent not in rows:
                return MISSING
            rows.add((*parent, key := f"k{next(keys)}"))
            return 201, {"id": key}

        def read(call):
            return (200, {}) if tuple(call.path.values()) in rows else MISSING

        def delete(call):
            own = tuple(call.path.values())
            if any(row[:-1] == own for row in rows):
                return 409, {"error": "not empty"}
            return (204, rows.remove(own)) if own in rows else MISSING

        api.route(f"POST {path}/{noun}s", fields("name"), 201)(create)
        path += f"/{noun}s/{{{noun}_id}}"
        api.route(f"GET {path}")(read)
        api.route(f"DELETE {path}", status=204)(delete)
    all_succeed(reaches_all(api))
    assert rows == set()


def test_a_slug_that_the_client_chooses_stays_unique():
    api, rows = Tiny(), {}

    @api.route("POST /posts", fields("slug", "title"), 201)
    def create(call):
        if call.body["slug"] in rows:
            return 409, {"error": "slug is taken"}
        rows[call.body["slug"]] = {"id": len(rows) + 1, **call.body}
        return 201, rows[call.body["slug"]]

    items(api, "/posts/{slug}", rows, "slug")
    all_succeed(reaches_all(api))
    assert rows == {}


def test_put_creates_under_a_key_that_nobody_has():
    api, rows = Tiny(), {"1": "kept", "default": "kept"}

    @api.route("PUT /flags/{name}", fields("value"))
    def put(call):
        rows[call.path["name"]] = call.body
        return 200, call.body

    items(api, "/flags/{name}", rows, "name")
    all_succeed(reaches_all(api))
    assert rows == {"1": "kept", "default": "kept"}


def test_post_at_a_key_creates_and_put_beside_it_only_updates():
    api, rows = Tiny(), {}
    api.route("PUT /vars/{name}", fields("value"))(
        lambda call: (200, {}) if call.path["name"] in rows else MISSING
    )
    api.route("POST /vars/{name}", fields("value"), 201)(
        lambda call: (201, rows.setdefault(call.path["name"], {}))
    )
    items(api, "/vars/{name}", rows, "name")
    all_succeed(reaches_all(api))
    assert rows == {}


def test_ids_in_a_body_and_a_query_are_real():
    api = Tiny()
    authors = crud(api, "/authors")
    wanted = {"name": "authorId", "in": "query", "required": True, "schema": NUMBER}
    api.route("GET /royalties", parameters=[wanted])(
        lambda call: (200, []) if call.query["authorId"] in authors else MISSING
    )
    api.route(
        "POST /prizes/award",
        fields("author_ids", author_ids={"type": "array", "items": NUMBER, "minItems": 1}),
    )(lambda call: (200, {}) if str(call.body["author_ids"][0]) in authors else MISSING)
    assert reaches_all(api).endpoints["GET /royalties"]["bucket"] == "C"


def test_a_link_names_a_key_that_no_name_would_suggest():
    api, rows = Tiny(), {}
    link = {"operationId": "fetch", "parameters": {"x": "$response.body#/receipt/ref"}}
    answers = {"200": {"description": "", "links": {"next": link}}}

    @api.route("POST /submit", fields("text"), responses=answers)
    def submit(call):
        key = f"r{len(rows)}"
        rows[key] = {}
        return 200, {"id": "wrong", "receipt": {"ref": key}}

    api.route("GET /fetch/{x}", operationId="fetch")(
        lambda call: (200, {}) if call.path["x"] in rows else MISSING
    )
    with serve(api) as url:
        assert report_of("run", url, "--requests", 10).unreached() == {}


def test_get_or_create_is_given_values_that_make_a_new_row():
    api, rows = Tiny(), {}

    @api.route("POST /limits", fields("topic"), 201)
    def create(call):
        for row in rows.values():
            if row["topic"] == call.body["topic"]:
                return 200, row
        key = f"l{next(keys)}"
        rows[key] = {"id": key, **call.body}
        return 201, rows[key]

    keys = count(1)
    items(api, "/limits/{id}", rows, "id")
    all_succeed(reaches_all(api))
    assert rows == {}


def test_a_create_under_a_parent_is_deleted_at_the_top_level():
    api = Tiny()
    teams, boards, keys = crud(api, "/teams"), crud(api, "/boards"), count(10**6)

    @api.route("POST /teams/{id}/boards", fields("name"), 201, numbers=["id"])
    def create(call):
        if call.path["id"] not in teams:
            return MISSING
        key = next(keys)
        boards[str(key)] = {**call.body, "id": key}
        return 201, boards[str(key)]

    reaches_all(api)
    assert teams == boards == {}


def test_a_renamed_row_is_deleted_under_its_new_name():
    api, rows = Tiny(), {}
    api.route("POST /orgs", fields("name"), 201)(
        lambda call: (201, rows.setdefault(call.body["name"], call.body))
    )
    items(api, "/orgs/{name}", rows, "name")

    @api.route("POST /orgs/{name}/rename", fields("new_name"), 204)
    def rename(call):
        if call.path["name"] not in rows:
            return MISSING
        rows[call.body["new_name"]] = rows.pop(call.path["name"])
        return 204, None

    reaches_all(api)
    assert rows == {}


def test_an_action_that_works_once_gets_a_new_row_each_time():
    api = Tiny()
    orders = crud(api, "/orders")

    @api.route("POST /orders/{id}/ship", numbers=["id"])
    def ship(call):
        if orders[call.path["id"]].get("shipped"):
            return 409, {"error": "it has been shipped"}
        orders[call.path["id"]]["shipped"] = True
        return 200, {}

    all_succeed(reaches_all(api))
    assert orders == {}


def test_an_update_sends_the_version_that_its_row_has():
    api, rows, keys = Tiny(), {}, count(1)

    @api.route("POST /pages", fields("title"), 201)
    def create(call):
        key = f"p{next(keys)}"
        rows[key] = {"id": key, "revision": f"rev-of-{key}"}
        return 201, rows[key]

    @api.route("PUT /pages/{id}", fields("title", "revision"))
    def update(call):
        fresh = call.body["revision"] == rows[call.path["id"]]["revision"]
        return (200, {}) if fresh else (422, {"message": "revision does not match"})

    items(api, "/pages/{id}", rows, "id")
    all_succeed(reaches_all(api))


def test_a_refusal_names_the_kind_of_row_that_a_field_wants():
    api = Tiny()
    folders = crud(api, "/folders")
    api.route("POST /shortcuts", fields("home_id", home_id=NUMBER), 201)(
        lambda call: (
            (201, {})
            if str(call.body["home_id"]) in folders
            else (404, {"detail": f"Folder for home_id {call.body['home_id']} not found"})
        )
    )
    with serve(api) as url:
        report = report_of("run", url, "--requests", 60, "--no-races")
    assert report.unreached() == {}
    assert all("POST /shortcuts" in line for line in report["leftovers"])  # they have no DELETE


def test_a_server_that_fails_when_writes_overlap_is_still_reached_and_cleaned():
    api, writing = Tiny(), []
    tables = [crud(api, f"/{noun}s") for noun in ("cat", "dog", "hen", "owl")]

    async def locking(scope, receive, send):
        if scope["type"] != "http" or scope["method"] == "GET":
            return await api(scope, receive, send)
        if writing:
            await send({"type": "http.response.start", "status": 503, "headers": []})
            return await send({"type": "http.response.body", "body": b"database is locked"})
        writing.append(True)
        await asyncio.sleep(0.01)
        writing.clear()
        return await api(scope, receive, send)

    with serve(locking) as url:
        report = report_of("fuzz", url)
    assert report.unreached() == {}
    assert tables == [{}] * 4
    causes = [finding["cause"] for finding in report.findings("error")]
    assert causes
    assert all("concurrency" in cause or "another request" in cause for cause in causes)


def test_a_membership_is_put_and_deleted_under_another_rows_key():
    api, members = Tiny(), set()
    users, teams = crud(api, "/users"), crud(api, "/teams")
    path, numbers = "/teams/{team_id}/members/{user_id}", ["team_id", "user_id"]

    @api.route(f"PUT {path}", status=204, numbers=numbers)
    def join(call):
        if call.path["user_id"] not in users or call.path["team_id"] not in teams:
            return MISSING
        return 204, members.add(tuple(call.path.values()))

    @api.route(f"DELETE {path}", status=204, numbers=numbers)
    def leave(call):
        pair = tuple(call.path.values())
        return (204, members.remove(pair)) if pair in members else MISSING

    all_succeed(reaches_all(api, "--concurrency", 1))
    assert (users, teams, members) == ({}, {}, set())


def test_routes_may_disagree_on_which_key_one_parameter_takes():
    api, rows = Tiny(), {}

    @api.route("POST /indexes", fields("name"), 201)
    def create(call):
        rows[call.body["name"]] = {"id": str(uuid.uuid4()), **call.body}
        return 201, rows[call.body["name"]]

    @api.route("POST /indexes/{index_id}/compact", fields("level"))
    def compact(call):
        known = any(row["id"] == call.path["index_id"] for row in rows.values())
        return (200, {}) if known else (400, {"error": "index_id is not a valid UUID"})

    items(api, "/indexes/{index_id}", rows, "index_id")
    all_succeed(reaches_all(api))
    assert rows == {}
