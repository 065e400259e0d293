"""What a request is blamed for: a field and a class of value, the same whatever the seed."""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ...core.case import ABSENT, Spot, spot_name, walk
from ...core.operation import Json
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Draft
from .cause import culprits, differences, said, sent_as, trigger

ORDINARY = "value"  # the class of a value with nothing special about it
_SURROGATE = re.compile("[\ud800-\udfff]")
_SEARCHED = 200  # values inside a container
_BODY: Spot = ("body",)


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
    mark = dispatcher.inventory.serials.mark_in(draft.inputs.get(spot))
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
