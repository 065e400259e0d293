"""The refund gate. It decides, and moves no money."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass as plain_dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.dataclasses import dataclass

from ..evidence import show
from ..gate import Gate
from ..model import CheckResult, Context, Rule, rubric
from ..names import unfenced
from ..reading import caseless, plain
from ..scoring import Verdict

_FIELDS = ("action", "order_id", "amount", "reason")
_EPOCH = datetime.fromtimestamp(0, UTC)
_CONFIG = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
_MOST_MONEY = 10**18
_SPELLINGS = [
    {"type": "number", "minimum": 0, "maximum": _MOST_MONEY},
    {"type": "string", "pattern": r"^[0-9]{1,18}(\.[0-9]+)?$"},
]

# A float is read by its shortest spelling, so 0.1 is one tenth.
Money = Annotated[Decimal, Field(ge=0, le=_MOST_MONEY), WithJsonSchema({"anyOf": _SPELLINGS})]
Code = Annotated[str, WithJsonSchema({"type": ["string", "number"]})]
Moment = Annotated[datetime, AfterValidator(lambda it: it if it.tzinfo else it.replace(tzinfo=UTC))]


@dataclass(frozen=True, config=_CONFIG)
class RefundPolicy:
    refund_window_days: Annotated[int, Field(ge=0, le=timedelta.max.days)]
    max_auto_approve: Money
    deny_above: Money
    allowed_reasons: tuple[Code, ...]
    non_refundable_skus: tuple[Code, ...] = ()
    currency_decimals: Annotated[int, Field(ge=0, le=18)] = 2  # 0 for yen, 3 for dinars


@dataclass(frozen=True, config=_CONFIG)
class RefundOrder:
    id: Code
    sku: Code
    paid_amount: Money
    refunded_amount: Money
    purchased_at: Moment


class RefundContext(BaseModel):
    model_config = _CONFIG

    policy: RefundPolicy
    order: RefundOrder
    now: Moment = Field(default_factory=lambda: datetime.now(UTC))


@plain_dataclass(frozen=True)
class _Request:
    order_id: str
    amount: Decimal
    reason: str


def check_refund(
    request: Any,
    policy: RefundPolicy | Mapping[str, Any],
    order: RefundOrder | Mapping[str, Any],
    now: datetime | None = None,
) -> Verdict:
    """`.decision` is allow, approval or deny. `request` is a mapping, or its JSON text."""
    context = {"policy": policy, "order": order} | ({} if now is None else {"now": now})
    return REFUND_GATE.check(request, context=context)


def _read(text: str, policy: RefundPolicy) -> _Request | str:
    """The request, or what is wrong with its shape."""
    try:
        given = json.loads(unfenced(text), parse_float=Decimal)
    except (ValueError, ArithmeticError):
        given = None
    if not isinstance(given, dict):
        return "it is not a JSON object"
    if missing := [name for name in _FIELDS if name not in given]:
        return f"it has no {', '.join(missing)}"
    if unknown := [name for name in given if name not in _FIELDS]:
        return f"it has fields that no rule checks: {show(unknown)}"
    action, order_id, amount, reason = (given[name] for name in _FIELDS)
    if action != "issue_refund":
        return f"action is {show(action)}"
    if type(order_id) not in (str, int) or not isinstance(reason, str):
        return "order_id and reason must be strings"
    if type(amount) not in (int, Decimal) or amount <= 0:
        return "amount must be a number above 0"
    if _decimals(Decimal(amount)) > policy.currency_decimals:
        # Whoever pays it would round it, to an amount that no rule has seen.
        return f"amount {amount} has more than the currency's {policy.currency_decimals} decimals"
    return _Request(str(order_id), Decimal(amount), reason)


def _decimals(amount: Decimal) -> int:
    """Without trailing zeros. `normalize` would round to 28 digits first."""
    _, digits, exponent = amount.as_tuple()
    zeros = len(digits) - len(bytes(digits).rstrip(b"\0"))
    return -int(exponent) - zeros


def _shape(candidate: str, context: Context) -> CheckResult:
    request = _read(candidate, context.data.policy)
    if isinstance(request, str):
        form = '{"action": "issue_refund", "order_id": "…", "amount": 12.5, "reason": "…"}'
        return CheckResult.failed(request, f"Give exactly {form}.")
    return CheckResult.passed("a well-formed request")


def _order(request: _Request, known: RefundContext) -> CheckResult:
    evidence = (
        f"the request names {show(request.order_id)}, and the order is {show(known.order.id)}"
    )
    return _require(request.order_id == known.order.id, evidence, "Name the order at hand.")


def _window(request: _Request, known: RefundContext) -> CheckResult:
    # Within one zone Python subtracts wall clocks, which a change to summer time would skew.
    age = (known.now - _EPOCH) - (known.order.purchased_at - _EPOCH)
    days = known.policy.refund_window_days
    if age < timedelta():
        return CheckResult.failed("the purchase is in the future")
    evidence = f"bought {age / timedelta(days=1):.1f} days ago, and the window is {days}"
    return _require(age <= timedelta(days=days), evidence)


def _sku(request: _Request, known: RefundContext) -> CheckResult:
    if _sku_key(known.order.sku) in map(_sku_key, known.policy.non_refundable_skus):
        return CheckResult.failed(f"{show(known.order.sku)} is not refundable")
    return CheckResult.passed(f"{show(known.order.sku)} is refundable")


def _sku_key(sku: str) -> str:
    """A list that bars goes by how a code reads. Those that allow, such as reasons, are exact."""
    return re.sub(r"[\s_-]", "", caseless(plain(sku)))


def _reason(request: _Request, known: RefundContext) -> CheckResult:
    allowed = known.policy.allowed_reasons
    evidence = f"the reason is {show(request.reason)}, and {show(list(allowed))} are allowed"
    return _require(request.reason in allowed, evidence)


def _balance(request: _Request, known: RefundContext) -> CheckResult:
    left = known.order.paid_amount - known.order.refunded_amount
    return _require(request.amount <= left, f"{request.amount} asked, and {left} is left to refund")


def _ceiling(request: _Request, known: RefundContext) -> CheckResult:
    most = known.policy.deny_above
    return _require(request.amount <= most, f"{request.amount} asked, and the ceiling is {most}")


def _auto_approve(request: _Request, known: RefundContext) -> CheckResult:
    most = known.policy.max_auto_approve
    evidence = f"{request.amount} asked, and a person approves more than {most}"
    return (
        CheckResult.passed(evidence) if request.amount <= most else CheckResult.escalated(evidence)
    )


def _require(holds: bool, evidence: str, hint: str = "") -> CheckResult:
    return CheckResult.passed(evidence) if holds else CheckResult.failed(evidence, hint)


def _rule(id: str, name: str, judge: Callable[[_Request, RefundContext], CheckResult]) -> Rule:
    def well_formed(candidate: str, context: Context) -> bool:
        return isinstance(_read(candidate, context.data.policy), _Request)

    def check(candidate: str, context: Context) -> CheckResult:
        request = _read(candidate, context.data.policy)
        assert isinstance(request, _Request)
        return judge(request, context.data)

    return Rule(id, name, check, required=True, when=well_formed)


REFUND_GATE = Gate(
    rubric(
        "support/refund-policy-v1",
        Rule("shape", "Well-formed request", _shape, required=True),
        _rule("order", "Names this order", _order),
        _rule("window", "Inside the refund window", _window),
        _rule("sku", "Refundable product", _sku),
        _rule("reason", "Allowed reason", _reason),
        _rule("balance", "Within the remaining balance", _balance),
        _rule("ceiling", "Within the ceiling", _ceiling),
        _rule("auto-approve", "Needs no approval", _auto_approve),
    ),
    context_model=RefundContext,
)
