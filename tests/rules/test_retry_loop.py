import asyncio
import json
import threading
from decimal import Decimal

import anyio
import pytest
from pydantic import BaseModel, HttpUrl

from rubric.rules import (
    AgentResponse,
    Budget,
    CheckResult,
    Rule,
    averify,
    load_rubric,
    rubric,
    verify,
)
from rubric.rules.checks import (
    forbidden_terms,
    json_schema,
    pii_free,
    regex,
    regex_absent,
    required_terms,
    structural,
    word_count,
)
from rubric.rules.graders import PerCriterionOutput

RULES = rubric("reply", word_count("length", minimum=4), required_terms("timeline", ["timeline"]))
GOOD = "here is the timeline"


class Script:
    def __init__(self, *answers):
        self.answers = answers
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        return self.answers[request.iteration - 1]


@pytest.fixture(params=["verify", "averify"])
def loop(request):
    if request.param == "verify":
        return verify
    return lambda *args, **options: asyncio.run(averify(*args, **options))


def test_failures_come_back_as_feedback(loop):
    agent, events = Script(AgentResponse("no", 10, 2), AgentResponse(GOOD, 20, 5)), []
    run = loop(agent, "the prompt", RULES, on_event=events.append)
    assert (run.passed, run.output, run.stop_reason, run.residuals) == (True, GOOD, "passed", [])
    assert (len(run.iterations), run.total_tokens) == (2, 37)
    first, second = agent.requests
    assert (first.prompt, first.feedback, second.prompt) == ("the prompt", "", "the prompt")
    assert "length (Word count): 1 word\n  Fix: Write at least 4 words." in second.feedback
    assert events == [
        {"type": "iteration", "index": 1, "passed": False, "failures": ["length", "timeline"]},
        {"type": "iteration", "index": 2, "passed": True, "failures": []},
    ]
    assert json.loads(json.dumps(run.to_dict()))["iterations"][0]["output"] == "no"


def test_an_escalation_is_never_fed_back(loop):
    ask = Rule("ask", "Ask", lambda text, _: text != "risky" or CheckResult.escalated("a person"))
    agent = Script("a timeline", "risky", GOOD)
    run = loop(agent, "p", rubric("r", *RULES.rules, ask))
    assert (run.passed, run.stop_reason, run.output) == (False, "escalated", "risky")
    assert len(agent.requests) == 2


def test_a_cycle_rolls_back_to_the_best_attempt(loop):
    run = loop(Script("no", "a timeline", "nope", GOOD), "p", RULES, budget=Budget(9))
    assert (run.stop_reason, len(run.iterations), run.output) == ("cycle_rollback", 3, "a timeline")
    assert [(it.id, it.evidence) for it in run.residuals] == [("length", "2 words")]


def test_the_same_failure_with_new_evidence_is_progress(loop):
    run = loop(Script("timeline", "a timeline", "a b timeline"), "p", RULES)
    assert (run.stop_reason, run.output) == ("max_iterations", "timeline")  # earliest on a tie


@pytest.mark.parametrize(
    ("second", "max_tokens", "reason"),
    [
        (GOOD, 20, "passed"),
        ("no", 20, "cycle_rollback"),
        ("no no", 20, "token_budget"),
        ("no no", 21, "max_iterations"),
    ],
)
def test_the_order_of_stop_reasons(loop, second, max_tokens, reason):
    agent = Script(AgentResponse("no", 5, 5), AgentResponse(second, 5, 5))
    assert loop(agent, "p", RULES, budget=Budget(2, max_tokens)).stop_reason == reason


def test_the_best_attempt_is_one_that_keeps_the_hard_rules(loop):
    rules = rubric("r", *RULES.rules, forbidden_terms("safe", ["secret"], required=True))
    assert loop(Script(f"{GOOD} secret", "no"), "p", rules, budget=Budget(2)).output == "no"


def test_a_file_sets_the_iterations_unless_the_budget_does(loop, tmp_path):
    path = tmp_path / "r.yaml"
    path.write_text("max_iterations: 5\ncriteria: [{id: a, type: structural, assert: words > 9}]")
    rules = load_rubric(path)

    def agent(request):
        return "a " * request.iteration

    assert len(loop(agent, "p", rules).iterations) == 5
    assert len(loop(agent, "p", rules, budget=Budget(max_tokens=9)).iterations) == 5
    assert len(loop(agent, "p", rules, budget=Budget(max_iterations=2)).iterations) == 2


def test_checks_get_the_callers_data_and_sandbox(loop):
    seen = []
    rules = rubric("r", Rule("a", "a", lambda _, it: not seen.append((it.data, it.sandbox))))
    loop(Script("x"), "p", rules, context={"k": 1}, sandbox="box")
    loop(Script("x"), "p", rules)
    assert seen == [({"k": 1}, "box"), ({}, None)]


def test_async_callees_share_one_event_loop(loop):
    loops = []

    async def agent(request):
        await asyncio.sleep(0)
        loops.append(asyncio.get_running_loop())
        return str(request.iteration)

    async def check(text, context):
        loops.append(asyncio.get_running_loop())
        return text == "2"

    async def on_event(event):
        loops.append(asyncio.get_running_loop())

    assert loop(agent, "p", rubric("r", Rule("a", "a", check)), on_event=on_event).passed
    assert (len(loops), len(set(loops))) == (6, 1)


def test_a_plain_agent_may_run_its_own_event_loop(loop):
    assert loop(lambda _: asyncio.run(asyncio.sleep(0, GOOD)), "p", RULES).passed


@pytest.mark.anyio
async def test_verify_works_inside_a_running_loop_on_the_callers_thread():
    here = threading.get_ident()
    rules = rubric("r", Rule("a", "a", lambda *_: threading.get_ident() == here))
    assert verify(lambda _: asyncio.sleep(0, "x"), "p", rules).passed


@pytest.mark.anyio
async def test_cancelling_is_not_taken_for_a_failed_check():
    agent = Script("x", "y", "z")
    with anyio.CancelScope() as scope:

        async def check(text, context):
            scope.cancel()
            await anyio.sleep_forever()

        await averify(agent, "p", rubric("r", Rule("a", "a", check)))
    assert scope.cancelled_caught
    assert len(agent.requests) == 1


def test_the_agents_own_errors_reach_the_caller(loop):
    async def broken(request):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        loop(broken, "p", RULES)
    with pytest.raises(TypeError, match="not NoneType"):
        loop(Script(None), "p", RULES)
    with pytest.raises(TypeError, match="cannot be written as JSON"):
        loop(Script({"when": object()}), "p", RULES)


def test_a_judge_guides_a_stuck_agent_but_cannot_pass_it(loop):
    async def judge(system, user):
        return PerCriterionOutput(criterion_status="MET", explanation="Name a date.")

    agent = Script("timeline", "a timeline", "a b timeline")
    assert not loop(agent, "p", RULES, judge=judge).passed
    assert ["Name a date." in it.feedback for it in agent.requests] == [False, False, True]


def test_the_loop_goes_on_without_guidance(loop, caplog):
    async def judge(system, user):
        raise TimeoutError("too slow")

    assert loop(Script("timeline", "a timeline", GOOD), "p", RULES, judge=judge).passed
    assert "too slow" in caplog.text


class Refund(BaseModel):
    amount: Decimal
    receipt: HttpUrl = HttpUrl("https://shop.example/r")
    tags: set[str] = set()


@pytest.mark.parametrize(
    "make", [dict, Refund, lambda **it: AgentResponse(it), lambda **it: AgentResponse(Refund(**it))]
)
def test_an_agent_may_return_an_object(loop, make):
    answers = [make(amount=Decimal("80.5")), make(amount=Decimal("49.5"))]
    first, second = (getattr(it, "content", it) for it in answers)
    agent = Script(*answers)
    run = loop(agent, "p", rubric("r", structural("small", "amount < 50")))
    assert (run.passed, run.output, type(run.output)) == (True, second, type(second))
    assert [it.previous for it in agent.requests] == [None, first]
    history = [(it.prompt, it.output, [f.id for f in it.failures]) for it in run.iterations]
    assert history == [("p", first, ["small"]), ("p", second, [])]
    assert json.loads(json.dumps(run.to_dict()))["output"]["amount"] == 49.5


def test_a_list_of_models_is_checked_as_json(loop):
    rules = rubric("r", json_schema("list", {"type": "array", "items": {"required": ["amount"]}}))
    assert loop(Script([Refund(amount=1)]), "p", rules).passed


def test_mending_an_answer_in_place_does_not_rewrite_the_history(loop):
    own = {"amount": 60}

    def agent(request):
        if request.previous:
            request.previous["amount"] = own["amount"] = 60 + request.iteration
        return own

    run = loop(agent, "p", rubric("r", structural("small", "amount < 50")))
    assert [it.output["amount"] for it in run.iterations] == [60, 62, 63]


def test_a_new_answer_gets_another_try_though_its_evidence_is_the_same(loop):
    rules = rubric("r", regex("ticket", r"#\d+"))
    assert loop(Script("Hello", "We opened a ticket", "ticket #12"), "p", rules).passed
    for answers in (["Hello", " Hello\n"], ["Hello", "Hi", "Hey"]):
        run = loop(Script(*answers), "p", rules, budget=Budget(9))
        assert (run.stop_reason, len(run.iterations)) == ("cycle_rollback", len(answers))


@pytest.mark.parametrize(
    "rule", [pii_free(), regex_absent("a", r"\w+@\w+"), forbidden_terms("a", ["example"])]
)
def test_fewer_leaks_are_progress(loop, rule):
    leaks = [" ".join(f"jo{n}@example.com" for n in range(count)) for count in (3, 2, 1, 0)]
    assert loop(Script(*leaks), "p", rubric("r", rule), budget=Budget(4)).passed
    run = loop(Script(leaks[1], leaks[2], leaks[2]), "p", rubric("r", rule))
    assert (run.stop_reason, run.output) == ("cycle_rollback", leaks[2])


def test_what_a_hard_rule_denies_is_not_escalated(loop, tmp_path):
    (tmp_path / "r.yaml").write_text("""criteria:
      - {id: cap, type: structural, assert: amount <= 500, required: true}
      - {id: ask, type: structural, assert: amount <= 50, escalate: true, hint: Ask finance.}""")
    rules = load_rubric("r.yaml")
    denied = loop(Script({"amount": 900}), "p", rules, budget=Budget(1))
    assert (denied.stop_reason, denied.chosen.verdict.decision) == ("max_iterations", "deny")

    agent = Script({"amount": 900}, {"amount": 90})
    run = loop(agent, "p", rules)
    assert (run.stop_reason, run.output) == ("escalated", {"amount": 90})
    assert [(it.id, it.hint) for it in run.residuals] == [("ask", "Ask finance.")]
    assert "cap" in agent.requests[1].feedback and "ask" not in agent.requests[1].feedback.lower()


@pytest.mark.parametrize(
    "rule",
    [word_count("a", maximum=3), regex_absent("a", r"\bTODO\b"), required_terms("a", ["timeline"])],
)
def test_an_objects_keys_and_escapes_are_not_its_words(loop, rule):
    answer = AgentResponse({"reply": "a\nTODO\nc\nd", "timeline": None}, None, None)
    assert not loop(Script(answer), "p", rubric("r", rule), budget=Budget(1)).passed
