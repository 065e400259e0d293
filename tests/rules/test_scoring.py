import json

import pytest

from rubric.rules import CheckResult, Outcome, Rule, evaluate, rubric

PASS = CheckResult.passed("fine")
FAIL = CheckResult.failed("wrong", "fix it")
ASK = CheckResult.escalated("too much")


def verdict(*rules, threshold=1.0):
    made = [
        Rule(f"r{index}", "rule", lambda *_, result=result: result, **options)
        for index, (result, options) in enumerate(rules)
    ]
    return evaluate(rubric("r", *made, threshold=threshold), "text")


def test_the_score_is_the_weighted_share():
    rules = (PASS, {"weight": 3}), (FAIL, {}), (PASS, {})
    assert verdict(*rules).score == 0.8  # (3 + 1) / 5
    assert verdict(*rules, threshold=0.8).passed
    assert not verdict(*rules, threshold=0.81).passed


def test_decimal_weights_reach_their_threshold():
    rules = (PASS, {"weight": 0.1}), (PASS, {"weight": 0.7}), (FAIL, {"weight": 0.2})
    assert verdict(*rules, threshold=0.8).passed


@pytest.mark.parametrize("weight", [0, 1])
def test_a_hard_rule_fails_the_output_whatever_the_score(weight):
    result = verdict(
        (PASS, {"weight": 99}), (FAIL, {"required": True, "weight": weight}), threshold=0
    )
    assert result.score >= 0.99
    assert (result.passed, result.decision) == (False, "deny")


def test_a_rule_that_does_not_apply_leaves_the_score_alone():
    never = {"when": lambda *_: False, "required": True}
    assert verdict((PASS, {}), (FAIL, {}), (PASS, never), (FAIL, {"endpoint": "GET"})).score == 0.5
    assert verdict((FAIL, never)).passed


@pytest.mark.parametrize(
    "rule",
    [
        Rule("r", "raises", lambda *_: 1 / 0),
        Rule("r", "returns nothing", lambda *_: None),
        Rule("r", "returns a string", lambda *_: "passed"),
        Rule("r", "forgets to call", lambda *_: CheckResult.passed),
        Rule("r", "its condition raises", lambda *_: PASS, when=lambda *_: 1 / 0),
    ],
    ids=lambda rule: rule.name,
)
def test_a_broken_rule_never_passes(rule):
    result = evaluate(rubric("r", rule), "text")
    assert (result.passed, result.score, result.results[0].outcome) == (False, 0, Outcome.ERROR)


def test_a_check_may_return_a_bool():
    assert [it.passed for it in verdict((True, {}), (False, {})).results] == [True, False]


def test_an_escalation_needs_approval_unless_something_else_denies():
    assert verdict((PASS, {}), (ASK, {}), threshold=0).decision == "approval"
    assert verdict((PASS, {}), (ASK, {"required": True})).decision == "approval"
    assert verdict((FAIL, {}), (ASK, {})).decision == "deny"


def test_a_verdict_is_json():
    [result] = json.loads(json.dumps(verdict((FAIL, {})).to_dict()))["results"]
    assert result == {
        "id": "r0",
        "name": "rule",
        "outcome": "failed",
        "passed": False,
        "evidence": "wrong",
        "hint": "fix it",
        "weight": 1.0,
        "required": False,
    }
