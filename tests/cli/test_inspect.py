"""`rubric inspect`, as people and scripts read it."""

import io
import json
from pathlib import Path

import anyio
import pytest
from rich.console import Console

from rubric.core.options import Options
from rubric.reports.terminal.inspection import print_inspection
from rubric.runs.inspection import describe_api
from rubric.target.discover.find import find_api
from support.cli import rubric
from support.documents import DONE, document
from support.generated import fields
from support.raw_server import raw_server, response

TEXT = {"type": "string"}


def shop(prefix="", **top):
    def operation(body=None, *ids):
        made = {"responses": DONE, "summary": "Does what its path says, at some length"}
        made["parameters"] = [
            {"name": it, "in": "path", "required": True, "schema": TEXT} for it in ids
        ]
        if body:
            made["requestBody"] = {
                "required": True,
                "content": {"application/json": {"schema": body}},
            }
            content = {"application/json": {"schema": fields(id=TEXT)}}
            made["responses"] = {"201": {"description": "made", "content": content}}
        return made

    named = fields(
        name={**TEXT, "maxLength": 9}, size={"type": "integer", "minimum": 1}, note=TEXT, tag=TEXT
    )
    paths = {
        f"/{prefix}users": {"get": operation(), "post": operation(named)},
        f"/{prefix}users/{{user_id}}": {"get": operation(None, "user_id")},
        f"/{prefix}users/{{user_id}}/orders": {"post": operation(named, "user_id")},
        f"/{prefix}users/{{user_id}}/orders/{{order_id}}": {
            "get": operation(None, "user_id", "order_id")
        },
    }
    return document(paths, **top)


def saved(data):
    Path("api.json").write_text(json.dumps(data))
    return "api.json"


def on_a_terminal(data, width):
    options = Options("", spec=saved(data))
    report = describe_api(anyio.run(find_api, options), options, samples=False)
    console = Console(file=io.StringIO(), width=width, force_terminal=True, color_system=None)
    print_inspection(report, console)
    return console.file.getvalue().splitlines()


def test_json_with_samples_from_a_server_that_is_asked_for_nothing_else():
    with raw_server(lambda seen: response(200, shop())) as server:
        result = rubric("inspect", server.url.removeprefix("http://") + "/", "--json", "--samples")
    report = json.loads(result.out)
    assert (result.code, server.counts()) == (0, {"GET /openapi.json": 1})
    assert report["warnings"] == []
    assert [it["bucket"] for it in report["operations"]] == list("ABCCC")
    create = report["operations"][1]
    tiers = [case["tier"] for case in create["cases"]]
    assert create["endpoint"] == "POST /users"
    assert [tiers.count(it) for it in ("happy_path", "edge_cases", "malformed")] == [17, 17, 16]
    for case in create["cases"]:
        assert case.keys() >= {"tier", "why", "method", "target", "headers", "body"}
        assert (case["method"], case["target"]) == ("POST", "/users")
    assert json.loads(create["cases"][0]["body"]).keys() == {"name", "size", "note", "tag"}
    assert report["operations"][0]["cases"][0]["body"] is None


def test_a_mistake_gives_one_warning_with_its_place():
    data = shop()
    data["paths"]["/users"]["get"]["parameters"] = [
        {"name": "n", "in": "query", "schema": {"type": "int"}}
    ]
    result = rubric("inspect", saved(data))
    assert result.code == 0
    assert "paths./users.get.parameters[0].schema.type: 'int' is not a type" in result.out
    assert "5 operations: 1 A (no body), 1 B (a body), 3 C (needs an ID); 1 warning" in result.out


def test_an_operation_with_no_valid_request_is_named_with_its_reason():
    never = {"content": {"application/json": {"schema": {"allOf": [TEXT, {"type": "integer"}]}}}}
    data = document(
        {"/a": {"post": {"requestBody": {"required": True, **never}, "responses": DONE}}}
    )
    assert (
        "POST /a has no valid request: the body" in rubric("inspect", saved(data), "--samples").out
    )


def test_suppliers_of_ids_stand_under_those_that_they_need():
    lines = on_a_terminal(shop(), 80)
    at = lines.index("Where IDs come from, and how many operations use them")
    assert lines[at + 1 : at + 3] == ["   3  POST /users", "   1  └─ POST /users/{user_id}/orders"]


def test_a_login_that_all_need_is_said_once():
    schemes = {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
    lines = on_a_terminal(shop(security=[{"key": []}], components=schemes), 140)
    assert [it for it in lines if "login" in it] == ["A login is needed for all of them"]


@pytest.mark.parametrize("width", [80, 140])
def test_six_hundred_operations_are_grouped_and_fit_the_terminal(width):
    paths = {key: it for n in range(120) for key, it in shop(f"area{n}/")["paths"].items()}
    lines = on_a_terminal(document(paths), width)
    assert max(map(len, lines)) <= width
    assert sum(it[:3] in (" A ", " B ", " C ") for it in lines) == 600
    assert "/area119  5" in lines
