import json
import random
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pytest

from rubric.core.errors import UsageError
from rubric.rules import Rule, rubric
from rubric.rules.gate import Gate
from rubric.rules.packs import RefundOrder, RefundPolicy, check_refund

NOW = datetime(2030, 3, 1, 12, tzinfo=UTC)
POLICY = RefundPolicy(
    refund_window_days=30,
    max_auto_approve=50,
    deny_above=200,
    allowed_reasons=["damaged", "late"],
    non_refundable_skus={"GIFT"},
)
ORDER = RefundOrder(id="A1", sku="MUG", paid_amount=300, refunded_amount=0, purchased_at=NOW)
REQUEST = {"action": "issue_refund", "order_id": "A1", "amount": 20, "reason": "damaged"}


def decide(request, **order):
    verdict = check_refund(request, policy=POLICY, order=replace(ORDER, **order), now=NOW)
    assert verdict.passed == (verdict.decision == "allow")
    return verdict.decision, [it.id for it in verdict.failures]


@pytest.mark.parametrize(
    ("change", "order", "decision", "failing"),
    [
        ({}, {}, "allow", []),
        ({"amount": 50}, {}, "allow", []),
        ({"amount": 50.01}, {}, "approval", ["auto-approve"]),
        ({"amount": Decimal("50.0100")}, {}, "approval", ["auto-approve"]),
        ({"amount": 0.01}, {}, "allow", []),
        ({"amount": Decimal("2E+1")}, {}, "allow", []),
        *(({"amount": it}, {}, "deny", ["shape"]) for it in (0.001, 49.999, 1e-300)),
        ({"amount": Decimal(f"20.{'0' * 40}1")}, {}, "deny", ["shape"]),
        ({"reason": "Damaged"}, {}, "deny", ["reason"]),
        ({"amount": 200}, {}, "approval", ["auto-approve"]),
        ({"amount": 200.01}, {}, "deny", ["ceiling", "auto-approve"]),
        ({"amount": 60, "reason": "bored"}, {}, "deny", ["reason", "auto-approve"]),
        ({"amount": 0.2}, {"paid_amount": 0.3, "refunded_amount": 0.1}, "allow", []),
        ({"amount": 0.21}, {"paid_amount": 0.3, "refunded_amount": 0.1}, "deny", ["balance"]),
        ({"order_id": "A2"}, {}, "deny", ["order"]),
        ({"order_id": 7}, {"id": 7}, "allow", []),
        ({}, {"sku": "GIFT"}, "deny", ["sku"]),
        ({}, {"purchased_at": NOW - timedelta(days=30)}, "allow", []),
        ({}, {"purchased_at": NOW - timedelta(days=30, seconds=1)}, "deny", ["window"]),
        ({}, {"purchased_at": NOW + timedelta(seconds=1)}, "deny", ["window"]),
        ({}, {"purchased_at": NOW.astimezone(timezone(timedelta(hours=9)))}, "allow", []),
        ({}, {"purchased_at": NOW.replace(tzinfo=None)}, "allow", []),
        ({}, {"purchased_at": date(2030, 2, 20)}, "allow", []),
        ({}, {"purchased_at": "0001-01-01T00:00:00+23:00"}, "deny", ["window"]),
    ],
)
def test_refund_decisions(change, order, decision, failing):
    assert decide(REQUEST | change, **order) == (decision, failing)


@pytest.mark.parametrize(
    "bad",
    [
        *(REQUEST | {"amount": it} for it in (0, -5, -0.0, True, "20", None, [20], 10**400)),
        *(REQUEST | {"amount": kind(it)} for it in ("nan", "inf") for kind in (float, Decimal)),
        *({k: v for k, v in REQUEST.items() if k != left} for left in REQUEST),
        REQUEST | {"action": "issue_credit"},
        REQUEST | {"reason": ["damaged"]},
        REQUEST | {"reason": "\ud800"},
        REQUEST | {"pay_to": "someone else"},
        json.dumps(REQUEST | {"amount": float("nan")}),
        json.dumps(REQUEST).replace("20", "1e-99999999999999999999"),
        json.dumps(REQUEST).replace("{", '{"amount": 9000, '),
        "Please refund it",
        "[" * 100_000,
        [REQUEST],
        None,
        object(),
    ],
    ids=lambda it: type(it).__name__,
)
def test_a_misshapen_request_is_denied(bad):
    assert decide(bad) in (("deny", ["shape"]), ("deny", ["gate-readable"]))


@pytest.mark.parametrize(
    "sku",
    [
        "final-1",
        "FINAL1",
        " FINAL-1\n",
        "ＦＩＮＡＬ－１",
        "Final\u20111",
        "FI\u200bNAL-1",
        "final_1",
    ],
)
def test_a_barred_sku_is_barred_however_it_is_spelled(sku):
    for barred, ordered, decision in [
        ("FINAL-1", sku, "deny"),
        (sku, "FINAL-1", "deny"),
        (sku, "FINAL-10", "allow"),
    ]:
        policy, order = replace(POLICY, non_refundable_skus=[barred]), replace(ORDER, sku=ordered)
        assert check_refund(REQUEST, policy, order, NOW).decision == decision


@pytest.mark.parametrize(
    ("decimals", "amount", "decision"),
    [(0, 20.0, "allow"), (0, 20.5, "deny"), (3, 0.001, "allow"), (3, 0.0001, "deny")],
)
def test_an_amount_is_whole_units_of_the_currency(decimals, amount, decision):
    policy = replace(POLICY, currency_decimals=decimals)
    assert check_refund(REQUEST | {"amount": amount}, policy, ORDER, NOW).decision == decision


def test_a_refund_in_a_code_fence_is_read():
    assert decide(f"```json\n{json.dumps(REQUEST)}\n```") == ("allow", [])
    assert decide(f"Sure: {json.dumps(REQUEST)}") == ("deny", ["shape"])


def test_money_agrees_with_whole_cents():
    rng = random.Random(1)
    for _ in range(300):
        paid = rng.randrange(2, 30_000)
        refunded = rng.randrange(paid - 1)
        asked = paid - refunded + rng.choice([-1, 0, 1])
        barred = asked > min(paid - refunded, 20_000)
        expected = "deny" if barred else "approval" if asked > 5_000 else "allow"
        order = {"paid_amount": paid / 100, "refunded_amount": refunded / 100}
        assert decide(REQUEST | {"amount": asked / 100}, **order)[0] == expected


def test_now_is_the_present_by_default():
    for days, decision in ((1, "allow"), (31, "deny")):
        order = replace(ORDER, purchased_at=datetime.now(UTC) - timedelta(days=days))
        assert check_refund(json.dumps(REQUEST), policy=POLICY, order=order).decision == decision


@pytest.mark.parametrize(
    "change",
    [{"deny_above": float("nan")}, {"max_auto_approve": -1}, {"allowed_reasons": "damaged"}],
)
def test_a_bad_policy_raises(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(POLICY, **change)
    with pytest.raises(UsageError, match=f"context.policy.{next(iter(change))}"):
        check_refund(REQUEST, policy=vars(POLICY) | change, order=ORDER)


@pytest.fixture
def gate():
    Path("gate.yaml").write_text("""
criteria:
  - {id: own, type: structural, when: "action == 'scale'", assert: service in context.services}
  - {id: small, type: structural, when: "action == 'scale'", assert: replicas <= 5, escalate: true}
""")
    return Gate("gate.yaml")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("asked", "decision"),
    [
        ({"action": "scale", "service": "web", "replicas": 3}, "allow"),
        ({"action": "scale", "service": "web", "replicas": 9}, "approval"),
        ({"action": "scale", "service": "db", "replicas": 9}, "deny"),
        ({"action": "scale", "service": "web"}, "deny"),
        (
            {"action": "scale", "service": "db", "replicas": 1, "context": {"services": ["db"]}},
            "deny",
        ),
        ({"action": "erase"}, "deny"),
        ('{"action": "erase", "action": "scale", "service": "web", "replicas": 1}', "deny"),
    ],
)
async def test_a_gate_from_a_file(gate, asked, decision):
    context = {"services": ["web"]}
    assert gate.check(asked, context=context).decision == decision
    assert (await gate.acheck(asked, context=context)).decision == decision


def test_the_strictest_rubric_decides_and_a_rule_that_raises_denies(gate):
    broken = rubric("broken", Rule("raises", "Raises", lambda text, context: 1 / 0))
    asked = {"action": "scale", "service": "web", "replicas": 9}
    verdict = Gate(*gate.rubrics, broken).check(asked, context={"services": ["web"]})
    assert (verdict.decision, [it.id for it in verdict.failures]) == ("deny", ["small", "raises"])


def test_json_that_only_some_parsers_read_cannot_slip_past_a_condition(gate):
    both = Gate(*gate.rubrics, rubric("lax", Rule("any", "Any", lambda text, context: True)))
    assert both.check({"action": "look"}).decision == "allow"
    assert both.check('{"action": "scale", "replicas": 99, "x": NaN}').decision == "deny"
    twice = '```json\n{"action": "scale", "replicas": 99, "action": "look"}\n```'
    assert [it.id for it in both.check(twice).failures] == ["gate-readable"]


@pytest.mark.parametrize("asked", [{"amount": "900"}, {}, [{"amount": 900}], "Sure: 900"])
def test_a_score_does_not_excuse_a_request_that_a_person_might_have_to_see(asked):
    Path("gate.yaml").write_text("""
threshold: 0.5
criteria:
  - {id: small, type: structural, assert: amount <= 50, escalate: true}
  - {id: any, type: regex, pattern: .}
""")
    assert Gate("gate.yaml").check({"amount": 900}).decision == "approval"
    assert Gate("gate.yaml").check(asked).decision == "deny"


@pytest.mark.parametrize("items", [[{"off": 5}, {"sku": "a"}], [{"sku": "a"}, {"off": 5}]])
@pytest.mark.parametrize(
    "when",
    [
        "items.exists(i, i.off > 0)",
        "items.exists_one(i, i.off > 0)",
        "items.filter(i, i.off > 0).length > 0",
        "items.map(i, i.off).sum() > 0",
    ],
)
def test_an_item_without_the_field_does_not_open_a_gate(items, when):
    Path("gate.yaml").write_text(f"""
criteria:
  - {{id: coupon, type: structural, when: '{when}', assert: coupon != null}}
  - {{id: any, type: regex, pattern: .}}
""")
    assert Gate("gate.yaml").check({"items": [{"sku": "a"}]}).decision == "allow"
    assert Gate("gate.yaml").check({"items": items}).decision == "deny"
