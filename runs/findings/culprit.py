"""How a failing request differs from a working one, and so what it is blamed for.

It is said in words, and as a field and a class of value that are the same whatever the seed.
"""

import dataclasses
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ...core.case import ABSENT, PARTS, Inputs, Spot, spot_name, walk
from ...core.operation import Json
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Draft, same

# The first of these that a request has is its trigger.
TRIGGERS = (
    "stored", "duplicate", "empty", "huge", "low", "null", "missing", "long", "characters",
    "type", "damaged", "value", "any", "concurrent", "flaky",
)  # fmt: skip
ORDINARY = "value"  # the class of a value with nothing special about it
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONG = 200  # characters or items
_SEARCHED = 200  # values inside a container
_BODY: Spot = ("body",)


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
    content = value.strip() if type(value) is str else value
    if isinstance(value, str | list | dict) and not content:
        return "empty" if usual is ABSENT or type(value) is type(usual) else "type"
    if usual not in (ABSENT, None) and _type_name(value) != _type_name(usual):
        return "type"
    if type(value) in (int, float):
        huge = abs(value) >= 2**31 - 1 or (isinstance(value, float) and math.isnan(value))
        return "huge" if huge else "low" if value <= 0 else "value"
    if isinstance(value, str | list) and len(value) > _LONG:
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


@dataclass(frozen=True, order=True)
class Culprit:
    field: str
    kind: str
    spot: Spot = dataclasses.field(compare=False)
    words: str = dataclasses.field(compare=False)  # the very value: `size is -1`
    trigger: str = dataclasses.field(compare=False)  # its coarser class, as in former ids


def blame(dispatcher: Dispatcher, draft: Draft) -> tuple[Culprit, ...]:
    """All that sets a request apart from its endpoint's plain one."""
    base = dispatcher.known.base(draft.node.endpoint)
    if base is None:
        return ()
    if whole := _of_the_whole(draft):
        return (whole,)
    found = [_culprit(dispatcher, draft, base, spot) for spot in culprits(draft, base)]
    if not found and draft.inputs.media_type != base.inputs.media_type:
        return (Culprit(spot_name(_BODY), "media type", _BODY, sent_as(draft), "any"),)
    return tuple(sorted(found))


def held(dispatcher: Dispatcher, draft: Draft) -> list[Culprit]:
    """Those, and what lies inside them: any could be a known fault's culprit."""
    found, base = list(blame(dispatcher, draft)), dispatcher.known.base(draft.node.endpoint)
    if base is None or _of_the_whole(draft):
        return found
    inner = (s for top in differences(draft, base) for s, _ in walk(draft.inputs.get(top), top))
    return found + [_culprit(dispatcher, draft, base, spot) for spot in islice(inner, _SEARCHED)]


def changes(dispatcher: Dispatcher, draft: Draft) -> list[str]:
    """The words of `blame`, which cost far less than the rest of it."""
    base = dispatcher.known.base(draft.node.endpoint)
    if base is None:
        return []
    if whole := _of_the_whole(draft):
        return [whole.words]
    found = [_words(dispatcher, draft, base, spot) for spot in culprits(draft, base)]
    if not found and draft.inputs.media_type != base.inputs.media_type:
        return [sent_as(draft)]
    return found


def ordinary_value(dispatcher: Dispatcher, draft: Draft, spot: Spot) -> Json:
    """What the document would have there, or ABSENT where it says nothing."""
    cases = dispatcher.drafter.cases(draft.node)
    return cases.value_for(draft.inputs, spot) if cases.schema_at(draft.inputs, spot) else ABSENT


def _of_the_whole(draft: Draft) -> Culprit | None:
    if draft.allow_deleted and draft.resources:
        spot = next(iter(draft.resources))
        name = spot_name(spot)
        return Culprit(name, "absent", spot, f"{name} names a resource that was deleted", "missing")
    if draft.inputs.damage:
        return Culprit(spot_name(_BODY), "damaged", _BODY, draft.case.why, "damaged")
    return None


def _words(dispatcher: Dispatcher, draft: Draft, base: Draft, spot: Spot) -> str:
    """Without the run's own mark, which no other run would send."""
    words = said(draft, base.inputs, spot)
    mark = dispatcher.serials.mark_in(draft.inputs.get(spot))
    return words.replace(mark, "") if mark else words


def _culprit(dispatcher: Dispatcher, draft: Draft, base: Draft, spot: Spot) -> Culprit:
    usual = base.inputs.get(spot)
    if usual is ABSENT:
        usual = ordinary_value(dispatcher, draft, spot)
    kind = _class_of(draft.inputs.get(spot), usual)
    if spot in draft.refs or spot in draft.uniques:
        kind = ORDINARY
    elif spot in base.refs and kind in (ORDINARY, "low"):
        kind = "absent"  # a key that names nothing
    field, words = _field(dispatcher, draft, base, spot), _words(dispatcher, draft, base, spot)
    return Culprit(field, kind, spot, words, trigger(draft.inputs.get(spot), base.inputs.get(spot)))


def _class_of(value: Json, usual: Json) -> str:
    """What a value holds comes before its type. Shrinking finds out if the type alone does it."""
    inside = list(islice(_scalars(value), _SEARCHED))
    texts = [item for item in inside if isinstance(item, str)]
    if any(_SURROGATE.search(text) for text in texts):
        return "surrogate"
    if any("\0" in text for text in texts):
        return "nul"
    if any(trigger(item, ABSENT) == "huge" for item in inside):
        return "huge"
    return trigger(value, usual)


def _scalars(value: Json) -> Iterator[Json]:
    for _, item in walk(value):
        if isinstance(item, dict):
            yield from item
        elif not isinstance(item, list):
            yield item


def _field(dispatcher: Dispatcher, draft: Draft, base: Draft, spot: Spot) -> str:
    """The spot as far as the document knows it: made-up keys are endless, and one code reads them.

    The items of a list are one field too.
    """
    size = 1 if spot[0] == "body" else 2
    declared = {(p.location, p.name) for p in draft.node.operation.parameters}
    if spot[0] == "query" and spot[:2] not in declared and base.inputs.get(spot[:2]) is ABSENT:
        return "the query"
    cases = dispatcher.drafter.cases(draft.node)
    while size < len(spot):
        key, holder = spot[size], cases.schema_at(draft.inputs, spot[:size])
        known = "items" in holder if isinstance(key, int) else key in holder.get("properties", ())
        if not known and base.inputs.get(spot[: size + 1]) is ABSENT:
            break
        size += 1
    return spot_name(tuple(0 if isinstance(key, int) else key for key in spot[:size]))
