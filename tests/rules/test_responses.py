import json
import pickle
import sys
from functools import reduce
from pathlib import Path

import pytest

from rubric.core.case import Tier
from rubric.core.errors import UsageError
from rubric.core.exchange import Exchange, Failure, Request
from rubric.core.options import Options
from rubric.core.progress import Stop
from rubric.core.redaction import Redactor
from rubric.core.rule_tally import SAMPLE_SIZE, RuleTally
from rubric.llm import open_llm
from rubric.packs.rubrics import load_rules
from rubric.rules.responses import ResponseRules
from rubric.runs.results.rules import conclude
from support.fake_llm import Fault, fake_llm

pytestmark = pytest.mark.anyio

ORDERS = "POST /orders"
REQUEST = Request("POST", "/orders?dry=1", (), b'{"items": [1, 2]}')
POSITIVE = "{id: positive, type: structural, when: status == 201, assert: body.total >= 0}"
POLITE = "{id: polite, type: llm_judge, when: status >= 400, prompt: It is polite.}"


def load(*criteria, head="", **options):
    Path("r.yaml").write_text(f"{head}\ncriteria:\n" + "".join(f"- {it}\n" for it in criteria))
    return load_rules(Options("url", rules=("r.yaml",), **options), [ORDERS, "GET /orders"])


def answer(body, status=201, request=REQUEST, **more):
    return Exchange(request, status, body=json.dumps(body).encode(), **more)


def count(data, exchanges, endpoint=ORDERS):
    rules, tally = ResponseRules(data).for_endpoint(endpoint), RuleTally()
    for exchange in exchanges:
        rules.check(exchange, Tier.HAPPY, {"dry": 1}, tally)
    return tally


async def outcome(data, exchanges, llm=None, redactor=None):
    return await conclude(data, count(data, exchanges), llm, redactor or Redactor())


@pytest.mark.parametrize(
    "source",
    [
        "status == 201 && tier == 'happy_path' && latency_ms == 250",
        "headers['X-Id'] == '7' && 'X-Id' in headers && headers.etag == null",
        "['X-Id'].all(name, headers[name] == '7' && headers[name] != null)",
        "body.items.length == request.body.items.length && text.contains('items')",
        "request.method == 'POST' && request.path == '/orders' && request.params.dry == 1",
    ],
)
async def test_the_names_of_a_response(source):
    data, _ = load(f'{{id: a, type: structural, assert: "{source}"}}')
    exchange = answer({"items": [3, 4]}, headers={"x-id": "7"}, due=1.0, done=1.25)
    [result] = (await outcome(data, [exchange])).results
    assert (result.checked, result.passed) == (1, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_request_body_is_read_as_a_lenient_server_reads_it(encoding):
    data, _ = load("{id: echo, type: structural, assert: body.n == request.body.n}")
    request = Request("POST", "/orders", (), '{"n": 5}'.encode(encoding))
    [result] = (await outcome(data, [answer({"n": 5}, request=request)])).results
    assert result.pass_rate_pct == 100


async def test_a_form_is_a_request_body_too():
    data, _ = load("""{id: a, type: structural, assert: "request.body.q == 'a b'"}""")
    form = Request("POST", "/", (("Content-Type", "application/x-www-form-urlencoded"),), b"q=a+b")
    assert (await outcome(data, [answer({}, request=form)])).results[0].passed == 1


@pytest.mark.parametrize(
    ("source", "said"),
    [("stauts == 1", "Did you mean status"), ("total > 0", "body.total"), ("request.url", "path")],
)
def test_an_unknown_name_is_refused_before_any_traffic(source, said):
    with pytest.raises(UsageError, match=f"r.yaml, line 3: criterion 'a'.*{said}"):
        load(f"{{id: a, type: structural, assert: {source}}}")


async def test_pass_rates_examples_and_the_verdict():
    data, warnings = load(POSITIVE, "{id: clean, type: regex_absent, pattern: Traceback}")
    exchanges = [answer({"total": 1})] * 2 + [answer({"total": -1}), answer({}, 404)]
    done = await outcome(data, [*exchanges, Exchange(REQUEST, failure=Failure.TIMEOUT)])
    assert warnings == done.warnings == []
    assert [(it.id, it.checked, it.passed, it.pass_rate_pct) for it in done.results] == [
        ("positive", 3, 2, 66.66),
        ("clean", 4, 4, 100),
    ]
    example = done.results[0].failing_example
    assert example["evidence"] == "body.total >= 0 is false: body.total = -1"
    assert (example["endpoint"], example["response"]["body"]) == (ORDERS, '{"total": -1}')
    assert done.failed == {ORDERS: "25% of 4 responses missed rubric r (positive)"}
    assert [(it.rule_id, it.count, it.exchange.body) for it in done.failures] == [
        ("positive", 1, b'{"total": -1}')
    ]


@pytest.mark.parametrize(("misses", "failed"), [(3, False), (4, True)])
async def test_max_failure_rate_must_be_exceeded(misses, failed):
    data, _ = load(POSITIVE, head="max_failure_rate: 0.3")
    done = await outcome(data, [answer({"total": n - misses}) for n in range(10)])
    assert bool(done.failed) is bool(done.failures) is failed
    assert done.results[0].failing_example


async def test_a_rule_may_fail_while_the_rubric_holds():
    data, _ = load(POSITIVE, "{id: b, type: regex, pattern: total}", head="threshold: 0.5")
    done = await outcome(data, [answer({"total": -1})])
    assert (done.failed, done.results[0].pass_rate_pct) == ({}, 0)
    rules = ResponseRules(data).for_endpoint(ORDERS)
    assert rules.failures(answer({"total": -1}), Tier.HAPPY, {}) == {}
    assert list(rules.failures(answer({}), Tier.HAPPY, {})) == ["positive", "b"]


@pytest.mark.parametrize(
    "exchange", [Exchange(REQUEST, 201, body=b"\xff<html>"), answer({"total": 1}, cut=True)]
)
async def test_a_body_that_cannot_be_read_does_not_pass(exchange):
    assert (await outcome(load(POSITIVE)[0], [exchange])).failed


async def test_rules_that_check_nothing_are_warned_of():
    data, [warning] = load("{id: lost, type: regex, pattern: a, endpoint: ^/orders}")
    assert "Rule lost of r matches no endpoint" in warning
    assert ResponseRules(data).for_endpoint(ORDERS) is None
    [warning] = (await outcome(load(POSITIVE)[0], [answer({}, 200)])).warnings
    assert "checked nothing" in warning


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ("endpoint: ^GET /order$", "no endpoint that answered matches ^GET /order$"),
        ("endpoint: ^GET /orders$", "no endpoint that answered matches ^GET /orders$"),
        ("when: status == 200", "none met its `when`"),
        ("when: body.totl > 0", "none met its `when`"),
    ],
)
@pytest.mark.parametrize("kind", ["structural, assert: 'true'", "llm_judge, prompt: Is it kind"])
async def test_a_required_rule_that_applied_to_no_response_is_a_reason_to_fail(keys, why, kind):
    for required in (True, False):
        data, _ = load(POSITIVE, f"{{id: a, type: {kind}, required: {required}, {keys}}}")
        done = await outcome(data, [answer({"total": 1})])
        assert done.reasons == [f"required rule a of r applied to no response: {why}"] * required


async def test_one_response_is_enough_for_a_required_rule():
    data, _ = load(*(it.replace("}", ", required: true}") for it in (POSITIVE, POLITE)))
    assert (await outcome(data, [answer({"total": 1}), answer({}, 400)])).reasons == []
    assert len((await outcome(data, [Exchange(REQUEST, failure=Failure.TIMEOUT)])).reasons) == 2


async def test_no_secret_reaches_the_report():
    data, _ = load(
        """{id: a, type: structural, assert: "body.echo == '' || body.password == ''
            || headers['set-cookie'] == '' || body['api_key'] == ''"}""".replace("\n", ""),
        "{id: b, type: regex_absent, pattern: my-own}",
    )
    body = {"echo": "my-own-credential", "password": "hunter2-pw", "api_key": "plainvalue"}
    request = Request("POST", "/orders?k=my-own-credential", (), b'{"password": "hunter2-pw"}')
    exchange = answer(body, request=request, headers={"set-cookie": "sid=abcdefgh"})
    done = await outcome(data, [exchange], redactor=Redactor(["my-own-credential"]))
    shown = repr([done.results, done.failed, [it.evidence for it in done.failures]])
    assert len(done.failures) == 2
    for secret in ("my-own-", "hunter2", "abcdefgh", "plainvalue"):
        assert secret not in shown


def test_shards_add_up_to_the_same_bounded_tally():
    data, _ = load(POSITIVE, POLITE)
    exchanges = [answer({"total": n % 7 - 1, "n": n}, 201 + 199 * (n % 2)) for n in range(3000)]

    def merged(left, right):
        left.merge(pickle.loads(pickle.dumps(right)))
        return left

    whole = count(data, exchanges)
    shards = [count(data, exchanges[start::3]) for start in range(3)]
    assert reduce(merged, shards, RuleTally()) == whole
    assert len(pickle.dumps(whole)) < 3000


def verdict_on(word):
    def reply(call):
        status = "UNMET" if word in call.user else "MET"
        return {"criterion_status": status, "explanation": f"It is {status}."}

    return reply


async def test_a_judge_sees_a_bounded_sample_afterwards():
    data, _ = load(POSITIVE, POLITE)
    exchanges = [answer(f"go away {n}", 400) for n in range(300)] + [answer({"total": 1})] * 100
    with fake_llm(verdict_on("go away")) as server:
        done = await outcome(data, exchanges, open_llm(server.options(), Redactor()))
    assert len(server.calls) == done.results[1].checked == SAMPLE_SIZE
    assert done.failed == {ORDERS: "an estimated 75% of 400 responses missed rubric r (polite)"}
    assert done.failures[0].evidence == "It is UNMET."


async def test_a_judge_sees_the_whole_response_and_its_request_redacted():
    data, _ = load(POLITE)
    sent = {"password": "swordfish", "note": f"{'n' * 2000} the question"}
    request = Request("POST", "/orders", (), json.dumps(sent).encode())
    text = f"swordfish {'x ' * 40_000} my-own-credential, go away"
    redactor = Redactor(["my-own-credential"])
    with fake_llm(verdict_on("go away")) as server:
        llm = open_llm(server.options(), redactor)
        done = await outcome(data, [answer(text, 400, request)], llm, redactor)
    assert done.failures[0].evidence == "It is UNMET."
    for shown in ("the question", '"dry": 1', '"password": "[secret]"', '<response>"[secret] x'):
        assert shown in server.calls[0].user
    assert "swordfish" not in server.received
    assert "my-own" not in server.received


@pytest.mark.parametrize(
    ("key", "budget", "size"),
    [(", max_chars: 300", None, 400), ("", 5000, 20_000), ("", 10**6, 300_000)],
)
@pytest.mark.parametrize("short_ones", [0, 3])
async def test_a_response_that_is_too_long_could_not_be_checked(key, budget, size, short_ones):
    data, _ = load(POLITE.replace("}", f"{key}}}"))
    exchanges = [answer("x" * size, 400), *(answer(n, 400) for n in range(short_ones))]
    with fake_llm(verdict_on("go away")) as server:
        llm = open_llm(server.options(token_budget=budget), Redactor())
        done = await outcome(data, exchanges, llm)
    assert "polite could not be checked" in done.failed[ORDERS]
    assert "too long" in done.failed[ORDERS]
    assert len(server.calls) == done.results[0].passed == short_ones


async def test_a_response_that_the_judge_refuses_is_not_left_out_of_the_sample():
    def reply(call):
        return Fault.REFUSAL if "vile" in call.user else verdict_on("go away")(call)

    with fake_llm(reply) as server:
        llm = open_llm(server.options(), Redactor())
        done = await outcome(load(POLITE)[0], [answer("vile", 400), answer("hi", 400)], llm)
    assert "50% of 2 responses" in done.failed[ORDERS]
    assert "could not be checked" in done.failed[ORDERS]


async def test_a_spent_budget_leaves_a_smaller_sample():
    with fake_llm(verdict_on("go away")) as server:
        llm = open_llm(server.options(token_budget=1500), Redactor())
        done = await outcome(load(POLITE)[0], [answer(n, 400) for n in range(9)], llm)
    assert (done.failed, len(done.warnings)) == ({}, 1)
    assert 0 < done.results[0].checked < SAMPLE_SIZE


async def test_a_judge_that_is_down_is_neither_a_zero_nor_a_pass():
    data, [warning] = load(POLITE)
    assert "No LLM is configured to judge polite" in warning
    exchanges = [answer(n, 400) for n in range(9)]
    with fake_llm(Fault.RETIRED) as server:
        done = await outcome(data, exchanges, open_llm(server.options(), Redactor()))
    assert (len(server.calls), len(done.warnings)) == (1, 1)
    assert "polite could not be checked" in done.failed[ORDERS]
    assert (done.results[0].checked, done.results[0].pass_rate_pct) == (0, None)
    assert [it.rule_id for it in done.failures] == ["polite"]
    assert "none is configured" in (await outcome(data, exchanges)).failed[ORDERS]


async def test_a_judge_that_stops_early_leaves_a_smaller_sample():
    with fake_llm(verdict_on("go away"), Fault.RETIRED) as server:
        llm = open_llm(server.options(), Redactor())
        done = await outcome(load(POLITE)[0], [answer(n, 400) for n in range(9)], llm)
    assert (done.failed, done.results[0].checked, len(done.warnings)) == ({}, 1, 1)


async def test_a_command_is_never_given_half_a_response():
    data, _ = load("{id: a, type: shell, cmd: exit 0}", allow_code=True)
    [failure] = (await outcome(data, [answer("x" * 300_000)])).failures
    assert "256 KB" in failure.evidence


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX commands")
async def test_commands_wait_for_the_end_of_the_timed_phase():
    data, _ = load("{id: a, type: shell, cmd: tee -a seen | grep good}", allow_code=True)
    tally = count(data, [answer("good"), answer("good"), answer("bad")])
    stopped = await conclude(data, tally, None, Redactor(), Stop(requested=True))
    assert stopped.warnings
    assert not Path("seen").exists()
    done = await conclude(data, tally, None, Redactor())
    assert (done.results[0].checked, done.results[0].passed) == (2, 1)
    assert done.failed


async def test_python_rules_travel_with_the_plan():
    Path("r.py").write_text("""
from rubric.rules import Rule, rubric
async def later(text, context):
    return context.data["status"] == 201
rules = rubric("py", Rule("now", "", lambda _, it: it.data["body"]["n"] < 1),
               Rule("later", "", later))
""")
    data, _ = load_rules(Options("url", rules=("r.py",), allow_code=True), [ORDERS])
    Path("r.py").unlink()
    done = await outcome(pickle.loads(pickle.dumps(data)), [answer({"n": 0}), answer({})])
    assert [(it.checked, it.passed) for it in done.results] == [(2, 1), (2, 2)]
    assert done.failures[0].evidence == "KeyError: 'n'"
