"""What cannot be read is not something to which no rule applies."""

import json
from pathlib import Path

import pytest

from rubric.core.case import Tier
from rubric.core.exchange import Exchange, Request
from rubric.core.rule_tally import RuleTally
from rubric.rules import evaluate, load_rubric, verify
from rubric.rules.files import read_rubric
from rubric.rules.gate import Gate
from rubric.rules.responses import ResponseRules
from support.cli import rubric
from support.raw_server import raw_server, response

REFUND = '{"action": "refund", "amount": 900}'
FENCES = ["```json\n%s\n```", "```\n%s\n```\n", " ~~~JSON\r\n%s\r\n~~~~", "```json %s```"]
UNREADABLE = [
    f"Sure: {REFUND}",
    f"{REFUND} Done!",
    f"Sure:\n```json\n{REFUND}\n```",
    f"```json\n{{}}\n```\n```json\n{REFUND}\n```",
    f"```json\n{REFUND}",
    f"[{REFUND}]",
    f"{{}}\n{REFUND}",
    REFUND.replace("}", ",}"),
    REFUND.replace('"', "'"),
    REFUND[:-1],
    json.dumps(REFUND),
    "action: refund\namount: 900",
    "",
]


def rules(when="action == 'refund'", test="amount <= 50"):
    criteria = [
        {"id": "small", "type": "structural", "when": when, "assert": test},
        {"id": "short", "type": "structural", "assert": "text.length < 500"},
    ]
    Path("r.json").write_text(json.dumps({"criteria": criteria}))
    return load_rubric("r.json")


@pytest.mark.parametrize("fence", FENCES)
def test_json_in_a_fence_is_json(fence):
    [failure] = evaluate(rules(), fence % REFUND).failures
    assert failure.evidence == "amount <= 50 is false: amount = 900"
    assert Gate(rules()).check(fence % REFUND.replace("900", "9")).decision == "allow"


@pytest.mark.parametrize("output", UNREADABLE)
@pytest.mark.parametrize(
    ("when", "test"),
    [
        ("action == 'refund'", "amount <= 50"),
        ("json.action == 'refund'", "json.amount <= 50"),
        ("has(json.amount)", "false"),
        ("amount != null", "false"),
        ("has(context.gone) || amount > 50", "false"),
        ("true", "amount == null || amount <= 50"),
    ],
)
def test_the_rest_fails(output, when, test):
    [failure] = evaluate(rules(when, test), output).failures
    assert (failure.id, "the output is not" in failure.evidence) == ("small", True)
    assert Gate(rules(when, test)).check(output).decision == "deny"


@pytest.mark.parametrize("arguments", [[{"amount": 900}], '{"amount": 900}'])
def test_fields_that_are_wrapped_further_down_are_not_absent(arguments):
    verdict = evaluate(rules("call.amount > 50", "false"), json.dumps({"call": arguments}))
    assert verdict.failures[0].evidence.endswith("call is not a JSON object")


@pytest.mark.parametrize(
    ("when", "output"),
    [
        ("action == 'refund'", '{"answer": 42}'),
        ("call.amount > 50", '{"call": null}'),
        ("call.amount > 50", '{"call": "none"}'),
        ("json[3].amount > 50", f"[{REFUND}]"),
        ("json != null && action == 'refund'", "Hello"),
        ("text.contains('refund') && amount > 50", "Hello"),
        ("headers != null && status >= 400", "Hello"),
        ("has(context.strict) && context.strict", "Hello"),
    ],
)
def test_a_condition_that_is_known_not_to_be_met_still_skips_its_rule(when, output):
    assert evaluate(rules(when, "false"), output).passed


def test_an_output_cannot_stand_in_for_itself_or_for_a_missing_context():
    assert not evaluate(rules("true", "json.n < 5"), '{"n": 9, "json": {"n": 1}}').passed
    assert not evaluate(rules("true", "n < context.n"), '{"n": 9, "context": {"n": 99}}').passed


def test_the_agent_is_told_how_to_be_read():
    def agent(request):
        answer = '{"action": "refund", "amount": 9}'
        return answer if "one JSON object" in request.feedback else f"Sure: {answer}"

    run = verify(agent, "Refund it.", rules())
    assert (run.passed, len(run.iterations)) == (True, 2)


@pytest.mark.parametrize(
    ("kind", "body", "cut", "missed"),
    [
        ("application/json", b'{"a": {"n": 900},}', False, 1),
        ("application/problem+json; charset=utf-8", b'{"a": {"n": NaN}}', False, 1),
        ("application/json", b'{"a": {"n": 9', True, 1),
        (None, b'{"a": ', False, 1),
        ("application/json", b'\xef\xbb\xbf{"a": {"n": 900}}', False, 1),
        ("application/json", b'{"a": {"n": 9}, "echo": "\\ud800"}', False, 0),
        ("application/json", b"", False, 0),
        ("application/json", b'[{"b": 1}]', False, 0),
        ("application/x-ndjson", b"{}\n{}", False, 0),
        ("text/html", b"<html>", False, 0),
    ],
)
def test_a_response_that_is_meant_as_json(kind, body, cut, missed):
    rules("has(body.a.n)", "body.a.n <= 50")
    headers = {"content-type": kind} if kind else {}
    exchange, tally = Exchange(Request("GET", "/"), 200, headers, body, cut), RuleTally()
    checks = ResponseRules([read_rubric("r.json")]).for_endpoint("GET /")
    checks.check(exchange, Tier.HAPPY, {}, tally)
    assert tally.of(0, "GET /").missed == missed


def test_the_quick_path_of_a_run_lets_no_broken_body_through():
    rules("has(body.a.n)", "body.a.n <= 50")
    Path("openapi.json").write_text('{"openapi": "3.1.0", "paths": {"/a": {"get": {}}}}')

    def broken(seen):
        return response(200, {"a": {"n": 900}}).replace(b"900}}", b"90,}}")

    with raw_server(broken) as server:
        load = ("--spec", "openapi.json", "--requests", 200)
        result = rubric("run", server.url, *load, "--rules", "r.json")
    assert result.code == 1
    assert "100% of 200 responses missed rubric r (small)" in result.out


@pytest.mark.parametrize("context", [None, {}, {"rol": "guest"}])
@pytest.mark.parametrize("when", ["context.role != 'admin'", "context['role'] == 'guest'"])
def test_what_the_caller_forgot_switches_no_rule_off(when, context):
    assert not evaluate(rules(when), REFUND, context=context).passed


def misses(test, kind, body, cut=False):
    rules("true", test)
    exchange = Exchange(Request("GET", "/"), 200, {"content-type": kind}, body, cut)
    tally = RuleTally()
    checks = ResponseRules([read_rubric("r.json")]).for_endpoint("GET /")
    checks.check(exchange, Tier.HAPPY, {}, tally)
    return tally.of(0, "GET /").missed


@pytest.mark.parametrize(
    ("kind", "body", "missed"),
    [
        ("application/json", b'[{"password": "x"}]', 1),
        ("application/x-ndjson", b'{"a": 1}\n{"password": "x"}', 1),
        ("application/json", b'[{"name": "x"}]', 0),
        ("text/html", b"<p>password</p>", 0),
    ],
)
def test_a_field_is_not_absent_from_the_items_that_hold_it(kind, body, missed):
    assert misses("!has(body.password)", kind, body) == missed


@pytest.mark.parametrize("charset", ["utf-8", "utf-16", "iso-8859-1"])
def test_text_is_read_in_its_declared_encoding(charset):
    kind = f"text/plain; charset={charset}"
    assert misses("!text.contains('clé')", kind, "la clé".encode(charset)) == 1
    assert misses("!text.contains('clé')", kind, "la porte".encode(charset)) == 0


def test_the_start_of_a_response_does_not_show_that_a_text_is_absent():
    assert misses("!text.contains('secret')", "text/plain", b"harmless", cut=True) == 1
