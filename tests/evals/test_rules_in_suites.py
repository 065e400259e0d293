"""Criteria that code decides: rules, the ground truth and trajectories. No LLM is configured."""

import asyncio
import itertools
from pathlib import Path

import pytest

from rubric import Judgement, RubricError, execute_run
from rubric.evals.matching import agrees
from rubric.reports.evals.compare import compare_evals
from rubric.reports.evals.store import EvalHistory
from rubric.sample_api import create_app
from support.browser import chromium, visit
from support.cli import rubric
from support.fake_llm import fake_llm
from support.packs import ok
from support.scripted_judge import EXAMPLE, scripted_judge
from support.serving import serve

BY_RULES = EXAMPLE.with_name("support.yaml")
TRUTH = {"name": "right", "type": "ground_truth"}
CALL = {"id": "c1", "function": {"name": "find", "arguments": '{"q": "saw", "n": 2}'}}
USE = {"type": "tool_use", "id": "c1", "name": "find", "input": {"q": "saw", "n": 2}}
USAGE = {"input_tokens": 7, "output_tokens": 3}
CHATS = {
    "openai": [
        {"role": "user", "content": "x"},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [CALL],
            "usage": {"input_tokens": 2, "cache_read_input_tokens": 5},
        },
        {"role": "tool", "tool_call_id": "c1", "content": "9"},
        {"role": "assistant", "content": "It is $9.", "usage": {"output_tokens": 3}},
    ],
    "anthropic": {
        "usage": USAGE,
        "messages": [
            {"role": "assistant", "content": [{"type": "text", "text": "Let me look."}, USE]},
            {"role": "user", "content": [{"type": "tool_result", "content": "9"}]},
            {"role": "assistant", "content": [{"type": "text", "text": "It is $9."}]},
        ],
    },
    "responses": {
        "usage": USAGE,
        "output": [
            {"type": "function_call", **CALL["function"]},
            {"type": "function_call_output", "output": "9"},
            {"role": "assistant", "content": [{"type": "output_text", "text": "It is $9."}]},
        ],
    },
}


def run(criteria, agent, scenarios=({"input": "x", "ground_truth": 9},), more=None, **options):
    suite = {"name": "s", "scenarios": list(scenarios), "rubric": {"criteria": criteria}}
    return asyncio.run(execute_run(suite | (more or {}), agent=agent, **options))


def steps(**asserted):
    return [{"name": "steps", "type": "trajectory", **asserted}]


def calling(*tools):
    calls = ({"tool": name, "arguments": {"n": n}} for n, name in enumerate(tools))
    spans = [{"id": n, "type": "tool_call", "data": it} for n, it in enumerate(calls)]
    return lambda _: {"spans": spans, "final_output": "done"}


def test_the_example_suite_finds_the_planted_fault_with_no_llm():
    with serve(create_app()) as faulty, serve(create_app(faults=False)) as sound:
        assert rubric("eval", BY_RULES, "--agent", f"{sound}/agent").code == 0
        result = rubric("eval", BY_RULES, "--agent", f"{faulty}/agent", "--html", "r.html")
    assert result.code == 1
    assert "price-with-shipping, correctness fail: it should say $94.00" in result.out
    assert "7 of 8 scenarios passed" in ok("report", "latest")
    ok("report", "--markdown", "r.md")
    assert "| FAILED | `price-with-shipping` | fail |" in Path("r.md").read_text()
    assert rubric("compare", "previous", "latest", "--markdown", "c.md").code == 1
    assert "correctness now fails" in Path("c.md").read_text()
    with chromium() as browser, visit(browser, Path("r.html").resolve().as_uri()) as page:
        page.get_by_role("link", name="price-with-shipping").click()
        assert "it should say $94.00" in page.locator("section:target").inner_text()


@pytest.mark.parametrize(
    ("output", "truth", "contains", "exact"),
    [
        ("It is **Paris**.", "paris", True, False),
        (" paris. ", "Paris", True, True),
        ("A Parisian", "Paris", False, False),
        ("It costs $12.50", "12", False, False),
        ("It costs $12.50", "$12", False, False),
        ("It is -4", 4, False, False),
        ("$1,200.00", "1200", True, True),
        ("rooms 3-5", "5", True, False),
        ("mary.jo@example.com", "jo@example.com", False, False),
        ("non-positive", "positive", False, False),
        ("€12.50", "$12.50", False, False),
        ("5 million", 5, False, False),
        ("5 million", 5_000_000, True, True),
        ("3/4 at 10:30 for 12,50 €", [3], False, False),
        ("at 10:30", "10:30", True, False),
        ("2134", "02134", False, False),
        ("10kg", "10 kg", True, True),
        ("2024-01-05T10:00:00", "2024-01-05", True, False),
        (0.1 + 0.2, 0.3, True, True),
        ("12345678901234567", "12345678901234568", False, False),
        ("It is a B", "A", False, False),
        ({"city": "Paris"}, "city", False, False),
        ('```json\n{"a": 1, "b": 2}\n```', {"a": 1}, True, False),
        ({"a": True}, {"a": 1}, False, False),
        ({"a": [1]}, '{"a": [1]}', True, True),
        ("red and blue", ["blue", "red"], True, False),
        ("", 0, False, False),
        ("False", False, True, True),
    ],
)
def test_a_match_with_the_ground_truth(output, truth, contains, exact):
    assert [agrees(output, truth, exactly=it) for it in (False, True)] == [contains, exact]


def test_every_rubric_criterion_decides_on_the_output_as_it_was_given():
    criteria = [
        {"name": "shape", "type": "json_schema", "schema": {"required": ["sum"]}},
        {"name": "sum", "type": "structural", "assert": "sum == context.ground_truth"},
        {"name": "private", "type": "regex_absent", "pattern": r"jo@corp\.io"},
        {"name": "unused", "type": "regex", "pattern": "x", "when": "sum > 100"},
    ]
    result = run(criteria, lambda _: {"sum": 9, "to": "jo@corp.io"})
    marks = {it.name: it.passed for it in result.scenarios[0].criteria}
    assert marks == {"shape": True, "sum": True, "private": False}
    assert "jo@corp.io" not in result.model_dump_json()
    assert result.warnings == ["unused did not apply to 1."]
    assert run(criteria[3:], lambda _: {"sum": 9}).result == "ERROR"


def test_a_hard_rule_outweighs_the_judge_and_its_outage():
    async def pleased(system, user):
        return Judgement(score=5, justification="Fine.", span_ids=["final"])

    criteria = [
        {"name": "tone", "description": "Polite", "weight": 1000},
        {"name": "kind", "type": "llm_judge", "prompt": "Is it kind?"},
        TRUTH | {"required": True},
    ]
    assert run(criteria, lambda _: "9", judge=pleased).score == 5
    for judge in (pleased, lambda *_: 1 / 0):
        result = run(criteria, lambda _: "8", judge=judge)
        assert (result.result, result.score) == ("FAILED", 1)


@pytest.mark.parametrize("form", CHATS)
def test_messages_are_a_trajectory(form):
    calls = [{"tool": "find", "arguments": {"q": "saw"}}]
    prices = {"prices": {"agent": {"input": 1000, "output": 10_000}}}
    criteria = [TRUTH, *steps(calls=calls, order="exact", max_tokens=10)]
    result = run(criteria, lambda _: CHATS[form], more=prices)
    assert (result.passed, result.scenarios[0].final_output) == (True, "It is $9.")
    assert result.agent_cost == 0.037
    for asserted in ({"never": ["find"]}, {"max_tokens": 9}, {"max_steps": 1}, {"calls": []}):
        assert run(steps(**asserted), lambda _: CHATS[form]).result == "FAILED"


def test_a_conversation_that_was_handed_over_is_not_the_agents_work():
    given = [*CHATS["openai"], {"role": "user", "content": "Thanks"}]
    scenarios, bye = [{"input": given, "ground_truth": 9}], {"role": "assistant", "content": "Bye."}
    for history in (given, given[1:], [it | {"id": 1} for it in given], []):
        assert run(steps(never=["find"]), lambda _, it=history: [*it, bye], scenarios).passed
    assert not run([TRUTH], lambda _: [it | {"id": 1} for it in given], scenarios).passed
    again = CHATS["openai"][1:]
    for answer in (again, [*given, *again]):
        assert run(steps(never=["find"]), lambda _, it=answer: it, scenarios).result == "FAILED"


def said(*content):
    return {"role": "assistant", "content": list(content)}


@pytest.mark.parametrize(
    "answer",
    [
        [said({"toolUse": {"name": "delete", "input": {}}})],
        [said({"type": "tool-call", "toolName": "delete"})],
        [said({"type": "some_tool"})],
        [{"role": "tool", "name": "delete", "content": "ok"}, said()],
        {"messages": [said()], "tool_calls": [{"name": "delete"}]},
        [{"type": "ai", "content": "", "tool_calls": [{"name": "delete", "args": {}}]}],
    ],
)
def test_a_call_in_another_form_is_not_overlooked(answer):
    assert not run(steps(never=["delete"]), lambda _: answer).passed


@pytest.mark.parametrize(
    "answer",
    [
        [{"choices": [{"message": it}]} for it in (CHATS["openai"][1], said({"text": "No."}))],
        {"messages": [{"type": "human", "content": "saw"}, {"type": "ai", "content": "No."}]},
        [{"role": "user", "content": "saw"}],
        {"answer": "No.", "messages": [said({"text": "saw"})]},
    ],
)
def test_only_the_answer_is_matched(answer):
    scenarios = [{"input": "x", "ground_truth": "saw"}]
    assert run([TRUTH], lambda _: answer, scenarios).result == "FAILED"


@pytest.mark.parametrize(
    ("asserted", "passed"),
    [
        ({"calls": ["b", "a"]}, True),
        ({"calls": ["b", "b"]}, False),
        ({"calls": ["a", {"tool": "a", "arguments": {"n": 0}}]}, True),
        ({"calls": [{"tool": "a", "arguments": {"n": "0"}}]}, False),
        ({"calls": ["b", "a"], "order": "in_order"}, True),
        ({"calls": ["a", "a", "b"], "order": "in_order"}, False),
        ({"calls": ["a", "b"], "order": "exact"}, False),
        ({"never": [{"tool": "b", "arguments": {"n": 5}}]}, True),
        ({"max_tool_calls": 2}, False),
        ({"max_seconds": 1e-9}, False),
    ],
)
def test_tools_their_arguments_and_their_order(asserted, passed):
    own = [{"input": "x", "ground_truth": "done", "trajectory": asserted}]
    for result in (run(steps(**asserted), calling(*"aba")), run([TRUTH], calling(*"aba"), own)):
        assert result.result == ("PASSED" if passed else "FAILED")


@pytest.mark.parametrize(
    ("asserted", "agent"),
    [
        ({"never": ["refund"]}, lambda _: "Refunded."),
        ({"max_steps": 3}, lambda _: {"final_output": "Refunded."}),
        ({"max_tokens": 3}, calling("a")),
        ({"max_tokens": 99}, lambda _: [said() | {"usage": USAGE}, said()]),
        ({"never": ["refund"]}, calling(None)),
    ],
)
def test_what_the_agent_did_not_show_is_no_pass(asserted, agent):
    assert run(steps(**asserted), agent).result == "ERROR"


def flaky(*passes, repeat=10):
    """Each scenario passes that many of its trials."""
    counts = [itertools.count() for _ in passes]
    scenarios = [{"input": n, "ground_truth": "yes"} for n in range(len(passes))]

    async def agent(n):
        return "yes" if next(counts[n]) < passes[n] else "no"

    return run([TRUTH], agent, scenarios, repeat=repeat)


def test_repeats_give_a_pass_rate_and_a_spread():
    steady, unsteady = flaky(10, 5).scenarios
    assert (steady.status, steady.pass_rate, steady.spread) == ("PASSED", 1, 0)
    assert (unsteady.status, unsteady.pass_rate, unsteady.score) == ("FAILED", 0.5, 3)
    assert (round(unsteady.spread, 2), unsteady.final_output) == (2.11, "no")


@pytest.mark.parametrize(
    ("before", "after", "regressed"),
    [
        ([8], [6], False),
        ([10], [9], False),
        ([10], [4], True),
        ([8] * 12, [6] * 12, True),
        ([8, 6] * 6, [6, 8] * 6, False),
    ],
)
def test_compare_tells_a_fall_from_chance(before, after, regressed):
    comparison = compare_evals(flaky(*before), flaky(*after), 0.1)
    assert bool(comparison.regressions) == regressed
    assert any("may be chance" in it for it in comparison.warnings) != regressed


def test_the_judges_cost_is_what_was_paid(monkeypatch):
    Path("s.yaml").write_text(EXAMPLE.read_text() + "prices: {judge: {input: 1, output: 1}}")
    with fake_llm(scripted_judge) as llm, serve(create_app()) as url:
        for name, value in llm.env().items():
            monkeypatch.setenv(name, value)
        said = [rubric("eval", "s.yaml", "--agent", f"{url}/agent").out for _ in range(2)]
    costs = [EvalHistory().get(it).judge_cost for it in ("e1", "e2")]
    assert costs == [0.0096, 0] and "$0.00960" in said[0]


@pytest.mark.parametrize(
    ("criterion", "words"),
    [
        ("{name: a, type: regex, pattern: '('}", "line 5: criterion 'a': in 'pattern'"),
        ("{name: a, type: regx}", "Did you mean 'regex'"),
        ("{type: regex, pattern: a}", "line 5: a criterion needs a 'name'"),
        ("{name: a, type: trajectory}", "asserts nothing"),
        ("{name: a, type: trajectory, max_step: 1}", "Did you mean 'max_steps'"),
        ("{name: a, type: shell, cmd: touch ran}", "--allow-code"),
        ("{name: a, type: ground_truth}", "line 2: scenario '1' has no 'ground_truth'"),
    ],
)
def test_a_mistake_is_named_before_the_agent_is_called(criterion, words):
    Path("s.yaml").write_text(
        f"name: s\nscenarios: [{{input: x}}]\nrubric:\n criteria:\n - {criterion}"
    )
    with pytest.raises(RubricError) as error:
        asyncio.run(execute_run("s.yaml", agent=lambda _: Path("ran").touch()))
    assert words in str(error.value) and not Path("ran").exists()
