import asyncio
import json

import pytest

from rubric.core.case import Inputs, Tier
from rubric.core.exchange import Exchange, Request
from rubric.core.redaction import Redactor
from rubric.fuzzer.cases import CaseMaker
from rubric.llm import open_llm
from rubric.runs.assist.synthesis import propose, repair
from support.documents import load_data
from support.fake_llm import PROVIDERS, Fault, fake_llm

BOOKING = {
    "type": "object",
    "required": ["guest", "nights", "room_id"],
    "properties": {
        "guest": {"type": "string", "description": "Ask planted@example.org"},
        "nights": {"type": "integer", "minimum": 1},
        "room_id": {"type": "integer"},
        "password": {"type": "string", "minLength": 8, "example": "planted-example"},
        "callback": {"type": "string", "format": "uri"},
        "extras": {"type": "array", "items": {"$ref": "#/components/schemas/Booking"}},
    },
}
CREATE = {
    "parameters": [
        {"name": "hotel", "in": "path", "required": True, "schema": {"type": "string"}},
        {"name": "notify", "in": "query", "schema": {"type": "boolean"}},
    ],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Booking"}}},
    },
}
SEARCH = {"parameters": [{"name": "city", "in": "query", "schema": {"type": "string"}}]}
API = load_data(
    {
        "openapi": "3.0.3",
        "paths": {"/a": {"get": SEARCH}, "/b": {"get": {}}, "/{hotel}/stays": {"post": CREATE}},
        "components": {"schemas": {"Booking": BOOKING}},
    }
)
POST = "POST /{hotel}/stays"
VALID = {"guest": "Ada Lovelace", "nights": 3, "room_id": 1}


def cases(seed=1):
    maker = CaseMaker(API, seed)
    return {operation.endpoint: maker.of(operation) for operation in API.operations}


def case(tier="happy_path", query="{}", **changes):
    body = {name: value for name, value in (VALID | changes).items() if value is not ...}
    return {"tier": tier, "why": "a stay", "body": json.dumps(body), "query": query}


def batch(*proposals):
    return {"cases": list(proposals)}


def proposed(server, names=(POST,), tiers=tuple(Tier), seed=1, seconds=100, **options):
    llm = open_llm(server.options(**options), Redactor())
    chosen = [cases(seed)[name] for name in names]
    return asyncio.run(propose(llm, chosen, tiers, seconds)), llm


@pytest.mark.parametrize("provider", PROVIDERS)
def test_proposals_join_each_tier_with_their_origin(provider):
    answer = batch(case(), case("edge_cases", nights=400), case("malformed", nights="three"))
    with fake_llm(answer) as server:
        found, llm = proposed(server, provider=provider)
    assert [(it.tier, it.origin, it.inputs.body["nights"], it.changed) for it in found[POST]] == [
        (Tier.HAPPY, "llm", 3, ()),
        (Tier.EDGE, "llm", 400, ()),
        (Tier.MALFORMED, "llm", "three", ("body", "nights")),
    ]
    assert (llm.usage().calls, llm.usage().proposed, llm.usage().accepted) == (1, 3, 3)
    assert "planted" not in server.received
    assert "- password (string, minLength 8)" in server.calls[0].user
    assert "- extras[0].nights (integer, minimum 1, required)" in server.calls[0].user


@pytest.mark.parametrize(
    ("wrong", "feedback"),
    [
        (case(nights=0), "breaks the schema"),
        (case("malformed"), "it is valid"),
        (case("malformed", nights=0, guest=5), "just one field"),
        (case() | {"body": "{guest: Ada"}, "body is not JSON"),
        (case(nights=float("nan")), "body is not JSON"),
        (case() | {"body": "[" * 30 + "]" * 30}, "nested too deeply"),
        (case(query="[1]"), "query is not a JSON object"),
        (case("admin"), "not asked for"),
    ],
)
def test_a_failure_returns_as_feedback_and_what_still_fails_is_dropped(wrong, feedback):
    with fake_llm(batch(case(nights=5), wrong), batch(case(nights=6), wrong)) as server:
        found, llm = proposed(server)
    assert [it.inputs.body["nights"] for it in found[POST]] == [5, 6]
    assert [feedback in call.user for call in server.calls] == [False, True]
    assert (llm.usage().proposed, llm.usage().accepted, llm.warnings) == (4, 2, [])


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_model_that_writes_prose_for_json_is_then_held_to_the_fields(provider):
    stay = {"tier": "happy_path", "body": VALID, "query": {"notify": True}}
    search = {"tier": "happy_path", "query": {"city": "Turin"}}
    with fake_llm(batch(case() | {"body": "A guest stays."}), batch(stay), batch(search)) as server:
        found, _ = proposed(server, [POST, "GET /a"], provider=provider)
    first, second, third = (call.schema["$defs"]["Case"]["properties"] for call in server.calls)
    assert first["body"] == {"type": "string"}
    assert (second["body"]["required"], second["body"]["additionalProperties"]) == ([*VALID], False)
    assert second["body"]["properties"]["nights"] == {"type": "integer"}
    assert third["query"]["required"] == ["city"]
    assert [found[POST][0].inputs.body["nights"], len(found["GET /a"])] == [3, 1]


def test_a_missing_field_is_found_as_the_one_change():
    with fake_llm(batch(case("malformed", guest=...))) as server:
        assert proposed(server)[0][POST][0].changed == ("body", "guest")


def test_a_proposal_chooses_no_host_operation_id_or_credential():
    query = json.dumps({"notify": True, "_method": "DELETE", "access_token": "x", "all": 1})
    greedy = case(
        query=query,
        room_id=4242,
        password="guessed-password",
        callback="https://chosen.internal.corp/hook",
        extras=[VALID | {"room_id": 4242}],
        is_admin=True,
    )
    greedy |= {"path": {"hotel": "../admin"}, "header": {"Host": "a"}, "endpoint": "DELETE /b"}
    with fake_llm(batch(greedy)) as server:
        [kept] = proposed(server)[0][POST]
    base = cases()[POST].starts()[0]
    assert (kept.endpoint, kept.inputs.path, kept.inputs.header) == (POST, base.path, {})
    assert kept.inputs.query == {"notify": True}
    assert kept.inputs.body["callback"] == "https://example.invalid/hook"
    assert kept.inputs.body["room_id"] == base.body["room_id"]
    for chosen in ("4242", "guessed", "is_admin"):
        assert chosen not in json.dumps(kept.inputs.body)


def test_bodies_come_first_and_an_operation_without_inputs_is_not_asked_about():
    # Objects for strings, as a server that ignores the schema gives them.
    search = batch({"tier": "happy_path", "query": {"city": "Turin"}})
    with fake_llm(batch(case(), case()), search) as server:
        found, _ = proposed(server, ["GET /a", "GET /b", POST], [Tier.HAPPY])
    assert len(server.calls) == 2
    assert len(found[POST]) == 1
    assert found["GET /a"][0].inputs.query == {"city": "Turin"}
    assert "malformed" not in server.received


def test_another_seed_asks_nothing_new(tmp_path):
    with fake_llm(batch(case(), case(nights=0)), batch(case(nights=2))) as server:
        runs = [proposed(server, seed=seed, cache_dir=str(tmp_path))[0] for seed in (1, 2)]
    assert len(server.calls) == 2
    assert [[it.inputs.body["nights"] for it in run[POST]] for run in runs] == [[3, 2], [3, 2]]


@pytest.mark.parametrize("fault", [Fault.RETIRED, Fault.RATE_LIMIT, Fault.CUT_OFF, "nonsense"])
def test_a_failing_provider_costs_only_its_proposals(fault):
    with fake_llm(batch(case(), case(nights=0)), fault) as server:
        found, llm = proposed(server, [POST, "GET /a"])
    assert {name: len(kept) for name, kept in found.items()} == {POST: 1}
    assert len(llm.warnings) == 1


def test_the_time_is_bounded():
    with fake_llm(Fault.HANG) as server:
        found, llm = proposed(server, seconds=0.2)
    assert (found, "0 of 1 operations" in llm.warnings[0]) == ({}, True)


def test_cases_leave_a_part_of_the_budget_for_later():
    with fake_llm(batch(case())) as server:
        _, llm = proposed(server, [POST] * 30, token_budget=5000)
    assert 2000 <= llm.usage().prompt_tokens + llm.usage().completion_tokens <= 3000
    assert "60%" in llm.warnings[0]


SENT = Inputs(
    path={"hotel": "real-id"},
    query={"notify": True},
    body=VALID | {"room_id": 77, "password": "planted-1", "guest": "planted@example.org"},
    media_type="application/json",
)


def repaired(server, status=422, complaint="planted-1 is fine, but `currency` is required"):
    llm = open_llm(server.options(), Redactor())
    exchange = Exchange(Request("POST", "/"), status, body=complaint.encode())
    return asyncio.run(repair(llm, cases()[POST], SENT, exchange))


def test_a_repair_follows_the_complaint_and_keeps_what_was_hidden():
    echoed = {"guest": "[REDACTED]", "password": "[REDACTED]", "room_id": 1, "nights": None}
    patch = {
        "body": json.dumps(echoed | {"currency": "EUR", "force": 1}),
        "query": '{"notify":null}',
    }
    with fake_llm(patch) as server:
        inputs = repaired(server)
    assert "planted" not in server.received
    assert "422 [REDACTED] is fine, but `currency` is required" in server.calls[0].user
    kept = {name: value for name, value in SENT.body.items() if name != "nights"}
    assert inputs == Inputs(SENT.path, body=kept | {"currency": "EUR"}, media_type=SENT.media_type)


@pytest.mark.parametrize("answer", [{"body": "{}", "query": ""}, {"body": "{"}, Fault.REFUSAL])
def test_no_change_is_no_repair(answer):
    with fake_llm(answer) as server:
        assert repaired(server) is None


def test_a_refused_login_is_not_the_llms_to_repair():
    with fake_llm({}) as server:
        assert (repaired(server, 401), server.calls) == (None, [])
