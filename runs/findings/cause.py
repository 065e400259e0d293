"""How a failing request differs from a working one, in words and as a class of input."""

import json
import math
from collections.abc import Iterator

from ...core.case import ABSENT, PARTS, Inputs, Spot, spot_name
from ...core.operation import Json
from ..resources.draft import Draft, same

# The first of these that a request has is its trigger.
TRIGGERS = (
    "stored", "duplicate", "empty", "huge", "low", "null", "missing", "long", "characters",
    "type", "damaged", "value", "any", "concurrent", "flaky",
)  # fmt: skip


def differences(draft: Draft, base: Draft) -> list[Spot]:
    """The outermost spots at which two drafts differ, stand-ins aside."""
    found: list[Spot] = []
    for part in PARTS:
        found += _differing(draft.inputs.get((part,)), base.inputs.get((part,)), (part,))
    shared = {*draft.refs, *draft.uniques} & {*base.refs, *base.uniques}
    fixed = [spot for spot in base.refs if spot not in draft.refs and spot not in found]
    inside = [spot for spot in fixed if not any(spot[: len(other)] == other for other in found)]
    return [spot for spot in found if spot not in shared] + inside


def _differing(one: Json, other: Json, spot: Spot) -> Iterator[Spot]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in {**one, **other}:
            yield from _differing(one.get(key, ABSENT), other.get(key, ABSENT), (*spot, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differing(*pair, (*spot, index))
    elif not same(one, other):
        yield spot


def culprits(draft: Draft, base: Draft) -> list[Spot]:
    """The differences, each followed down to the one value that it holds, if it holds one."""
    found = []
    for spot in differences(draft, base):
        changed = draft.case.changed
        if changed[: len(spot)] == spot and draft.inputs.get(changed) is not ABSENT:
            found.append(changed)
            continue
        while base.inputs.get(spot) is ABSENT and len(spot) < 8:
            value = draft.inputs.get(spot)
            if not isinstance(value, dict | list) or len(value) != 1:
                break
            spot = (*spot, next(iter(value)) if isinstance(value, dict) else 0)
        found.append(spot)
    return found


def trigger(value: Json, usual: Json) -> str:
    """What is special about a value."""
    if value is ABSENT or value is None:
        return "missing" if value is ABSENT else "null"
    if isinstance(value, str | list | dict) and not (
        value.strip() if type(value) is str else value
    ):
        return "empty" if usual is ABSENT or type(value) is type(usual) else "type"
    if usual not in (ABSENT, None) and _type_name(value) != _type_name(usual):
        return "type"
    if type(value) in (int, float):
        huge = abs(value) >= 2**31 - 1 or (isinstance(value, float) and math.isnan(value))
        return "huge" if huge else "low" if value <= 0 else "value"
    if isinstance(value, str | list) and len(value) > 200:
        return "long"
    odd = isinstance(value, str) and not (value.isascii() and value.isprintable())
    return "characters" if odd else "value"


def explain(draft: Draft, base: Draft, verb: str = "fails") -> str:
    """`fails when role is empty`."""
    parts = [said(draft, base.inputs, spot) for spot in culprits(draft, base)]
    if draft.inputs.damage or draft.inputs.media_type != base.inputs.media_type:
        parts = [draft.case.why] if draft.inputs.damage else parts or [sent_as(draft)]
    if len(parts) > 3:
        parts = [*parts[:2], f"{len(parts) - 2} other inputs change"]
    return f"{verb} when {' and '.join(parts)}" if parts else ""


def sent_as(draft: Draft) -> str:
    return f"the body is sent as {draft.inputs.media_type}"


def said(draft: Draft, usual: Inputs, spot: Spot) -> str:
    name, value = spot_name(spot), draft.inputs.get(spot)
    if spot in draft.refs or spot in draft.uniques:
        return f"{name} is given"
    if spot == draft.case.changed and draft.case.why.endswith(("not exist", "was deleted")):
        return draft.case.why
    kind = trigger(value, usual.get(spot))
    if kind == "missing":
        return f"{name} is missing"
    if kind == "empty":
        return f"{name} is {'blank' if value else 'empty'}"
    if kind == "long":
        return f"{name} has {len(value):,} {'characters' if isinstance(value, str) else 'items'}"
    text = json.dumps(value)
    if len(text) > 60:
        text = f"a number of {len(text)} digits" if type(value) is int else f"{text[:57]}..."
    return f"{name} is {text}"


def _type_name(value: Json) -> str:
    return "number" if type(value) in (int, float) else type(value).__name__
