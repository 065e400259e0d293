"""Each document's `info.description` says what must travel. A real server records what did."""

import email
import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from rubric.core.case import Tier
from rubric.core.contract import Contract, ContractCheck
from rubric.core.options import Options
from rubric.core.target import Target
from rubric.engine.sender import open_sender
from rubric.fuzzer.cases import CaseMaker
from rubric.fuzzer.wire import encode
from rubric.target.discover.find import find_api
from support.generated import every_case
from support.raw_server import raw_server

pytestmark = pytest.mark.anyio
DOCUMENTS = Path(__file__).parent / "documents"


@dataclass
class Traffic:
    api: object
    valid: list
    invalid: list
    examples: list
    hostile: list

    def miss(self, status, value):
        check = ContractCheck(Contract.of(self.api.operations[0], self.api.defs))
        return check.miss(status, "application/json", json.dumps(value).encode())


async def traffic(number, suffix=""):
    """What arrived for every tier and every systematic change, by label."""
    (spec,) = DOCUMENTS.glob(f"{number:02}-*")
    spec = spec / "openapi.yaml" if spec.is_dir() else spec
    with raw_server() as server:
        found = await find_api(Options(server.url + suffix, spec=str(spec)))
        seen = Traffic(found.api, [], [], [], [])
        async with open_sender(Target(found.origin), 1) as sender:

            async def arrived(operation, case):
                assert (await sender.send(encode(operation, case.inputs))).status
                return server.seen[-1]

            for operation in found.api.operations:
                cases = CaseMaker(found.api, 1).of(operation)
                for case in (*cases.tier(Tier.HAPPY), *cases.changes(cases.starts()[0])):
                    request = await arrived(operation, case)
                    assert case.labelled, case.why
                    (seen.invalid if case.tier is Tier.MALFORMED else seen.valid).append(request)
                    seen.examples += [request] * (case.origin == "example")
                if number in (19, 20):
                    seen.hostile += [(it, await arrived(operation, it)) for it in every_case(cases)]
    assert seen.valid
    return seen


def query(request):
    return parse_qsl(request.target.partition("?")[2], keep_blank_values=True)


def bodies(requests):
    return [json.loads(it.body) for it in requests if it.body[:1] + it.body[-1:] in (b"{}", b'""')]


def lines(requests):
    return {f"{it.method} {it.target}" for it in requests}


async def test_deep_object_example():
    seen = await traffic(1)
    for request in seen.valid:
        assert re.fullmatch(
            r"span\[from\]=[1-9]&span\[to\]=[1-9]", "&".join(map("=".join, query(request)))
        )
    assert query(seen.examples[0]) == [("span[from]", "2"), ("span[to]", "7")]


async def test_exploded_array():
    seen = await traffic(2)
    orders = ["GET /teas?leaf=green&leaf=oolong", "GET /teas?leaf=oolong&leaf=green"]
    assert lines(seen.valid) <= set(orders)
    assert lines(seen.examples) == {orders[0]}
    assert not lines(seen.invalid) & set(orders)


async def test_boolean_spelling():
    seen = await traffic(5)
    assert lines(seen.valid) == {"GET /lamps?lit=true", "GET /lamps?lit=false"}
    assert {it.headers["x-dimmed"] for it in seen.valid} == {"true", "false"}


async def test_space_in_path():
    assert lines((await traffic(6)).valid) == {"GET /trails/upper%20ridge"}


@pytest.mark.parametrize("suffix", ["", "/"])
async def test_root_path(suffix):
    assert lines((await traffic(8, suffix)).valid) == {"GET /", "GET /bins/"}


@pytest.mark.parametrize("suffix", ["", "/depot/v4", "/depot/v4/"])
async def test_server_base_path(suffix):
    assert lines((await traffic(9, suffix)).valid) == {"GET /depot/v4/crates"}


async def test_nested_relative_ref():
    assert {it.body for it in (await traffic(10)).valid} == {b'{"fuel":"wood"}'}


async def test_mutual_recursion():
    def check(club):
        assert isinstance(club["title"], str)
        assert type(club["captain"]["shirt"]) is int
        return "formerClub" in club["captain"] and (check(club["captain"]["formerClub"]) or True)

    valid = (await traffic(12)).valid
    nested = [check(json.loads(it.body)) for it in valid]
    assert any(nested[:17])


async def test_pattern_with_length():
    seen = await traffic(13)
    topics = [json.loads(it.body) for it in seen.valid]
    assert all(re.fullmatch(r"[a-z]+(/[a-z]+)*", it) for it in topics)
    assert topics[0] == "news/local/sport"
    assert max(map(len, topics)) == 30
    assert any(len(it) == 31 and re.fullmatch(r"[a-z/]+", it) for it in bodies(seen.invalid))
    assert seen.miss(200, "news/local/sport") is None


async def test_read_only():
    seen = await traffic(14)
    for ticket in (json.loads(it.body) for it in seen.valid):
        assert isinstance(ticket["seat"], str)
        assert not {"serial", "issuedAt"} & ticket.keys()
    as_json = [it for it in seen.invalid if it.headers.get("content-type") == "application/json"]
    assert not [it for it in as_json if re.fullmatch(rb'\{"seat":"[^"]*"\}', it.body)]


async def test_swagger_form_data():
    for request in (await traffic(15)).valid:
        assert (request.target, request.body) == ("/votes", b"choice=a%26b&weight=3")
        assert request.headers["content-type"] == "application/x-www-form-urlencoded"


async def test_multipart_json_part():
    for request in (await traffic(17)).valid:
        head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        message = email.message_from_bytes(head + request.body)
        (part,) = message.get_payload()
        assert message.get_content_type() == "multipart/form-data"
        assert part.get_param("name", header="content-disposition") == "options"
        assert (part.get_content_type(), part.get_payload()) == (
            "application/json",
            '{"duplex":true}',
        )


async def test_wrong_type_is_valid_text():
    seen = await traffic(19)
    assert lines(seen.invalid) == {"GET /words"}
    for case, request in seen.hostile:
        stems = [name for name, _ in query(request)].count("stem")
        assert case.tier is not Tier.MALFORMED or stems != 1, case.why
        assert case.tier is Tier.MALFORMED or stems == 1 or not case.labelled, case.why


async def test_empty_path_value():
    seen = await traffic(20)
    assert all(re.fullmatch(r"/boats(/-?\d+)?", it.target) for it in seen.valid)
    targets = [it.target for case, it in seen.hostile if case.endpoint == "GET /boats/{hull}"]
    assert len(targets) > 50
    assert all(re.fullmatch(r"/boats/(?!\.\.?($|\?))[^/?]+(\?.*)?", it) for it in targets)


async def test_nested_minimum():
    seen = await traffic(21)
    assert b'{"gauge":{"level":0}}' in {it.body for it in seen.valid}
    assert b'{"gauge":{"level":-1}}' in {it.body for it in seen.invalid}
    assert not [it for it in seen.invalid if it.body.startswith(b'{"level"')]


async def test_nullable():
    seen = await traffic(23)
    desks = [json.loads(it.body) for it in seen.valid]
    assert {"note": None} in desks
    assert all(list(it) == ["note"] and isinstance(it["note"], str | None) for it in desks)
    assert b'{"note":null}' not in {it.body for it in seen.invalid}
    assert seen.miss(200, {"note": None, "floor": None}) is None
    assert seen.miss(200, {"note": None, "floor": "x"}).where.endswith("floor")


async def test_yaml_scalars():
    seen = await traffic(24)
    alarm = {"day": "2031-03-09", "at": "12:30", "on": "off", "country": "NO", "volume": 1000}
    assert all(json.loads(it.body) == alarm for it in seen.valid)
    assert "204" in seen.api.operations[0].responses
