"""Documents with the habits of common generators give the requests that their servers expect."""

import json
import re
from functools import cache
from pathlib import Path

import pytest

from rubric.core.case import Inputs, Tier
from rubric.fuzzer.cases import CaseMaker
from rubric.fuzzer.spec.document import load_file
from rubric.fuzzer.wire import Unsendable, encode, template
from support.documents import DONE, Echo, document, load_data, ref
from support.generated import every_case, fields

GENERATORS = Path(__file__).parent / "generators"
TEXT = {"type": "string"}


@cache
def cases_at(name, endpoint):
    api = load_file(GENERATORS / f"{name}.yaml")
    return CaseMaker(api, 1).of(next(it for it in api.operations if it.endpoint == endpoint))


def first(name, endpoint):
    cases = cases_at(name, endpoint)
    return encode(cases.operation, cases.starts()[0])


def happy_bodies(name, endpoint):
    return [case.inputs.body for case in cases_at(name, endpoint).tier(Tier.HAPPY)]


@pytest.mark.parametrize("path", sorted(GENERATORS.iterdir()), ids=lambda path: path.stem)
def test_every_operation_has_a_valid_first_request_and_all_tiers(path):
    api = load_file(path)
    for cases in map(CaseMaker(api, 1).of, api.operations):
        assert cases.violation(cases.starts()[0]) is None
        assert cases.tier(Tier.HAPPY)
        assert cases.tier(Tier.EDGE)


@pytest.mark.parametrize(
    ("name", "endpoint", "target"),
    [
        ("swag", "GET /parcels", r"/api/v1/parcels\?state=packed&state=sent"),
        ("grpc-gateway", "GET /v1/{name}", r"/v1/shelves/\w+/books/\w+"),
        ("grpc-gateway", "POST /v1/{name_1}:archive", r"/v1/shelves/\w+:archive"),
        ("grpc-gateway", "POST /v1/{parent}/books", r"/v1/shelves/\w+/books"),
        ("springdoc", "GET /accounts", r"/bank/accounts\?page=\d&size=\d+&sort=\w+"),
        ("utoipa", "GET /blobs/{key}", r"/blobs/\w+"),
        ("aspnet", "POST /api/v{version}/Orders", "/api/v1/Orders"),
        ("nestjs", "GET /cats/{id}", r"/cats/\d+\?order=ASC&page=\d"),
    ],
)
def test_targets(name, endpoint, target):
    assert re.fullmatch(target, first(name, endpoint).target)


@pytest.mark.parametrize(
    ("name", "endpoint", "files"),
    [
        ("swag", "POST /parcels/{id}/label", [b"file", b"pages", b"pages"]),
        ("springdoc", "POST /accounts/{id}/statement", [b"file"]),
        ("aspnet", "POST /api/Receipts", [b"Scans", b"Scans"]),
    ],
)
def test_each_file_is_a_part(name, endpoint, files):
    assert re.findall(rb'name="(\w+)"; filename=', first(name, endpoint).body) == files


def test_a_list_of_bytes_travels_as_bytes():
    assert not first("utoipa", "PUT /jobs/{id}/input").body.startswith(b"[")


def test_placeholder_members_are_edge_cases_only():
    books = happy_bodies("grpc-gateway", "POST /v1/{parent}/books")
    assert {book["genre"] for book in books} == {"POETRY", "PROSE"}
    assert all(book["pages"].isdigit() and "name" not in book for book in books)
    assert all(0 < it.get("hold", 1) <= 10**6 for it in happy_bodies("swag", "POST /parcels"))
    further = every_case(cases_at("grpc-gateway", "POST /v1/{parent}/books"))
    assert "GENRE_UNSPECIFIED" in [it.inputs.get(("body", "genre")) for it in further]


def test_java_patterns_match_the_whole_text():
    for account in happy_bodies("springdoc", "POST /accounts"):
        text = " ".join(account[key] for key in ("branch", "holder", "kind", "tag"))
        assert re.fullmatch(r"[A-Z]{3} [a-zA-Z]+\d\d (giro|savings) [a-z]+\.v\d", text)
        assert account["rate"] in (0.25, 0.5, 0.75)


def test_dotnet_values():
    order = json.loads(first("aspnet", "POST /api/v{version}/Orders").body)
    assert (type(order["count"]), order["window"]) == (int, "01:00:00")
    assert (order["payment"]["$type"], list(order["payment"])) == ("card", ["$type", "holder"])


def test_a_resource_name_keeps_only_the_slashes_of_its_own_route():
    operation = cases_at("grpc-gateway", "GET /v1/{name}").operation

    def target(name):
        return encode(operation, Inputs(path={"name": name})).target

    assert target("shelves/a b/books/c?") == "/v1/shelves/a%20b/books/c%3F"
    assert target("shelves/1") == "/v1/shelves%2F1"
    with pytest.raises(Unsendable):
        target("shelves/../books/..")


def test_a_resource_name_keeps_its_slashes_in_a_slot():
    operation = cases_at("grpc-gateway", "GET /v1/{name}").operation
    open_ended = template(operation, Inputs(), {("path", "name"): "book"})
    assert open_ended.fill({"book": "shelves/1/books/2"}).target == "/v1/shelves/1/books/2"


def test_routes_that_differ_only_in_their_templates_are_both_kept():
    paths = {f"/v1/{{name={kind}/*}}": {"get": {"responses": DONE}} for kind in ("cats", "dogs")}
    api = load_data(document(paths))
    targets = [encode(it, CaseMaker(api, 1).of(it).starts()[0]).target for it in api.operations]
    assert [target.split("/")[2] for target in targets] == ["cats", "dogs"]


def closed(**properties):
    return {**fields(False, **properties), "additionalProperties": False}


def test_closed_heirs_take_their_parents_fields_and_no_others():
    echo = Echo(
        ref("C"),
        A=closed(a=TEXT),
        B={"allOf": [ref("A")], **closed(b=TEXT)},
        C={"allOf": [ref("B"), closed(c=TEXT)]},
    )
    assert echo.takes({"a": "x", "b": "x", "c": "x"})
    assert not echo.takes({"a": 1})
    assert not echo.takes({"d": "x"})


def test_one_closed_member_still_narrows_the_others():
    echo = Echo(ref("B"), A=fields(False, a=TEXT, b=TEXT), B={"allOf": [ref("A"), closed(a=TEXT)]})
    assert echo.takes({"a": "x"})
    assert not echo.takes({"b": "x"})
    assert not echo.warnings
