"""The fields that a write sets, and other valid values for them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from ...core.case import ABSENT, Spot, spot_name
from ...core.operation import Json
from ...core.secret_shapes import is_secret_name
from ...fuzzer.graph.words import Words, plain, words
from ...fuzzer.values.shapes import members
from ..ledger.nonces import is_nonce
from ..ledger.rows import field_name, own_part
from ..resources.changes import STAMP
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Draft
from ..resources.keys import key_names
from .signs import agree

MONEY = frozenset(
    "balance credit amount price total subtotal cost fee discount cent point wallet fund stock"
    " quantity qty quota".split()
)
_BOOKKEEPING = re.compile(r"(?i)version|revision|^_?rev$|serial|generation|created|^_")
_LOGIN = frozenset({"username", "email", "login", "emailaddress"})
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_VARIANTS = 4
_MOST_FIELDS = 25


@dataclass(frozen=True)
class Field:
    spot: Spot  # in the request
    name: str  # as a reading has it

    def __str__(self) -> str:
        return spot_name(self.spot)


def is_money(name: str) -> bool:
    return not MONEY.isdisjoint(words(name))


def is_bookkeeping(name: str) -> bool:
    return bool(STAMP.search(name) or _BOOKKEEPING.search(name))


def settable(dispatcher: Dispatcher, draft: Draft, noun: Words) -> list[Field]:
    """Those whose value says nothing of which row is meant, and which a read may show."""
    node, inputs, drafter = draft.node, draft.inputs, dispatcher.drafter
    at, part = own_part(inputs.body, noun)
    if not isinstance(part, dict) or isinstance(inputs.body, list):
        return []
    fixed = {*draft.refs, *draft.tokens, *drafter.pins(node, inputs)}
    keys = (
        set() if node.makes and not node.chooses_key else key_names(dispatcher.graph, node.subject)
    )
    keys |= _LOGIN if node.endpoint in dispatcher.known.own_account else set()
    fields = []
    for spot, value in dict([*inputs.walk(), *drafter.cases(node).additions(inputs)]).items():
        inner, name = spot[1 + len(at) :], str(spot[-1])
        if spot[: 1 + len(at)] != ("body", *at) or not inner or int in map(type, inner):
            continue
        if isinstance(value, dict) or spot in fixed or plain(name) in keys or is_nonce(spot):
            continue
        is_id = dispatcher.guard.references.is_id(node, inputs.with_value(spot, value), spot)
        if not (is_id or is_secret_name(name) or is_bookkeeping(name)):
            fields.append(Field(spot, field_name(inner)))
    return fields[:_MOST_FIELDS]


def varied(dispatcher: Dispatcher, draft: Draft, field: Field, present: Json) -> Iterator[Draft]:
    """Valid requests that give a field another value than its present one. The first two lie far
    apart, so that no rounding or limit brings both back to it."""
    cases, spot = dispatcher.drafter.cases(draft.node), field.spot
    was_valid, seen = cases.violation(draft.inputs) is None, [present]
    for value in () if spot in draft.uniques else _others(dispatcher, draft, spot, present):
        other = draft.changing(spot, value, f"{field} is changed")
        is_valid = not was_valid or cases.violation(other.inputs) is None
        if is_valid and not any(agree(value, known) for known in seen):
            seen.append(value)
            yield other
            if isinstance(value, str) and (unique := _unique(dispatcher, other, spot)):
                yield unique
    if spot in draft.uniques:  # each send has a new value
        yield from (draft, draft)


def _unique(dispatcher: Dispatcher, draft: Draft, spot: Spot) -> Draft | None:
    schema = dispatcher.drafter.cases(draft.node).schema_at(draft.inputs, spot)
    is_free = members(schema) is None and not _DATE.match(draft.inputs.get(spot))
    return dispatcher.drafter.made_unique(draft, (spot,)) if is_free else None


def _others(dispatcher: Dispatcher, draft: Draft, spot: Spot, present: Json) -> Iterator[Json]:
    cases = dispatcher.drafter.cases(draft.node)
    sample, items = cases.value_for(draft.inputs, spot), draft.inputs.get(spot)
    if _first_item(sample) or _first_item(items):
        yield from _with_other_item(dispatcher, draft, spot, _first_item(present))
    elif listed := members(cases.schema_at(draft.inputs.with_value(spot, sample), spot)):
        yield from (member for member in listed if member is not None)
    elif isinstance(sample, bool):
        yield not present
    elif isinstance(sample, int | float):
        near = present if type(present) in (int, float) else sample
        yield from (2 * near + 13, near // 2, near + 7, near + 1, near - 1, sample)
    elif isinstance(sample, str) and _DATE.match(sample):
        day = date.fromisoformat(sample[:10])
        yield from (f"{day + timedelta(days)}{sample[10:]}" for days in (40, 3, 0))
    else:
        others = (cases.value_for(draft.inputs, spot, variant) for variant in range(_VARIANTS))
        yield from (value for value in others if value not in (ABSENT, None, "", []))


def _first_item(value: Json) -> dict[str, Json]:
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}


def _with_other_item(
    dispatcher: Dispatcher, draft: Draft, spot: Spot, present: dict[str, Json]
) -> Iterator[Json]:
    """A list of objects, with another value in its first."""
    if not _first_item(draft.inputs.get(spot)):
        return  # its items may name rows, which only a request that has worked can fill in
    for name, value in _first_item(draft.inputs.get(spot)).items():
        at = (*spot, 0, name)
        is_id = at in draft.refs or dispatcher.guard.references.is_id(draft.node, draft.inputs, at)
        if not is_id and at not in draft.uniques and not isinstance(value, dict | list):
            others = _others(dispatcher, draft, at, present.get(name, value))
            new = (it for it in others if not agree(it, present.get(name, value)))
            yield from (draft.inputs.with_value(at, it).get(spot) for it in new)


def all_varied(
    dispatcher: Dispatcher, draft: Draft, fields: list[Field], present: dict[str, Json]
) -> Draft:
    for field in fields:
        draft = next(varied(dispatcher, draft, field, present.get(field.name)), draft)
    return draft
